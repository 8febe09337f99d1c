//! `init` and `doctor`.

use std::fs;

use swarmctl_lab::toml_edit::DocumentMut;
use swarmctl_lab::{Lab, MANAGERS, SECRET, Scope, TREES};

use crate::secrecy::Search;
use crate::support::*;

const ADDED: &str =
    "[notify]\nwebhook_env = 'SWARMCTL_WEBHOOK'\n[timeouts]\nsteady = '1s'\nconnect = '20s'\n";
const FAULTY_POWER: &str = "[power]\non = ['true']\noff = ['true']\nstatus = ['echo', 'up']\n";

/// Reads all that `doctor` or a dry run could have changed.
fn world(lab: &Lab) -> (String, String, Vec<u8>, usize) {
    (
        lab.exec(
            "ash",
            "docker node ls; docker config ls -q | xargs -r docker config inspect; docker service \
             ls",
        ),
        lab.secret(),
        fs::read(lab.terraform_dir().join("terraform.tfstate")).unwrap(),
        lab.github().requests().iter().filter(|(method, _)| method != "GET").count(),
    )
}

/// The file that `init` would write after these answers on a terminal.
fn asked(lab: &Lab, init: &str, answers: &str) -> String {
    let mut shell = on_terminal(lab, &format!("{init} --dry-run >../asked"), answers);
    shell.current_dir(lab.checkout()).env_remove("SSH_AUTH_SOCK");
    Running::start(shell)
        .finish()
        .exits(0)
        .says("no manager answers as root on port 22")
        .says("Jump host");
    fs::read_to_string(lab.dir().join("asked")).unwrap()
}

