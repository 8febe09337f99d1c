//! What is proven of the publishers before a server and its key are given up.

use swarmctl_lab::Lab;
use swarmctl_lab::github_stand_in::SecretAccess;

use crate::support::*;

pub fn no_node_is_drained_for_a_token_or_a_command_that_cannot_publish(lab: &Lab) {
    let (before, github) = (Before::of(lab), lab.github());
    let writes = || github.requests().iter().filter(|(method, _)| method == "PUT").count();
    let assert_untouched = || {
        before.assert_replaced(lab, &[]);
        assert_eq!(lab.node("manager-2").availability, "active");
    };

    // The stand-in is no host of github.com, so that site's token must not be sent to it.
    let mut for_another_host = command(lab, "replace manager-2 --dry-run");
    write_script(lab, "gh", "echo \"$GH_TOKEN\"");
    let path = for_another_host.get_envs().find(|(name, _)| *name == "PATH").and_then(|it| it.1);
    let path = path.map_or_else(|| std::env::var("PATH").unwrap(), |it| it.display().to_string());
    for_another_host.env("PATH", format!("{}:{path}", lab.dir().display()));
    for_another_host.env_remove("GH_ENTERPRISE_TOKEN").env("GH_TOKEN", github_token(lab));
    let asked = github.requests().len();
    Running::start(for_another_host).finish().exits(1).says("set GH_ENTERPRISE_TOKEN");
    assert_eq!(github.requests().len(), asked);

    github.set_secret_access(SecretAccess::ReadOnly);
    let written = writes();
    swarmctl(lab, "replace manager-2 --dry-run").exits(0);
    assert_eq!(writes(), written);
    swarmctl(lab, "replace manager-2 --yes")
        .exits(1)
        .says("a trial push of the host keys has failed")
        .says("403")
        .says("Nothing was changed.");
    assert_untouched();

    github.set_secret_access(SecretAccess::ReadWrite);
    with_config(lab, "publishers = [{ command = ['false'] }]", || {
        swarmctl(lab, "replace manager-2 --yes").exits(1).says("a trial push");
    });
    assert_untouched();

    // Whoever resumes may have a weaker token.
    let mut first = Running::start(command(lab, "replace manager-2 --yes"));
    first.until("s drain manager-2").signal(rustix::process::Signal::INT);
    first.finish();
    github.set_secret_access(SecretAccess::ReadOnly);
    swarmctl(lab, "resume --yes").exits(1).says("a trial push");
    assert!(managers(lab).contains(&"manager-2".to_owned()));
    swarmctl(lab, "abort --yes").exits(0);
    assert_untouched();
}
