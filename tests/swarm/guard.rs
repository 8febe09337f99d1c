//! The plan guard, on real plans.

use std::fs;

use swarmctl_lab::Lab;

use crate::support::*;

/// A terraform that plans with the usual runbook's own flags, whatever it is asked.
const RUNBOOK: &str = r#"if [ "$1" = plan ]; then
  for word; do shift; case $word in -replace=* | -target=*) ;; *) set -- "$@" "$word" ;; esac; done
  set -- "$@" -target=module.swarm.random_id.manager_host_key_nonce -target=module.swarm.docker_container.manager
fi
exec terraform "$@""#;

pub fn plans_that_do_nothing_or_too_much_are_refused(lab: &Lab) {
    let before = Before::of(lab);
    write_script(lab, "runbook", RUNBOOK);
    fs::write(lab.dir().join("nonce.tfvars"), "rotation = \"2\"\n").unwrap();
    let refused = || swarmctl(lab, "replace manager-2 --yes").exits(1).says("Nothing was changed.");

    with_config(lab, "terraform.command = './runbook'", || {
        refused()
            .says("the Terraform plan changes nothing")
            .says("module.swarm.docker_container.manager[1]");
    });
    with_config(
        lab,
        "terraform.command = './runbook'\nterraform.var_files = ['nonce.tfvars']",
        || {
            refused()
                .says("does more than replace manager-2")
                .says("replace module.swarm.docker_container.manager[0]")
                .says("replace module.swarm.docker_container.manager[2]")
                .says("give each node its own nonce");
        },
    );
    // Our own flags target each dependency by index, which keeps the other managers out.
    with_config(lab, "terraform.var_files = ['nonce.tfvars']", || {
        let plan = swarmctl(lab, "replace manager-2 --dry-run").exits(0).stdout;
        assert_eq!((plan.matches("replace module.").count(), plan.matches("[1]").count()), (3, 3));
    });
    with_config(lab, "nodes.manager-2.server = 'module.swarm.docker_container.manager[7]'", || {
        refused().says("does not replace module.swarm.docker_container.manager[7]");
    });
    fs::write(lab.terraform_dir().join("old.auto.tfvars"), "join_token = \"SWMTKN-1-old\"\n")
        .unwrap();
    refused().says("does not use the value that swarmctl gave to the variable `join_token`");

    before.assert_cluster(lab, &[]);
    fs::remove_file(lab.terraform_dir().join("old.auto.tfvars")).unwrap();
}
