//! The client against the stand-in.

use std::time::Duration;

use swarmctl_lab::github_stand_in::{
    self as stand_in, Fault as Injected, HOST_KEYS_SECRET, RunDetails, RunSpec, Scope,
};
use swarmctl_lab::wait_until;

use super::*;

const VERIFY: &str = "verify-host-keys.yml";

fn start() -> (stand_in::GitHub, GitHub) {
    let server = stand_in::GitHub::start(stand_in::Options {
        repository: "acme/app".into(),
        token: "token".into(),
        runner: stand_in::Runner::default(),
    });
    server.set_secret(Scope::Repository, HOST_KEYS_SECRET, "old pins");
    let settings = config::GitHub {
        repository: "acme/app".into(),
        api_url: server.api_url(),
        backup_workflow: Some("backup-verify.yml".into()),
        verify_workflow: Some(VERIFY.into()),
        ..config::GitHub::default()
    };
    let github = ask(async { Ok(GitHub::with_token(&settings, "token")?) });
    (server, github)
}

#[track_caller]
fn ask<T>(call: impl Future<Output = Result<T, Fault>>) -> T {
    crate::live::runtime().unwrap().block_on(call).unwrap()
}

fn ids(runs: Vec<Run>) -> Vec<u64> {
    runs.iter().map(|run| run.id).collect()
}

fn dispatched(spec: RunSpec) -> RunSpec {
    RunSpec { event: "workflow_dispatch".into(), ..spec }
}

#[test]
fn a_renamed_repository_fails_both_checks_and_still_takes_writes() {
    let (server, github) = start();
    server.rename("shop");
    for problems in [ask(github.secret_problems()), ask(github.verify_workflow_problems())] {
        assert_eq!(
            problems[0].hint.text(),
            r#"set `github.repository` to "acme/shop" in swarmctl.toml"#
        );
    }
    ask(github.put_secret("new pins"));
    ask(github.dispatch());
    assert_eq!(server.secret(Scope::Repository, HOST_KEYS_SECRET).unwrap(), "new pins");
    assert_eq!(ids(ask(github.verification_runs())), [server.runs(VERIFY)[0].id]);
    assert_eq!(server.runs(VERIFY).len(), 1);
}

#[test]
fn a_repository_without_environments_hides_no_secret() {
    let (server, github) = start();
    server.inject_until_cleared("GET", "/environments", Injected::Status(404));
    assert_eq!(ask(github.secret_problems()), []);
}

#[test]
fn an_answer_without_its_fields_passes_no_check() {
    let (server, github) = start();
    server.add_environment("production");
    let runtime = crate::live::runtime().unwrap();
    for path in ["/public-key", "/environments"] {
        server.inject("GET", path, Injected::Status(200), 1);
        assert!(runtime.block_on(github.secret_problems()).is_err(), "{path}");
    }
    server.inject("GET", "/workflows/", Injected::Status(200), 1);
    assert!(runtime.block_on(github.verify_workflow_problems()).is_err());
    server.inject("GET", "/repos/acme/app", Injected::Status(200), 1);
    assert!(runtime.block_on(github.renaming()).is_err());
}

#[test]
fn runs_that_the_filtered_lists_lack_are_found() {
    let (server, github) = start();
    server.clear_runs("backup-verify.yml");
    server.freeze_filtered_lists();
    let backup = server.add_run("backup-verify.yml", RunSpec::succeeded());
    server.add_run("backup-verify.yml", RunSpec::failed());
    let deploy = server.add_run("deploy.yml", RunSpec::queued());
    let verification = server.add_run(VERIFY, dispatched(RunSpec::succeeded()));
    server.add_run(VERIFY, RunSpec::succeeded());
    server.add_run(VERIFY, RunSpec { branch: "topic".into(), ..dispatched(RunSpec::succeeded()) });

    assert_eq!(ids(ask(github.successful_backups())), [backup]);
    assert_eq!(ids(ask(github.unfinished_deploys())), [deploy]);
    assert_eq!(ids(ask(github.deploys_since(Timestamp::now()))), [deploy]);
    assert_eq!(ids(ask(github.verification_runs())), [verification]);
}

#[test]
fn a_deploy_that_has_ended_is_not_waited_for_while_a_filtered_list_still_shows_it() {
    let (server, github) = start();
    let deploy = server.add_run("deploy.yml", RunSpec::unfinished("in_progress"));
    server.freeze_filtered_lists();
    server.finish_run(deploy, "success");
    assert_eq!(ask(github.unfinished_deploys()), []);
}

#[test]
fn our_own_run_is_followed_by_its_id_and_no_earlier_one_counts() {
    let (server, github) = start();
    server.add_run(VERIFY, dispatched(RunSpec::succeeded()));
    server.freeze_all_lists();
    ask(github.dispatch());
    assert_eq!(ids(ask(github.verification_runs())), [server.runs(VERIFY)[0].id]);
    wait_until("it has succeeded", Duration::from_secs(30), || {
        ask(github.verification_runs())[0].has_succeeded()
    });
}

#[test]
fn a_server_that_cannot_name_the_run_starts_exactly_one() {
    for details in [RunDetails::Ignored, RunDetails::Rejected] {
        let (server, github) = start();
        server.set_run_details(details);
        ask(github.dispatch());
        assert_eq!(ask(github.verification_runs()).len(), 1, "{details:?}");
    }
}

#[test]
fn a_secret_is_written_and_dated_in_the_repository_or_in_an_environment() {
    for environment in [None, Some("eu/production".to_owned())] {
        let (server, mut github) = start();
        environment.iter().for_each(|name| server.add_environment(name));
        github.settings.secret = "PINS".into();
        github.settings.environment.clone_from(&environment);
        assert_eq!(ask(github.secret_updated_at()), None);
        // GitHub answers the first write with 201, and the second with 204.
        ask(github.put_secret("first"));
        ask(github.put_secret("second"));
        let scope = environment.map_or(Scope::Repository, Scope::Environment);
        assert_eq!(server.secret(scope, "PINS").unwrap(), "second");
        assert!(ask(github.secret_updated_at()).is_some());
    }
}

#[test]
fn a_failed_typed_call_says_whether_to_try_again() {
    let (server, github) = start();
    let fail = |status| {
        server.inject("PUT", "/secrets/", Injected::Status(status), 1);
        crate::live::runtime().unwrap().block_on(github.put_secret("pins")).unwrap_err()
    };
    let (outage, limit, refusal, absence) = (fail(502), fail(429), fail(401), fail(404));
    assert!(outage.may_have_happened && outage.retry_after.is_some());
    assert_eq!(limit.retry_after, Some(Duration::from_secs(60)));
    assert_eq!((refusal.retry_after, absence.retry_after), (None, None));
    let path = format!("acme/app/actions/secrets/{HOST_KEYS_SECRET}");
    assert!(refusal.problem.message.starts_with(&format!("GitHub, PUT /repos/{path}: 401")));
    assert_eq!(
        absence.problem.message,
        format!("GitHub has no {path}, or the token may not see it")
    );
}

#[test]
fn every_page_of_the_deploys_is_read() {
    let (server, github) = start();
    for _ in 0..2 * PER_PAGE + 1 {
        server.add_run("deploy.yml", RunSpec::succeeded());
    }
    assert_eq!(ask(github.deploys_since(Timestamp::now())).len(), 2 * PER_PAGE + 1);
}
