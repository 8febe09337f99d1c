//! The README and docs/guides, followed as a reader would.

mod page;
mod terminal;

use std::fs;

use swarmctl_lab::{Lab, MANAGERS, wait_until};

use crate::support::*;
use crate::unloadable::{DAMAGE_LOG, damage};
use page::Page;
use terminal::Terminal;

const FINGERPRINT: &str = r"SHA256:\S+";

/// Wherever the scheduler has put the lab's services, each node then runs the same.
fn spread_services(lab: &Lab) {
    lab.exec("manager-1", "docker service rm web && docker service scale --detach api=5");
    wait_until("each node runs both services", PATIENCE, || {
        let tasks =
            "docker node ps $(docker node ls -q) --format '{{.ID}} {{.CurrentState}}' | sort -u";
        let tasks = lab.exec("manager-1", tasks);
        tasks.lines().count() == 10 && tasks.matches(" Running ").count() == 10
    });
    // Gossip tells the nodes of a new lab about each other only after a while. A plan that is made
    // before then has a warning, which the guides do not show.
    await_gossip(lab);
}

fn with_terraforms_keys(lab: &Lab) -> Terminal<'_> {
    spread_services(lab);
    Terminal::new(lab, lab.dir(), |host| format!("{} {}\n", lab.address(host), lab.host_key(host)))
}

fn with_own_keys<'a>(swarm: &'a ByHand) -> Terminal<'a> {
    spread_services(swarm);
    Terminal::new(swarm, swarm.home.path(), |host| swarm.pin(host))
}

#[test]
fn first_steps_the_gate_patching_and_rotating_keys() {
    let lab = Lab::start();
    let swarm = ByHand::on(&lab);
    let mut terminal = with_own_keys(&swarm);
    let mut readme = Page::open("README.md");
    readme.skip_next();
    readme.follow(&terminal);

    terminal.prepare(&format!("ssh-keygen -R {} -f ~/.ssh/known_hosts", swarm.address("worker-2")));
    terminal.substitutes = vec![(FINGERPRINT, swarm.fingerprint("worker-2"))];
    Page::open("docs/guides/first-steps.md").follow(&terminal);
    Page::open("docs/guides/rotate-keys.md").follow(&terminal);

    for host in swarm.hosts() {
        let updates = "use_own_debs; offer_deb docker-ce 5:28.4.0-1; install_debs docker-ce
                       offer_deb docker-ce 5:28.5.2-1; offer_deb docker-ce 5:29.1.5-1";
        with_packages(&swarm, host, updates);
    }
    swarm.exec("manager-2", "touch /run/reboot-required");
    Page::open("docs/guides/patch.md").follow(&terminal);

    let gate = Page::open("docs/guides/gate.md");
    // This `gh` stands in for GitHub, and keeps the secret in the file `pins`.
    terminal.prepare(
        "git init -q app && mkdir -p app/.github/workflows github &&
         printf '#!/bin/sh\\ncat >pins\\n' >github/gh && chmod +x github/gh",
    );
    terminal.folder.push("app");
    swarm.write("app/.github/workflows/deploy.yml", &gate.block("yaml"));
    let pin = format!("PATH=../github:$$PATH ci-check pin {}", swarm.address(MANAGERS[0]));
    terminal.substitutes = vec![("ci-check pin 203.0.113.10", pin)];
    gate.follow(&terminal);
}

#[test]
fn replacing_a_manager_with_terraform_and_github() {
    let lab = Lab::start();
    let mut terminal = with_terraforms_keys(&lab);
    let workflows = concat!(env!("CARGO_MANIFEST_DIR"), "/workflows");
    terminal.prepare(&format!(
        "git init -q app && cd app && git remote add origin git@github.com:lab/app.git &&
         mkdir -p .github/workflows &&
         cp {workflows}/ci-check.yml {workflows}/deploy.yml .github/workflows &&
         cp {workflows}/verify-host-keys.yml .github/workflows &&
         cp -a ../terraform . && rm ../swarmctl.toml"
    ));
    terminal.folder.push("app");
    let api = format!("$0 --api-url {}", lab.github().api_url());
    terminal.substitutes = vec![("swarmctl init", api)];

    let mut page = Page::open("docs/guides/replace.md");
    page.follow_to("2.", &terminal);
    let (path, stand_in) = (terminal.folder.join("swarmctl.toml"), page.block("toml"));
    let config = fs::read_to_string(&path)
        .unwrap()
        .replace("[cluster]\n", &format!("[cluster]\n{stand_in}"));
    fs::write(&path, config + "\n[timeouts]\nsteady = '2s'\n").unwrap();
    let printed = page.follow_to("If it stops", &terminal);
    Page::open("README.md").check_next(&printed);
    page.follow(&terminal);
}

pub fn a_terminal_shows_the_checklist(lab: &Lab) {
    let mut terminal = with_terraforms_keys(lab);
    terminal.term = "xterm";
    let screen = terminal.prepare("swarmctl replace manager-2");
    // Its lines are padded to the terminal's width, and have no line ends.
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let checklist = Page::open("docs/guides/replace.md").block("text");
    assert!(words(&screen).contains(&words(&checklist)), "{screen}");
}

#[test]
#[ignore = "slow"]
fn emergencies_with_terraform() {
    let mut page = Page::open("docs/guides/emergencies.md");
    let lab = Lab::start();
    let terminal = with_terraforms_keys(&lab);
    terminal.prepare("swarmctl keys pull");
    page.follow_to("A manager is down", &terminal);

    lab.exec("manager-3", "systemctl stop docker.socket docker");
    await_unreachable(&lab, "manager-3");
    page.follow_to("A node is broken", &terminal);

    damage(&lab, "manager-3", DAMAGE_LOG);
    await_down(&lab, "manager-3");
    page.follow_to("One manager is gone", &terminal);

    destroy(&lab, &["manager-2"]);
    await_down(&lab, "manager-2");
    page.follow_to("Every manager is gone", &terminal);

    // Until then, `dr` would count the stand-in among the lost managers, which the page does not show.
    await_worker_certificate(&lab, "worker-1");
    destroy(&lab, &MANAGERS);
    page.follow_to("Most managers are gone", &terminal);
}

#[test]
#[ignore = "slow"]
fn emergencies_with_only_ssh() {
    let mut page = Page::open("docs/guides/emergencies.md");
    page.skip_to("Most managers are gone");
    let lab = Lab::start();
    let swarm = ByHand::on(&lab);
    let mut terminal = with_own_keys(&swarm);
    terminal.prepare("swarmctl --host root@manager-1 quorum");
    destroy(&swarm, &["manager-2", "manager-3"]);
    await_no_leader(&swarm, "manager-1");
    page.follow_to("4. Add new managers", &terminal);

    swarm.terraform(&[
        "apply",
        "-auto-approve",
        "-target=module.swarm.docker_container.manager[1]",
    ]);
    wait_until("it has booted", PATIENCE, || {
        swarm.try_exec("manager-2", "test -e /run/booted").is_ok()
    });
    swarm.make_new_keys("manager-2");
    terminal.substitutes = vec![
        (FINGERPRINT, swarm.fingerprint("manager-2")),
        (r"192\.0\.2\.12", swarm.address("manager-2")),
    ];
    page.follow(&terminal);
    let stand_in = "docker node ls --filter node.label=swarmctl.stands-in-for=manager-3 --format \
                    '{{.Hostname}}'";
    assert_eq!(managers(&swarm), ["manager-1", "manager-2", &swarm.exec("manager-1", stand_in)]);
}
