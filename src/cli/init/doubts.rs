//! What `init --host` says about the nodes whose servers it is not sure of.

use swarmctl_core::config::Config;
use swarmctl_core::problem::listed;

use crate::live::provision::terraform::Discovery;
use crate::live::provision::terraform::discover::{Doubt, LeftOut};
use crate::report::console;

fn reason(LeftOut { doubt, candidates, .. }: &LeftOut) -> String {
    let servers = listed(candidates);
    match doubt {
        Doubt::NothingMatches => "no server in the state has its name or its address".into(),
        Doubt::Ambiguous => {
            format!("the names and addresses in the state fit in more than one way; see {servers}")
        }
        Doubt::OtherAddress => format!(
            "{servers} has its name but none of its addresses, so the state may be out of date or \
             another swarm's"
        ),
        Doubt::OtherPublicAddress => {
            format!("{servers} has another public address, so it may belong to another swarm")
        }
        Doubt::OtherInstanceId => format!(
            "{servers} has another ID than cloud-init gives on the host, so it may belong to \
             another swarm"
        ),
        Doubt::OtherHostKey => format!(
            "the host does not present the key that Terraform has for {servers}, so that server \
             may belong to another swarm"
        ),
        Doubt::AddressMayBeReused => {
            format!("it is Down, and {servers} has its last address under another name")
        }
        Doubt::OtherSwarm => {
            format!("{servers} fits it, but the state's other servers seem to be another swarm's")
        }
    }
}

/// The table is not filled in: whoever pastes it must have looked.
fn warning(left_out: &LeftOut, config: &Config, has_terraform: bool) -> String {
    let node = &left_out.node;
    let role = if config.is_manager(node) { "manager" } else { "worker" };
    let table = if has_terraform { "" } else { ", with a [terraform] table" };
    format!(
        "{node} is left out of Terraform's servers: {}. If Terraform does make it, find it with \
         `terraform state list`, and add this to swarmctl.toml{table}:\n  [nodes.{}]\n  role = \
         \"{role}\"\n  server = \"ITS ADDRESS IN THAT LIST\"\n  address_attribute = \"THE \
         ATTRIBUTE THAT HOLDS ITS IP ADDRESS\"",
        reason(left_out),
        toml_edit::Key::new(node),
    )
}

pub fn warn_of(found: &Discovery, config: &Config) {
    let has_terraform = !found.servers.is_empty();
    let (strangers, doubtful): (Vec<_>, Vec<_>) =
        found.left_out.iter().partition(|it| it.doubt == Doubt::NothingMatches);
    for left_out in doubtful {
        console::warn(warning(left_out, config, has_terraform));
    }
    // A whole pool of workers may be outside the state, and one example does for all.
    if let Some((first, others)) = strangers.split_first().filter(|_| has_terraform) {
        console::warn(warning(first, config, has_terraform));
        if !others.is_empty() {
            let names = listed(others.iter().map(|it| &it.node));
            console::warn(format!("no server was found for {names} either"));
        }
    }
    for server in found.servers.iter().filter(|server| server.is_paired_by_name_alone) {
        console::warn(format!(
            "{} is taken for {} by its name alone, since the state has no address for it. \
             `replace` destroys that server, so check that it is the right one.",
            server.address, server.name
        ));
    }
}
