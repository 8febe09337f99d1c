//! `lint --fix`: what it writes, what it leaves alone, and what it then says.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::project::{Project, UNSAFE};

const WORKFLOW: &str = ".github/workflows/deploy.yml";
const PIN_STEP: &str = "name: Pin the SSH host keys";

fn workflow(steps: &str) -> String {
    let steps: String = steps.lines().map(|line| format!("      {line}\n")).collect();
    format!("on: push\njobs:\n  deploy:\n    runs-on: ubuntu-latest\n    steps:\n{steps}")
}

fn read(project: &Project, name: &str) -> String {
    fs::read_to_string(project.path(name)).unwrap()
}

#[test]
fn a_plain_deploy_gets_its_pins_and_the_command_that_makes_them() {
    let before = workflow(
        "- run: make test
# Only a release is deployed.
- if: github.ref_type == 'tag'
  env:
    TARGET: ${{ secrets.WEB_HOST }}
  run: |
    ssh-keyscan -p 2222 \"$TARGET\" github.com >>~/.ssh/known_hosts # to be safe
    ssh -p 2222 -o UserKnownHostsFile=/dev/null -o 'StrictHostKeyChecking no' ship@$TARGET true",
    );
    let project = Project::with(&[(WORKFLOW, &before)]);
    let command = r#"ci-check pin "${WEB_HOST}:2222" github.com:2222 --secret SSH_HOST_KEYS"#;
    let dry = project.lint(&["--fix", "--dry-run"]);
    assert!(
        dry.code == 1 && dry.stdout.starts_with(&format!("--- a/{WORKFLOW}")),
        "{}",
        dry.stdout
    );
    assert_eq!(read(&project, WORKFLOW), before);

    let run = project.lint_json(&["--fix"]);
    assert!(run.expect(0, &[]).stderr.trim_end().ends_with(command), "{}", run.stderr);
    let after = read(&project, WORKFLOW);
    for part in [
        "    env:\n      SSH_HOST_KEYS: ${{ secrets.SSH_HOST_KEYS }}\n    steps:\n      - run: make test\n",
        &format!("{PIN_STEP}\n        # {command}\n        if: github.ref_type == 'tag'\n"),
        "known_hosts\"\n      # Only a release is deployed.\n      - if:",
        "printenv SSH_HOST_KEYS >>~/.ssh/known_hosts # to be safe\n",
        "ssh -p 2222 -o 'StrictHostKeyChecking yes' ship@$TARGET true\n",
    ] {
        assert!(after.contains(part), "no {part:?} in\n{after}");
    }
}

#[test]
fn each_host_gets_a_secret_of_its_own_under_a_name_that_github_allows() {
    let step = |host| format!("- uses: appleboy/ssh-action@v1\n  with:\n    host: {host}\n");
    let steps = ["api-eu.example", "api.eu.example", "github-1.example", "${{ vars.GITHUB_BOX }}"]
        .map(step)
        .concat();
    Project::with(&[(WORKFLOW, &workflow(&steps))])
        .lint_json(&["--fix"])
        .expect(0, &[])
        .says("api-eu.example --for appleboy/ssh-action --secret API__EU_EXAMPLE_FINGERPRINT")
        .says("api.eu.example --for appleboy/ssh-action --secret API_EU_EXAMPLE_FINGERPRINT")
        .says("--secret HOST_GITHUB__1_EXAMPLE_FINGERPRINT")
        .says("--secret HOST_GITHUB_BOX_FINGERPRINT");
}