#[test]
#[ignore = "slow"]
fn another_layout_goes_from_init_to_a_replacement_and_leaks_no_secret() {
    let lab = Lab::start_grove();
    let (checkout, state, temp) = (lab.checkout(), lab.dir().join("state"), lab.dir().join("tmp"));
    fs::create_dir(&temp).unwrap();
    let mut search = Search::default();
    search.learn(&lab, "ash");
    let run = |search: &mut Search, arguments: &str| {
        let mut command = command(&lab, &format!("{arguments} -vv"));
        command.env("RUST_LOG", "trace").env("XDG_STATE_HOME", &state).env("TMPDIR", &temp);
        search.watch(command.current_dir(&checkout))
    };

    let init = format!("init --api-url {}", lab.github().api_url());
    let login = "--ssh-user deploy --ssh-port 2222 --identity-file ../operator_key --jump hop@gate";
    run(&mut search, &format!("{init} {login}"))
        .exits(0)
        .says("with ash, birch, cedar.")
        .says(&format!(", at {};", lab.github().api_url()))
        .says("PRODUCTION_JUMP_HOST=hop@")
        .says("DOCKER_SUDO=true");
    let path = checkout.join("swarmctl.toml");
    assert_eq!(
        asked(&lab, &init, "deploy\n2222\n../operator_key\nhop@gate\n"),
        fs::read_to_string(&path).unwrap()
    );
    let config = fs::read_to_string(&path).unwrap() + ADDED;
    for line in [&lab.github().api_url(), "sudo = true", "ssh_pins", "swarm_worker_token", "season"]
    {
        assert!(config.contains(line), "no {line} in:\n{config}");
    }

    let swapped = config
        .replace(r#"bark["birch"]"#, "bark[_]")
        .replace(r#"bark["cedar"]"#, r#"bark["birch"]"#)
        .replace("bark[_]", r#"bark["cedar"]"#);
    fs::write(&path, swapped + FAULTY_POWER).unwrap();
    fs::write(checkout.join("ship.sh"), "ssh -o StrictHostKeyChecking=no ash true\n").unwrap();
    let production = Scope::Environment("production".into());
    lab.github().set_secret(production.clone(), SECRET, "hides the repository's");
    let before = world(&lab);
    run(&mut search, "doctor")
        .exits(1)
        .says("birch: its host presents the key that swarmctl.toml gives to cedar")
        .says("hint: correct the indexes under `nodes.birch` and `nodes.cedar`")
        .says("before the host key of ash\nhint: swarmctl keys push")
        .says(&format!("gh secret delete {SECRET} --env production"))
        .says("it must print on, off or absent")
        .says("ship.sh:1:")
        .says("&& ci-check lint");
    assert!(world(&lab) == before && !state.exists(), "doctor changed something");

    fs::write(&path, config.replace("[github]\n", "[github]\nenvironment = 'production'\n"))
        .unwrap();
    fs::remove_file(checkout.join("ship.sh")).unwrap();
    run(&mut search, "keys push --yes").exits(0);
    let before = world(&lab);
    let doctor = run(&mut search, "doctor").exits(0).says("swarmctl replace ash --dry-run");
    for row in doctor.stdout.lines().skip(1) {
        let check = row.split_whitespace().next().unwrap();
        assert!(
            include_str!("../../docs/checks.md").contains(&format!("\n| `{check}` |")),
            "{check} is undocumented"
        );
        assert!(row.split("  ").filter(|cell| !cell.is_empty()).count() == 3, "unexplained: {row}");
    }
    run(&mut search, "replace birch --dry-run").exits(0).says(r#"docker_container.tree["birch"]"#);
    assert!(world(&lab) == before, "doctor or the dry run changed something");

    lab.exec("ash", "docker swarm join-token --rotate worker");
    let keys = || TREES.map(|host| lab.fingerprint(host));
    let old = keys();
    run(&mut search, "replace birch --yes").exits(0).says("Replaced birch");
    assert_eq!(
        keys().iter().zip(&old).map(|(a, b)| a == b).collect::<Vec<_>>(),
        [true, false, true]
    );
    assert_eq!(
        lab.exec(
            "birch",
            "docker node ls --format '{{.Hostname}} {{.Availability}} {{.ManagerStatus}}'"
        ),
        "ash Active Leader\nbirch Active Reachable\ncedar Active Reachable"
    );
    assert_eq!(lab.github().runs("verify-host-keys.yml")[0].conclusion.as_deref(), Some("success"));
    assert_eq!(lab.github().messages().len(), 2);
    assert_eq!(lab.planned_replacements(), [""; 0]);
    let jumped = "grep -q 'Accepted publickey for deploy from .*\\.40 ' /var/log/sshd.log";
    lab.exec("birch", jumped);
    let pins = fs::read_to_string(run(&mut search, "keys pull").exits(0).stdout.trim()).unwrap();
    let jump_key = config.parse::<DocumentMut>().unwrap()["ssh"]["jump"]["host_key"].clone();
    assert!(pins.lines().count() == 4 && pins.contains(jump_key.as_str().unwrap()), "{pins}");

    search.learn(&lab, "ash");
    let folders = [checkout, state, temp];
    assert!(search.argument_lists.iter().any(|list| list.contains("terraform apply")));
    assert_eq!(Vec::from_iter(search.findings(&folders)), [""; 0]);

    let plant = r#"cp operator_key state/key; echo "$SWARMCTL_WEBHOOK" >tmp/url
        grep private_key_openssh checkout/infra/live/terraform.tfstate >checkout/keys
        terraform -chdir=checkout/infra/live plan -out=left >/dev/null
        sh -c 'sleep 1; true' "$GH_ENTERPRISE_TOKEN"; docker exec "$LAB_NAME-ash" docker swarm join-token worker"#;
    fs::write(lab.dir().join("plant"), plant).unwrap();
    search.watch(lab.command("sh").arg("plant")).exits(0);
    assert_eq!(
        Vec::from_iter(search.findings(&folders)),
        [
            "a host's key in keys",
            r#"a join token in the output of ["plant"]"#,
            "a plan in left",
            "the GitHub token in an argument list",
            "the operator's key in key",
            "the webhook's URL in url"
        ]
    );
}

pub fn init_finds_the_labs_nodes_and_doctor_finds_dangerous_terraform(lab: &Lab) {
    let before = Before::of(lab);
    let init = format!(
        "init --identity-file operator_key --repository lab/app --api-url {}",
        lab.github().api_url()
    );
    swarmctl(lab, &init).exits(2).says("--force");
    swarmctl(lab, &format!("{init} --dry-run --ssh-user nobody")).exits(2).says("--ssh-user");
    let found = swarmctl(lab, &format!("{init} --dry-run")).exits(0).stdout;
    let found: DocumentMut = found.parse().unwrap();
    let own: DocumentMut = fs::read_to_string(lab.config_path()).unwrap().parse().unwrap();
    for host in lab.hosts() {
        for key in ["role", "host", "server", "key", "nonce"] {
            assert_eq!(found["nodes"][host][key].as_str(), own["nodes"][host][key].as_str());
        }
    }
    for (table, key) in
        [("cluster", "id"), ("cluster", "location_label"), ("terraform", "join_token_var")]
    {
        assert_eq!(found[table][key].as_str(), own[table][key].as_str());
    }

    let edit = |file: &str, from: &str, to: &str| {
        let path = lab.terraform_dir().join("swarm").join(file);
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(from, to)).unwrap();
    };
    // The lab has no workflows, so its gate always fails.
    edit("main.tf", "[env, image", "[image");
    let ran = swarmctl(lab, "doctor").exits(1);
    assert_eq!(ran.failed_checks(), ["ordinary-apply", "gate"]);
    ran.says("would destroy manager-1, manager-2, manager-3").says("ignore_changes = [user_data]");
    edit("main.tf", "[image", "[env, image");

    let shared = "resource \"random_pet\" \"shared\" {\n  keepers = { rotation = 1 }\n}\n";
    fs::write(lab.terraform_dir().join("swarm/shared.tf"), shared).unwrap();
    lab.terraform(&["apply", "-auto-approve"]);
    edit("keys.tf", "random_id.manager_host_key_nonce[count.index]", "random_pet.shared");
    edit("shared.tf", "= 1", "= 2");
    let ran = swarmctl(lab, "doctor").exits(1);
    assert_eq!(ran.failed_checks(), ["plan-guard", "ordinary-apply", "gate"]);
    ran.says("replace module.swarm.random_pet.shared").says("[random_id.nonce[count.index]]");
    edit("shared.tf", "= 2", "= 1");

    before.assert_cluster(lab, &[]);
    edit("keys.tf", "random_pet.shared", "random_id.manager_host_key_nonce[count.index]");
}

/// `init --host` from manager-1, with only these lines in known_hosts.
fn init_from_a_host(lab: &Lab, known_hosts: &str) -> Ran {
    let dir = lab.dir().display();
    let ssh_config = format!(
        "Host prod\n HostName {}\nHost *\n User deploy\n IdentityFile {dir}/operator_key\n \
         UserKnownHostsFile {dir}/known_hosts\n",
        lab.address("manager-1")
    );
    fs::write(lab.dir().join("ssh_config"), ssh_config).unwrap();
    fs::write(lab.dir().join("known_hosts"), known_hosts).unwrap();
    let mut command = command(lab, "init --dry-run --host prod --ssh-config ssh_config");
    command.env("XDG_STATE_HOME", lab.dir().join("state-home"));
    Running::start(command).finish().exits(0)
}

pub fn init_from_a_host_names_the_keys_that_each_host_presents(lab: &Lab) {
    let module = lab.terraform_dir().join("swarm");
    let rsa = "resource \"tls_private_key\" \"rsa\" {\n  count = 3\n  algorithm = \"RSA\"\n}\n";
    fs::write(module.join("rsa.tf"), rsa).unwrap();
    let count = "  count    = var.manager_count\n";
    let main = fs::read_to_string(module.join("main.tf")).unwrap();
    let main = main.replace(count, &format!("{count}  depends_on = [tls_private_key.rsa]\n"));
    fs::write(module.join("main.tf"), main).unwrap();
    lab.terraform(&["apply", "-auto-approve"]);

    // manager-3 depends on an RSA key too, as on a login key, and does not present it.
    for (index, host) in MANAGERS[..2].iter().enumerate() {
        let install = r#"terraform -chdir="$1" show -json |
            jq -j --arg key "$2" '.. | objects | select(.address == $key).values.private_key_openssh' |
            docker exec -i "$LAB_NAME-$3" sh -ec 'umask 077; cat >/etc/ssh/rsa_key'"#;
        let mut shell = lab.command("sh");
        shell.args(["-ec", install, "sh"]).arg(lab.terraform_dir());
        shell.arg(format!("module.swarm.tls_private_key.rsa[{index}]")).arg(host);
        Running::start(shell).finish().exits(0);
        lab.exec(
            host,
            "sed -i 's|-h |-h /etc/ssh/rsa_key -h |' /etc/default/ssh; systemctl restart ssh",
        );
    }
    let key = lab.exec("manager-1", "ssh-keygen -yf /etc/ssh/ssh_host_ed25519_key");
    let ran = init_from_a_host(lab, &format!("{} {key}\n", lab.address("manager-1")));

    let found: DocumentMut = ran.stdout.parse().unwrap();
    let own: DocumentMut = fs::read_to_string(lab.config_path()).unwrap().parse().unwrap();
    let text = |config: &DocumentMut, host: &str, key: &str| {
        config["nodes"][host].get(key).map(|value| value.to_string().trim().to_owned())
    };
    for host in lab.hosts() {
        for key in ["role", "server", "key", "nonce"] {
            assert_eq!(text(&found, host, key), text(&own, host, key), "{host}");
        }
    }
    let rsa = |index| Some(format!(r#"["module.swarm.tls_private_key.rsa[{index}]"]"#));
    assert_eq!(MANAGERS.map(|host| text(&found, host, "more_keys")), [rsa(0), rsa(1), None]);
    assert!(!ran.stdout.contains("new_server"), "{}", ran.stdout);
}

pub fn init_from_a_host_finds_servers_that_make_their_own_keys(lab: &Lab) {
    let swarm = ByHand::on(lab);
    let pins = swarm.read("known_hosts");
    // As long as the state lists other host keys, it could be that of another swarm.
    let ran = init_from_a_host(&swarm, &pins)
        .says(
            "does not present the key that Terraform has for \
             module.swarm.docker_container.manager[1]",
        )
        .says("[nodes.manager-2]")
        .says("Terraform is left out");
    assert!(!ran.stdout.contains("server"), "{}", ran.stdout);

    let keys =
        ["manager", "worker"].map(|it| format!("module.swarm.tls_private_key.host_key_{it}"));
    swarm.terraform(&["state", "rm", &keys[0], &keys[1]]);
    let without_host = swarmctl(&swarm, "init --dry-run --repository lab/app");
    assert_eq!(without_host.hinted(), "init --host DEST");
    let ran = init_from_a_host(&swarm, &pins).says("# [new_server]");
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
    let found: DocumentMut = ran.stdout.parse().unwrap();
    let own: DocumentMut = fs::read_to_string(swarm.config_path()).unwrap().parse().unwrap();
    assert_eq!(found["terraform"]["address_attribute"].as_str(), Some("network_data.0.ip_address"));
    for host in swarm.hosts() {
        let table = found["nodes"][host].as_table().unwrap();
        assert_eq!(Vec::from_iter(table.iter().map(|(key, _)| key)), ["role", "server"]);
        for key in ["role", "server"] {
            assert_eq!(table[key].as_str(), own["nodes"][host][key].as_str());
        }
    }
}
