//! A replacement while GitHub is not as the config expects, and a colleague uses Terraform.

use swarmctl_lab::Lab;
use swarmctl_lab::github_stand_in::Fault;

use crate::support::*;

/// Before our first apply, a colleague's takes the state lock for longer than Terraform waits. It
/// also makes our plan stale.
const COLLEAGUE: &str = r#"if [ "$1" = apply ] && mkdir ../once 2>/dev/null; then
  echo 'resource "terraform_data" "slow" {
    provisioner "local-exec" { command = "touch ../locked; sleep 14" }
  }' >slow.tf
  terraform apply -auto-approve -target=terraform_data.slow >/dev/null 2>&1 &
  until [ -e ../locked ]; do sleep 0.2; done
fi
exec terraform "$@""#;

pub fn a_rename_is_caught_in_the_preflight_and_a_later_one_or_a_locked_state_strands_nothing(
    lab: &Lab,
) {
    let before = Before::of(lab);
    lab.github().rename("shop");
    swarmctl(lab, "replace manager-2 --yes")
        .exits(1)
        .says("has been renamed or transferred, and is now lab/shop")
        .says("Nothing was changed.");

    write_script(lab, "shared", COLLEAGUE);
    configure(lab, "github.repository = 'lab/shop'\nterraform.command = './shared'");
    lab.github().inject_until_cleared("GET", "/environments", Fault::Status(404));
    lab.github().freeze_all_lists();
    let mut running = Running::start(command(lab, "replace manager-2 --yes"));
    running.until("demote manager-2");
    lab.github().rename("store");
    let ran = running.finish().exits(0).says("trying again");
    assert_eq!(ran.stderr.matches("s apply the Terraform plan").count(), 2, "{}", ran.stderr);
    before.assert_replaced(lab, &["manager-2"]);
    let runs = lab.github().runs("verify-host-keys.yml");
    assert_eq!(
        runs.iter().map(|run| run.conclusion.as_deref()).collect::<Vec<_>>(),
        [Some("success")]
    );

    // The stand-in serves as the proxy too, since it reads only the path of a URL.
    let proxy = lab.github().webhook_url().replace("/webhook", "");
    let posted = lab.github().messages().len();
    let mut drain = command(lab, "drain worker-1 --yes");
    drain.env("HTTP_PROXY", proxy).env("SWARMCTL_WEBHOOK", "http://chat.test/webhook");
    Running::start(drain).finish().exits(0);
    assert!(lab.github().messages().len() > posted);
}