#[test]
fn an_actions_pin_is_never_empty_and_each_host_has_its_own_secret() {
    let project = Project::with(&[(
        WORKFLOW,
        &workflow(
            "- uses: appleboy/scp-action@v1
  with: { host: shop.example, fingerprint: '' }
- uses: appleboy/ssh-action@v1
  if: always()
  with:
    host: ${{ vars.DB }}
    proxy_host: 192.0.2.1
- uses: dawidd6/action-ansible-playbook@v2",
        ),
    )]);
    project
        .lint_json(&["--fix"])
        .expect(0, &[])
        .says("pin shop.example --for appleboy/scp-action --secret SHOP_EXAMPLE_FINGERPRINT")
        .says("pin \"${DB}\" --for appleboy/ssh-action --secret DB_FINGERPRINT")
        .says("pin 192.0.2.1 --for appleboy/ssh-action --secret HOST_192_0_2_1_FINGERPRINT")
        .says("pin \"${HOST}\" --secret SSH_HOST_KEYS");
    let after = read(&project, WORKFLOW);
    assert_eq!(after.matches("|| 'unset' }}").count(), 4, "{after}");
    assert_eq!(after.matches("name: Require the secret").count(), 4, "{after}");
}

#[test]
fn what_cannot_be_mended_safely_is_left_with_lines_to_paste() {
    for (step, advice) in [
        ("- run: ssh web 'ssh-keyscan github.com >>.ssh/known_hosts'", "on a server"),
        ("- run: ssh web 'ssh -o StrictHostKeyChecking=no db true'", "on a server"),
        ("- run: |\n    ssh web <<E\n    ssh -o StrictHostKeyChecking=no db\n    E", "on a server"),
        ("- run: echo \"k=$(ssh-keyscan web)\" >>$GITHUB_OUTPUT", "printenv SSH_HOST_KEYS"),
        ("- run: ssh-keygen -R web; ssh -o StrictHostKeyChecking=no web", "empties known_hosts"),
        ("- run: ssh -o UserKnownHostsFile=own -o StrictHostKeyChecking=no web", "another file"),
        ("- run: sudo ssh -o StrictHostKeyChecking=no web", "another user"),
        ("- uses: burnett01/rsync-deployments@7", "rsync -az"),
        ("- {uses: appleboy/ssh-action@v0.0.7, with: {host: a}}", "ssh-action@v0.1.0"),
        ("- {uses: appleboy/ssh-action@v1, with: {host: 'a,b'}}", "several hosts"),
        ("- uses: easingthemes/ssh-deploy@v5\n  with:\n    SCRIPT_AFTER: ls", "Plain ssh"),
    ] {
        let project = Project::with(&[(WORKFLOW, &workflow(step))]);
        let run = project.lint(&["--fix"]);
        assert_eq!(run.says("Left alone: .github").says(advice).code, 1);
        assert_eq!(read(&project, WORKFLOW), workflow(step));
    }
}

#[test]
fn only_the_steps_that_reach_a_mended_script_target_or_inventory_get_pins() {
    let makefile = "SSH = ssh -o StrictHostKeyChecking=no\ntest:\n\ttrue\nship:\n\t$(SSH) web\n\
                    trust:\n\t@ssh-keyscan db >>known_hosts\n";
    let project = Project::with(&[
        ("Makefile", makefile),
        ("lib.sh", UNSAFE),
        ("package.json", "{\"scripts\": {\n\"lint\": \"true\",\n\"ship\": \"sh lib.sh\"\n}}"),
        ("release.sh", ". ./lib.sh\n"),
        ("ansible.cfg", "[defaults]\nhost_key_checking = False\n"),
    ]);
    fs::set_permissions(project.path("lib.sh"), fs::Permissions::from_mode(0o751)).unwrap();
    let steps = [
        ("make test", false),
        ("shellcheck lib.sh", false),
        ("ansible-playbook --syntax-check site.yml", false),
        ("make", false),
        ("npm run lint", false),
        ("npm run ship", true),
        ("ansible all -m ping", true),
        ("make ship", true),
        ("sh release.sh", true),
        ("ansible-playbook site.yml", true),
    ];
    let path = |index| format!(".github/workflows/{index}.yml");
    for (index, (command, _)) in steps.iter().enumerate() {
        project.write(&path(index), workflow(&format!("- run: {command}")));
    }
    project.lint_json(&["--fix"]).expect(0, &[]).says("ci-check pin \"${HOST}\" db web --secret");
    for (index, (command, is_pinned)) in steps.iter().enumerate() {
        assert_eq!(read(&project, &path(index)).contains(PIN_STEP), *is_pinned, "{command}");
    }
    assert!(read(&project, "Makefile").contains("\t@echo \"$${SSH_HOST_KEYS:?"));
    assert_eq!(read(&project, "ansible.cfg"), "[defaults]\nhost_key_checking = True\n");
    assert_eq!(project.path("lib.sh").metadata().unwrap().permissions().mode() & 0o777, 0o751);
}

