//! Reading a plan without targets for what depends on a server.

use std::collections::BTreeSet;

use swarmctl_core::plan::protocol::{Address, PlannedResource, WholePlan};

use super::graph::Graph;
use super::plan::{Module, Plan};

fn gather_provisioned(module: &Module, prefix: &str, blocks: &mut BTreeSet<String>) {
    let provisioned = module.resources.iter().filter(|block| !block.provisioners.is_empty());
    blocks.extend(provisioned.map(|block| format!("{prefix}{}", block.address)));
    for (name, call) in &module.module_calls {
        gather_provisioned(&call.module, &format!("{prefix}module.{name}."), blocks);
    }
}

pub fn read(plan: &Plan, graph: &Graph) -> WholePlan {
    let mut provisioned = BTreeSet::new();
    gather_provisioned(&plan.configuration.root_module, "", &mut provisioned);
    let mut whole = WholePlan { changes_outputs: plan.changes_outputs(), ..WholePlan::default() };
    for resource in plan.managed_resources() {
        let Address { block, index } = Address::of(&resource.address);
        whole.instances.entry(block.clone()).or_default().insert(index);
        let has_provisioner = provisioned.contains(&block);
        match resource.change() {
            Some(change) => whole.resources.push(PlannedResource {
                change,
                has_provisioner,
                forced_by: resource.forced_by(),
            }),
            None if has_provisioner => whole.idle_provisioners.push(resource.address.clone()),
            None => continue,
        }
        whole.needs.entry(block).or_insert_with_key(|block| graph.needs(block));
    }
    whole
}
