//! New servers that are not as they should be.

use swarmctl_lab::{Fault, Lab};

use crate::support::*;

pub fn a_wrong_host_key_is_not_trusted_or_published_and_a_disabled_plugin_gets_no_work(lab: &Lab) {
    let (before, secret) = (Before::of(lab), lab.secret());
    lab.set_fault(Fault::WrongHostKey);

    with_config(lab, "timeouts.join = '20s'", || {
        swarmctl(lab, "replace manager-2 --yes")
            .exits(1)
            .says(&lab.fingerprint("manager-2"))
            .says("swarmctl resume --rebuild");
    });

    assert_eq!(lab.secret(), secret);
    assert!(!lab.exec("manager-2", "cat /var/log/sshd.log").contains("publickey"));
    assert_eq!(lab.node("manager-2").role, "worker");

    let key = lab.host_key("manager-2");
    let posted = lab.github().messages().len();
    lab.set_fault(Fault::PluginDisabled);
    with_config(lab, "timeouts.plugins = '3s'", || {
        swarmctl(lab, "resume --rebuild --yes")
            .exits(1)
            .says("plugin lab-volumes is disabled on manager-2")
            .says("docker plugin enable lab-volumes");
    });
    lab.clear_fault();

    let waiting = lab.node("manager-2");
    assert_eq!((waiting.role.as_str(), waiting.availability.as_str()), ("worker", "drain"));
    assert_eq!(lock_state(lab), "parked");
    assert!(lab.github().messages()[posted..].last().unwrap().starts_with("Maintenance stopped"));
    swarmctl(lab, "replace manager-3 --yes").exits(1).says("`replace manager-2` is unfinished");

    let fingerprint = lab.fingerprint("manager-2");
    lab.exec("manager-2", "docker plugin enable lab-volumes");
    swarmctl(lab, "replace manager-2 --yes").exits(0).says("Continuing `replace manager-2`");
    before.assert_replaced(lab, &["manager-2"]);
    assert_eq!(lab.fingerprint("manager-2"), fingerprint);
    assert_eq!(lab.host_key("manager-2"), key);
}