#[test]
fn a_later_fix_names_the_earlier_hosts_too_and_an_exception_or_another_encoding_stays() {
    let project = Project::with(&[(WORKFLOW, &workflow(&format!("- run: {UNSAFE}")))]);
    project.lint(&["--fix"]);
    let allowed = format!("{UNSAFE} # ci-check: allow strict-off -- a test VM\n");
    let latin = [UNSAFE.as_bytes(), b" # caf\xe9\n"].concat();
    project.write("allowed.sh", &allowed);
    project.write("latin.sh", &latin);
    project.write(".github/workflows/db.yml", workflow("- run: ssh-keyscan db >known_hosts"));
    project.lint(&["--fix"]).says("ci-check pin db web --secret").says("not UTF-8");
    assert_eq!(read(&project, "allowed.sh"), allowed);
    assert_eq!(fs::read(project.path("latin.sh")).unwrap(), latin);
}

#[test]
fn an_unlisted_action_that_can_log_in_is_a_finding_or_a_warning() {
    let lint = |inputs: &str| {
        let step = format!("- uses: someone/ship@v1\n  with: {{ {inputs} }}");
        Project::with(&[(WORKFLOW, &workflow(&step))]).lint_json(&[])
    };
    lint("remoteHost: a, privateKey: b").expect(1, &[&format!("{WORKFLOW}:6 action-unpinned")]);
    lint("host: a, private_key: b, known_hosts: c").expect(0, &[]).says("warning:");
    for place in [
        "target: 'me@a:/srv'",
        "mirror_repo: 'git@a:b.git'",
        "destination: '${{ secrets.SSH_HOST }}:/srv'",
    ] {
        let finding = format!("{WORKFLOW}:6 action-unpinned");
        lint(&format!("{place}, private_key: b")).expect(1, &[&finding]);
    }
    assert!(!lint("target: dist, private_key: b").expect(0, &[]).stderr.contains("warning:"));
    lint("url: 'sftp://a/srv', password: b").expect(1, &[&format!("{WORKFLOW}:6 action-unpinned")]);
    let step = workflow("- uses: someone/rsync-ship@v1\n  with: { target: a, key: b }");
    let project = Project::with(&[(WORKFLOW, &step)]);
    project.lint_json(&[]).expect(1, &[&format!("{WORKFLOW}:6 action-unpinned")]);
    lint("server: a, password: b").expect(0, &[]).says("warning:");
    assert!(!lint("host: a, api_key: b").expect(0, &[]).stderr.contains("warning:"));
}

#[test]
fn a_text_file_counts_only_if_code_names_it() {
    let project = Project::with(&[("web.txt", UNSAFE), ("how.txt", UNSAFE)]);
    project.write("main.tf", "# See how.txt.\nlocals { web = file(\"${path.module}/web.txt\") }\n");
    project.lint_json(&[]).expect(1, &["web.txt:1 strict-off"]);
}

#[test]
fn a_mended_job_keeps_working_and_keeps_no_way_round_its_pins() {
    let steps = "- run: |
    mkdir ~/.ssh
    cat hosts | xargs ssh-keyscan >>~/.ssh/known_hosts
    ssh -o StrictHostKeyChecking=${MODE:-no} -o Port=2200 -J j@jump a 'sh -s' <server.sh
    ssh -o \"StrictHostKeyChecking no\" b ls
    rsync --chown www:www . u@c:/srv && git push dokku@d:app";
    let project = Project::with(&[(WORKFLOW, &workflow(steps)), ("server.sh", UNSAFE)]);
    let run = project.lint_json(&["--fix"]);
    run.expect(1, &["server.sh:1 strict-off"]).says("pin \"${HOST}\" a:2200 b c d jump --secret");
    let after = read(&project, WORKFLOW);
    assert!(after.contains("cat hosts | (cat >/dev/null; printenv SSH_HOST_KEYS) >>"), "{after}");
    assert!(after.contains("mkdir -p ~/.ssh\n"), "{after}");
    assert!(!after.contains("keyscan") && !after.contains("MODE"), "{after}");
}

