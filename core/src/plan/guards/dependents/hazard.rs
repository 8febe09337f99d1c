//! Why a dependent cannot simply follow its server.

use std::collections::{BTreeMap, BTreeSet};

use derive_more::Display;

use crate::config::{self, Config};
use crate::plan::protocol::{Address, PlannedResource, WholePlan};
use crate::plan::record::{Change, Verb};
use crate::problem::{Cause, Override, Problem, hint, listed};

/// Types that say nothing of what they stand for.
const GENERIC: [&str; 2] = ["terraform_data", "null_resource"];
const STORAGE_WORDS: [&str; 10] = [
    "volume",
    "volumes",
    "disk",
    "bucket",
    "database",
    "db",
    "rds",
    "filesystem",
    "snapshot",
    "storage",
];
const LINK_WORDS: [&str; 8] =
    ["attach", "attached", "attachment", "association", "assignment", "firewall", "policy", "rule"];
const MACHINE_WORDS: [&str; 9] =
    ["instance", "instances", "server", "vm", "droplet", "lxc", "container", "machine", "device"];
const BOOT_ATTRIBUTES: [&str; 3] = ["user_data", "custom_data", "metadata_startup_script"];
/// Types that run commands as a provisioner does.
const COMMAND_WORDS: [&str; 5] = ["sshcommand", "ansible", "shell", "exec", "remote"];

/// The last word of the types that only point at a server, describe it or watch it.
const STATELESS_NOUNS: &str = "acl address alarm alert assignment association attach attached \
                               attachment backend balancer binding check config domain eip \
                               endpoint entry firewall host interface ip ipv4 ipv6 listener \
                               loadbalancer member membership monitor network nic node policy pool \
                               port ptr rdns record records recordset reverse route rrset rule \
                               rules secret service set tag target variable";
/// The providers whose resources are made of the configuration alone.
const STATELESS_PROVIDERS: [&str; 8] =
    ["cloudinit", "local", "null", "random", "template", "terraform", "time", "tls"];

fn has_word(address: &Address, words: &[&str]) -> bool {
    address.kind().split('_').any(|word| words.contains(&word))
}

fn is_command(address: &Address) -> bool {
    has_word(address, &COMMAND_WORDS) || address.kind() == "ssh_resource"
}

/// A machine of another type than the nodes', such as a spot instance or a container.
fn is_machine(address: &Address, resource: &PlannedResource) -> bool {
    let is_suffix = |word: &&str| ["request", "qemu", "v2"].contains(word);
    let noun = address.kind().rsplit('_').find(|word| !is_suffix(word));
    noun.is_some_and(|word| MACHINE_WORDS.contains(&word))
        || resource.forced_by.iter().any(|attribute| BOOT_ATTRIBUTES.contains(&attribute.as_str()))
}

pub fn may_hold_data(address: &Address) -> bool {
    (has_word(address, &STORAGE_WORDS) || address.kind().ends_with("_file_system"))
        && !has_word(address, &LINK_WORDS)
}

/// No list of storage types is whole, so a type that is destroyed must be known to hold nothing.
fn is_stateless(address: &Address) -> bool {
    let kind = address.kind();
    let mut words = kind.rsplit('_').filter(|word| !["v1", "v2", "v3"].contains(word));
    words.next().is_some_and(|noun| STATELESS_NOUNS.split(' ').any(|known| known == noun))
        || kind.split('_').next().is_some_and(|provider| STATELESS_PROVIDERS.contains(&provider))
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
pub enum Hazard {
    #[display("it would change another server")]
    OtherServer,
    #[display("it may destroy data")]
    Data,
    /// It would be destroyed, and its type does not say whether it holds data.
    #[display("it would be destroyed, and its type may hold data")]
    UnknownType,
    /// It may run on another server.
    #[display("it runs a provisioner, which may act on other servers")]
    Provisioner,
    /// An import or a deletion, which no new server calls for.
    #[display("it comes from an edit of the Terraform files")]
    Unrelated,
    /// Terraform would make this change first.
    #[display("Terraform would first {_0}")]
    Needs(String),
}

impl Hazard {
    pub fn problem(&self, name: &str, block: &str, resources: &[&PlannedResource]) -> Problem {
        let lines: String = resources.iter().map(|it| format!("\n{}", it.change)).collect();
        let forced_by: BTreeSet<_> = resources.iter().flat_map(|it| &it.forced_by).collect();
        let ignore = format!("lifecycle {{ ignore_changes = [{}] }}", listed(&forced_by));
        let remedy = match self {
            Self::OtherServer | Self::Data if !forced_by.is_empty() => {
                hint!("add this to {block}: {ignore}")
            }
            Self::OtherServer | Self::Data => {
                hint!("change {block} so that it no longer depends on {name}")
            }
            Self::UnknownType => hint!(
                "if it holds none, pass {} or list it in `terraform.follow`",
                Override::Follow.of(block)
            ),
            Self::Provisioner => hint!(
                "have each instance of {block} triggered by its own server alone, as in \
                 `triggers_replace = SERVER[count.index].id`; or, if it is safe to run again on a \
                 live manager, pass {} or list it in `terraform.follow`",
                Override::Follow.of(block)
            ),
            Self::Unrelated | Self::Needs(_) => "settle that change first, apart from this".into(),
        };
        Cause::PlanGuard.problem(
            format!(
                "{block} depends on the server of {name}, and cannot follow it, because \
                 {self}:{lines}"
            ),
            hint!(
                "{}; or leave it for your next apply, which will then make that change: pass {}",
                &remedy,
                Override::Leave.of(block)
            ),
        )
    }
}

pub struct Judge<'a> {
    node: &'a config::Node,
    is_retired: bool,
    plan: &'a WholePlan,
    server: Address,
    /// The resource blocks that declare any node's server.
    server_blocks: BTreeSet<String>,
    servers_and_keys: BTreeSet<&'a String>,
    changes_by_block: BTreeMap<String, Vec<&'a Change>>,
}

