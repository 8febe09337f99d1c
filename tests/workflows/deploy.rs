//! deploy.yml and verify-host-keys.yml.

use std::fs;
use std::time::Duration;

use swarmctl_lab::{Lab, SECRET, wait_until};

use crate::repository::{Ran, Repository};

const DEPLOY_STEP: &str = "Deploy the stack";
/// The deploy looks the image up in its registry, so that is a closed port on the manager.
const IMAGE: &str = "127.0.0.1:1/app:1";
/// This manager stays alive throughout.
const MANAGER: &str = "manager-2";

fn repository(lab: &Lab, pins: &str) -> Repository {
    let key = fs::read_to_string(lab.dir().join("operator_key")).unwrap();
    let pasted = key.replace('\n', " \r\n").trim_end().to_owned();
    let mut repository = Repository::new();
    repository.secrets = vec![(SECRET, pins.to_owned()), ("PRODUCTION_SSH_KEY", pasted)];
    repository
}

fn deploy(repository: &Repository, release: &str) -> Ran {
    deploy_running(repository, release, "sleep, 365d")
}

fn deploy_running(repository: &Repository, release: &str, command: &str) -> Ran {
    let stack = format!(
        "services:
  site:
    image: {IMAGE}
    command: [/bin/busybox, {command}]
    networks: [lab]
    stop_grace_period: 1s
    deploy:
      endpoint_mode: dnsrr
      labels: {{release: {release}}}
      placement: {{constraints: [node.hostname == {MANAGER}]}}
      update_config: {{monitor: 3s, failure_action: rollback}}
      rollback_config: {{monitor: 1s}}
networks:
  lab: {{external: true}}
"
    );
    repository.write("stack.yml", &stack);
    repository.run("deploy.yml", "push")
}

fn verification(repository: &Repository) -> Ran {
    repository.run("verify-host-keys.yml", "workflow_dispatch")
}

fn deployed(lab: &Lab) -> String {
    lab.exec(
        MANAGER,
        "for id in $(docker service ls -q --filter name=app_site); do
           docker service inspect --format '{{.Spec.Labels.release}}' $id
           docker ps --filter name=app_site --format '{{.State}}'
         done",
    )
}

#[track_caller]
fn refused(lab: &Lab, repository: &Repository, why: &str) {
    deploy(repository, "refused").red().says(why).never_says(DEPLOY_STEP);
    assert_eq!(deployed(lab), "");
}

fn set_lock(lab: &Lab, state: &str) {
    let summary = "50% $(done)\n::notice::second line";
    let script = format!(
        "docker config rm swarmctl-lock || true
         echo lock | docker config create -l swarmctl.state={state} -l \
         'swarmctl.summary={summary}' swarmctl-lock -"
    );
    lab.exec(MANAGER, &script);
}

pub fn a_bad_secret_or_a_bypass_stops_it(lab: &Lab) {
    // The other two match, which satisfies min-reachable.
    let stale = lab.secret().replace(&lab.host_key("manager-3"), &lab.host_key("worker-1"));
    let stale = repository(lab, &stale);
    refused(lab, &stale, "host key mismatch");
    verification(&stale).red().says("host key mismatch");

    refused(lab, &repository(lab, ""), "it is empty or not set");

    let bypassed = repository(lab, &lab.secret());
    bypassed.add_bypass("deploy.yml");
    refused(lab, &bypassed, "strict-off");
}

pub fn a_held_or_unreadable_lock_stops_it(lab: &Lab) {
    let repository = repository(lab, &lab.secret());
    set_lock(lab, "held");
    refused(lab, &repository, "$(done) ::notice::second line");
    verification(&repository).green().says("3 of 3 hosts verified").says("logged in as root");

    set_lock(lab, "novel");
    refused(lab, &repository, "unknown state 'novel'");

    // This user logs in, but may not use Docker.
    lab.exec(MANAGER, "docker config rm swarmctl-lock");
    repository.sh("sed -i 's/user: .*/user: deploy/' .github/workflows/deploy.yml").green();
    refused(lab, &repository, "no manager could read the lock");
}