#[test]
fn the_pin_command_names_every_host_or_stands_in_for_those_that_it_cannot_tell() {
    for (script, hosts) in [
        ("for h in a b; do LAX me@$h.example; done", "a.example b.example"),
        ("for h in $WEB c; do LAX $h; done", "c w1 w2"),
        ("ALL=(a b); for h in \"${ALL[@]}\"; do LAX $h; done", "a b"),
        ("for h in $(cat hosts); do LAX $h; done", "\"${h}\""),
        ("for h in ${{ vars.ALL }}; do LAX $h; done", "\"${ALL}\""),
        ("if true; then H=a; else H=b; fi; LAX $H", "a b"),
        ("H=a; H=$H.example; LAX $H", "a.example"),
        ("LAX ${{ matrix.host }}", "m1 m2 m3"),
        ("LAX -o ProxyCommand='ssh -p 23 -W %h:%p jump' a", "a jump:23"),
        ("LAX -o ProxyJump=j@jump a", "a jump"),
        ("printf 'Host a\\n ProxyCommand ssh -W %h:%p jump\\n' >~/.ssh/config; LAX a", "a jump"),
        ("on() { ssh \"$1\"; }; on b; LAX a", "\"${HOST}\" a"),
        ("LAX a; ansible-playbook -i hosts site.yml", "\"${HOST}\" a"),
        ("ssh-keyscan a >>~/.ssh/known_hosts; ansible-playbook -i hosts site.yml", "a"),
    ] {
        let script = script.replace("LAX", "ssh -o StrictHostKeyChecking=no");
        let text = workflow(&format!("- env: {{ WEB: w1 w2 }}\n  run: |\n    {script}"))
            + "    strategy:\n      matrix: { host: [m1, m2], include: [host: m3] }\n";
        let project = Project::with(&[(WORKFLOW, &text)]);
        project.lint_json(&["--fix"]).expect(0, &[]).says(&format!("pin {hosts} --secret"));
    }
}

#[test]
fn what_the_pins_would_not_reach_is_left_alone() {
    for (script, why) in [
        ("docker run image ssh -o StrictHostKeyChecking=no a", "in a container"),
        (
            "docker run -e ANSIBLE_HOST_KEY_CHECKING=False image ansible-playbook a",
            "in a container",
        ),
        ("ssh -o StrictHostKeyChecking=no -o HostKeyAlias=prod a", "HostKeyAlias"),
        ("ssh-keyscan a | grep ssh-rsa >>~/.ssh/known_hosts", "is filtered"),
        ("ssh-keyscan a 2>/dev/null | head -1 | tee -a ~/.ssh/known_hosts", "is filtered"),
    ] {
        let text = workflow(&format!("- run: {script}"));
        let project = Project::with(&[(WORKFLOW, &text)]);
        project.lint(&["--fix"]).says("No file was changed").says(why);
        assert_eq!(read(&project, WORKFLOW), text);
    }
    let scan = "- run: ssh-keyscan a | grep -v '^#' | sort | tee -a ~/.ssh/known_hosts";
    Project::with(&[(WORKFLOW, &workflow(scan))]).lint_json(&["--fix"]).expect(0, &[]);
}

#[test]
fn a_lax_value_in_a_matrix_is_found() {
    let text = workflow("- run: ssh -o StrictHostKeyChecking=${{ matrix.mode }} a")
        + "    strategy:\n      matrix: { mode: ['yes', 'no'] }\n";
    let project = Project::with(&[(WORKFLOW, &text)]);
    project.lint_json(&[]).expect(1, &[&format!("{WORKFLOW}:6 strict-off")]);
}
