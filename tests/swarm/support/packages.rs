//! Dummy packages on a lab's hosts.

use swarmctl_lab::Lab;

/// Runs a script on the host that may use the functions of packages.sh.
#[track_caller]
pub fn with_packages(lab: &Lab, host: &str, script: &str) -> String {
    lab.exec(host, &format!("{}\n{script}", include_str!("packages.sh")))
}