/// This follows docs/ci.md, and uses the step that it shows.
pub fn a_user_with_sudo_is_frozen_and_deploys(lab: &Lab) {
    let page = include_str!("../../docs/ci.md").split_once("### Docker with sudo").unwrap().1;
    let step = page.split("```").find_map(|block| block.strip_prefix("yaml\n")).unwrap();
    let step: String = step.lines().flat_map(|line| ["      ", line, "\n"]).collect();
    let shipped = include_str!("../../workflows/deploy.yml");
    let own_step = shipped.split("\n\n").find(|block| block.contains(DEPLOY_STEP)).unwrap();
    let workflow = shipped
        .replace(own_step, &step)
        .replace("vars.PRODUCTION_SSH_USER || ", "")
        .replace("id: freeze", "id: freeze\n        env: {DOCKER_SUDO: true}")
        .replace("was rolled back", "was rolled back\n        env: {DOCKER_SUDO: true}");
    let repository = repository(lab, &lab.secret());
    repository.write(".github/workflows/deploy.yml", &workflow);

    set_lock(lab, "held");
    deploy(&repository, "frozen").red().says("Deploys are frozen: 50%").never_says(DEPLOY_STEP);
    set_lock(lab, "free");
    deploy(&repository, "sudo").green();
    assert_eq!(deployed(lab), "sudo\nrunning");
}

pub fn it_deploys(lab: &Lab) {
    lab.exec(MANAGER, "docker network create --driver overlay lab");
    lab.exec(MANAGER, &format!("docker tag app:1 {IMAGE}"));
    lab.exec(MANAGER, "echo other | docker config create -l swarmctl.state=held swarmctl-lock-2 -");
    deploy(&repository(lab, &lab.secret()), "first").green().says(DEPLOY_STEP);
    assert_eq!(deployed(lab), "first\nrunning");
}

pub fn a_rollback_is_red_and_the_next_deploy_is_green(lab: &Lab) {
    let repository = repository(lab, &lab.secret());
    let failed = deploy_running(&repository, "broken", "'false'").red();
    failed.says("The update of app_site was rolled back");
    assert_eq!(deployed(lab), "first\nrunning");
    deploy(&repository, "mended").green().says("No update of the stack app has failed");
}

pub fn later_steps_trust_the_verified_hosts_alone(lab: &Lab) {
    set_lock(lab, "free");
    let repository = repository(lab, &lab.secret());
    let (verified, other) = (lab.address(MANAGER), lab.address("manager-3"));
    let workflow = format!(
        "on: push
jobs:
  own:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - id: verify
        uses: ./.github/swarmctl/workflows/action
        with:
          command: verify
          known-hosts: ${{{{ secrets.{SECRET} }}}}
          private-key: ${{{{ secrets.PRODUCTION_SSH_KEY }}}}
          hosts: ' root@[{verified}]:2222, '
      - run: .github/swarmctl/workflows/deploy-freeze.sh
        env:
          MANAGERS: ${{{{ steps.verify.outputs.hosts }}}}
      - run: |
          scp note {verified}:/run/note
          DOCKER_HOST=ssh://{verified} docker info --format 'engine {{{{.Name}}}}'
          ! rsync note {other}:/run/note
"
    );
    repository.write(".github/workflows/own.yml", &workflow);
    repository.write("note", "copied");
    let ran = repository.run("own.yml", "push").green().says("Deploys are not frozen");
    ran.says("engine manager-2").says("Host key verification failed");
    assert_eq!(lab.exec(MANAGER, "cat /run/note"), "copied");
}

pub fn a_dead_manager_fails_the_verification_but_not_a_deploy(lab: &Lab) {
    set_lock(lab, "parked");
    let repository = repository(lab, &lab.secret());
    lab.kill("manager-1");
    verification(&repository).red().says("unreachable");
    wait_until("the others elect a leader", Duration::from_secs(120), || {
        lab.try_exec(MANAGER, "timeout 5 docker node update --label-add probe=1 worker-1").is_ok()
    });
    deploy(&repository, "hotfix").green().says("2 of 3 hosts verified");
    assert_eq!(deployed(lab), "hotfix\nrunning");
}