impl<'a> Judge<'a> {
    pub fn new(
        config: &'a Config,
        node: &'a config::Node,
        is_retired: bool,
        plan: &'a WholePlan,
    ) -> Self {
        let nodes = || config.nodes.values();
        let server = Address::of(node.server.as_deref().unwrap_or_default());
        let configured: BTreeSet<_> =
            nodes().flat_map(|it| &it.server).map(|it| Address::of(it).block).collect();
        let kind = |block: &String| Address::of(block).kind().to_owned();
        let kinds: BTreeSet<_> =
            configured.iter().map(kind).filter(|it| !GENERIC.contains(&it.as_str())).collect();
        // The config need not list every server, and some are outside the swarm.
        let alike = plan.instances.keys().filter(|block| kinds.contains(&kind(block))).cloned();
        let mut changes_by_block = BTreeMap::<_, Vec<_>>::new();
        for PlannedResource { change, .. } in &plan.resources {
            changes_by_block.entry(Address::of(&change.address).block).or_default().push(change);
        }
        Self {
            node,
            is_retired,
            plan,
            server,
            server_blocks: alike.chain(configured).collect(),
            servers_and_keys: nodes().flat_map(|it| it.server.iter().chain(it.keys())).collect(),
            changes_by_block,
        }
    }

    fn needs(&self, block: &str) -> impl Iterator<Item = &'a String> {
        self.plan.needs.get(block).into_iter().flatten()
    }

    /// Whether it is for this node's server alone. A plan does not show where a provisioner runs.
    fn is_own(&self, address: &Address) -> bool {
        let instances = |block: &String| self.plan.instances.get(block);
        let count = |block: &String| instances(block).map_or(0, BTreeSet::len);
        // The server's own dependencies, such as the first manager, come with any use of it.
        let is_other = |block: &&String| {
            self.server_blocks.contains(*block)
                && **block != self.server.block
                && !self.needs(&self.server.block).any(|it| it == *block)
        };
        let mut others = self.needs(&address.block).filter(is_other);
        if count(&self.server.block) == 1 && address.index != self.server.index
            || address.index.is_empty()
        {
            return count(&self.server.block) == 1 && others.next().is_none();
        }
        let changes_alone = count(&address.block) > 1
            && self.changes_by_block.get(&address.block).is_some_and(|it| it.len() == 1);
        let pairs_with = |block: &String| instances(block) == instances(&address.block);
        changes_alone
            || (address.index == self.server.index
                && pairs_with(&self.server.block)
                && !others.any(pairs_with))
    }

    /// Whether it is this server's instance of a provisioner that each server of its block has.
    pub fn sets_it_up(&self, address: &Address) -> bool {
        GENERIC.contains(&address.kind())
            && !address.index.is_empty()
            && address.index == self.server.index
            && self.needs(&address.block).any(|it| *it == self.server.block)
            && !self.changes_by_block.contains_key(&address.block)
            && self.is_own(address)
    }

    pub fn hazard(&self, resource: &PlannedResource) -> Option<Hazard> {
        let change = &resource.change;
        let address = Address::of(&change.address);
        let runs_commands =
            (resource.has_provisioner && change.action != Verb::Update) || is_command(&address);
        if self.server_blocks.contains(&address.block)
            || is_machine(&address, resource)
            || self.servers_and_keys.contains(&change.address)
        {
            Some(Hazard::OtherServer)
        } else if change.destroys() && may_hold_data(&address) {
            Some(Hazard::Data)
        } else if matches!(change.action, Verb::Other(_))
            || (change.action == Verb::Delete && !self.is_retired)
        {
            Some(Hazard::Unrelated)
        } else if runs_commands && !self.is_own(&address) {
            Some(Hazard::Provisioner)
        } else {
            let is_known = is_stateless(&address) || is_command(&address);
            (change.destroys() && !is_known).then_some(Hazard::UnknownType)
        }
    }

    /// The followers that would pull in a change which is not to be made. A target takes in every
    /// instance of a block that it needs, unless some of that block's instances are targets too.
    pub fn held_back<'p>(
        &self,
        followers: &BTreeMap<&String, &'p PlannedResource>,
    ) -> Vec<(&'p PlannedResource, Hazard)> {
        let targets: BTreeSet<_> = followers.keys().copied().chain(self.node.addresses()).collect();
        let targeted_blocks: BTreeSet<_> = targets.iter().map(|it| Address::of(it).block).collect();
        let obstacle = |follower: &PlannedResource| {
            let address = Address::of(&follower.change.address);
            self.needs(&address.block).find_map(|block| {
                let changes = self.changes_by_block.get(block)?;
                let mut others = changes.iter().filter(|it| !targets.contains(&it.address));
                // What lists all the servers has no value while one of them is missing.
                let is_missed =
                    |change: &Change| change.action == Verb::Create && !self.is_own(&address);
                others.find(|change| !targeted_blocks.contains(block) || is_missed(change))
            })
        };
        followers
            .values()
            .filter_map(|it| Some((*it, Hazard::Needs(obstacle(it)?.to_string()))))
            .collect()
    }
}
