//! The disaster recovery checklist: to keep offline, and as it stands during a recovery.

use std::collections::{BTreeMap, BTreeSet};

use swarmctl_core::cluster::{self, Constraint, Mode, Service, Task, Workloads, placement};
use swarmctl_core::config::{Command, Config, Node};
use swarmctl_core::plan::guards::consent::not_ignored;
use swarmctl_core::plan::phases::homes;
use swarmctl_core::plan::protocol::{LocalItem, ToReplace};
use swarmctl_core::plan::record::{Coverage, Item, Recovery};
use swarmctl_core::problem::{listed, quoted};

use super::{markdown, word};

const TEMPLATE: &str = include_str!("checklist.md");

pub fn lines(recovery: &Recovery) -> Vec<String> {
    let line = |item: Item| match recovery.checklist.get(&item) {
        Some(tick) => item.ticked(tick.proof, &tick.note),
        None => format!("[ ] {item}"),
    };
    Item::ALL.map(line).into()
}

fn typed(command: &Command, name: &str) -> String {
    command.iter().map(|word| quoted(&word.replace("{name}", name))).collect::<Vec<_>>().join(" ")
}

/// The command names the configured workspace, since another may be selected where it is pasted.
fn apply(config: &Config, node: &Node) -> String {
    let Some(terraform) = config.terraform.as_ref().filter(|_| node.server.is_some()) else {
        return "# make a new server, in the way that you made the old one".into();
    };
    let workspace = terraform.workspace.iter().map(|name| format!("TF_WORKSPACE={}", quoted(name)));
    let flags =
        terraform.var_file_flags().chain(ToReplace::ALL.flags(node)).map(|flag| quoted(&flag));
    // The server is joined by hand, so that no token gets into its user data.
    let blanks = [&terraform.join_token_var, &terraform.join_address_var].into_iter().flatten();
    let words = workspace
        .chain(blanks.map(|name| format!("TF_VAR_{name}=")))
        .chain([quoted(&terraform.command), "apply".into()])
        .chain(flags);
    words.collect::<Vec<_>>().join(" ")
}

/// What the swarm holds when the page is printed.
pub struct Contents {
    pub nodes: Vec<cluster::Node>,
    pub workloads: Workloads,
    /// By node: its local data, or why that is not known.
    pub data: BTreeMap<String, Result<Vec<LocalItem>, String>>,
    pub last_backup: Option<Coverage>,
}

impl Contents {
    fn hosts_of(&self, tasks: &[&Task]) -> BTreeSet<&String> {
        let ids = homes::nodes_of_tasks(tasks);
        self.nodes.iter().filter(|node| ids.contains(&node.id)).map(|node| &node.hostname).collect()
    }

    fn tables(&self, config: &Config) -> String {
        let nodes = self.nodes.iter().map(|node| {
            let labels = listed(node.labels.iter().map(|(key, value)| format!("{key}={value}")));
            [
                node.hostname.clone(),
                word(node.role),
                word(node.availability),
                node.id.to_string(),
                labels,
            ]
        });
        let services = self.workloads.by_service().map(|(service, tasks)| {
            let replicas = match service.mode {
                Mode::Replicated(count) => count.to_string(),
                Mode::Global => "global".into(),
                Mode::Job => "job".into(),
            };
            let image = service.needs.image.split('@').next().unwrap_or_default().to_owned();
            [
                service.name.clone(),
                replicas,
                image,
                listed(self.hosts_of(&tasks)),
                listed(&service.constraints),
            ]
        });
        let rows = |(node, items): (&String, &Result<Vec<LocalItem>, String>)| match items {
            Err(why) => vec![[node.clone(), format!("not known: {why}"), String::new()]],
            Ok(items) => not_ignored(config, items)
                .map(|item| {
                    let backup = self.last_backup.as_ref().filter(|it| it.has(node, &item.key()));
                    [
                        node.clone(),
                        item.to_string(),
                        backup.map_or("none".into(), |it| format!("{:.0}", it.at)),
                    ]
                })
                .collect(),
        };
        [
            markdown::table(["Node", "Role", "Availability", "ID", "Labels"], nodes),
            markdown::table(["Service", "Replicas", "Image", "Runs on", "Constraints"], services),
            markdown::table(["Node", "Data", "Last backup"], self.data.iter().flat_map(rows)),
        ]
        .join("\n")
    }

    /// The commands that keep each service with local data from starting on another node.
    fn ties(&self) -> String {
        let tie = |(service, tasks): (&Service, Vec<&Task>)| {
            let has_data = |host: &&String| {
                let items = self.data.get(*host).and_then(|it| it.as_ref().ok());
                items.is_none_or(|items| items.iter().any(|item| homes::is_data_of(service, item)))
            };
            let hosts: BTreeSet<_> =
                self.hosts_of(&tasks).into_iter().filter(has_data).cloned().collect();
            let allowed = self.nodes.iter().filter(|node| placement::is_allowed_now(service, node));
            let others: Vec<_> =
                allowed.map(|node| &node.hostname).filter(|it| !hosts.contains(*it)).collect();
            let is_loose = homes::may_have_data(service) && !hosts.is_empty() && !others.is_empty();
            let constraints = Constraint::keeping_among(&hosts, service.mode, others.into_iter());
            let flags: String =
                constraints.iter().map(|it| format!("--constraint-add {} ", quoted(it))).collect();
            is_loose.then(|| {
                format!("\ndocker service update --detach {flags}{}", quoted(&service.name))
            })
        };
        self.workloads.by_service().filter_map(tie).collect()
    }
}

/// The commands that make a lost manager again, and give it its labels and its seat.
fn remake(config: &Config, name: &String, contents: Option<&Contents>) -> String {
    let node = contents.and_then(|it| it.nodes.iter().find(|node| node.hostname == *name));
    let labels = node.into_iter().flat_map(|node| &node.labels);
    let flags: String = labels
        .map(|(key, value)| format!("--label-add {} ", quoted(&format!("{key}={value}"))))
        .collect();
    let unknown = if node.is_none() {
        "# Add its labels from /root/node-labels, each with --label-add KEY=VALUE.\n"
    } else {
        ""
    };
    format!(
        "# On this machine, if {name} is lost:\n{}\n# On the survivor, once {name} has joined:\n{unknown}\
         docker node update {flags}--role manager {name}\n\
         until docker node ls -f name={name} | grep -E 'Reachable|Leader'; do sleep 2; done",
        apply(config, &config.nodes[name])
    )
}

/// `pins` holds each node's address and fingerprint.
pub fn markdown(
    config: &Config,
    pins: &BTreeMap<String, (String, String)>,
    contents: Option<&Contents>,
) -> String {
    let swarmctl = format!("swarmctl {}", config.swarm_flags).trim_end().to_owned();
    let members = || {
        config
            .managers()
            .chain(&config.cluster.stand_ins)
            .filter(|name| config.nodes.contains_key(*name))
    };
    let hosts = members().map(|name| {
        let (node, pin) = (&config.nodes[name], pins.get(name));
        [
            name.clone(),
            pin.map(|(host, _)| host.clone()).or(node.host.clone()).unwrap_or_default(),
            pin.map_or(format!("unknown: {swarmctl} keys show"), |(_, key)| key.clone()),
            node.server.clone().unwrap_or_default(),
        ]
    });
    let unless_survivor = |name: &String| match config.is_manager(name) {
        true => format!("# {name}, unless it is the survivor:"),
        false => format!(
            "# {name}, only if it is not the survivor, and `docker info` there does not answer or \
             says `Is Manager: true`:"
        ),
    };
    let fences = members().map(|name| match &config.power {
        Some(power) => format!(
            "{}\n{} && {}",
            unless_survivor(name),
            typed(&power.off, name),
            typed(&power.status, name)
        ),
        None => format!("{} power it off at the provider", unless_survivor(name)),
    });
    let plans = config.managers().map(|name| remake(config, name, contents));
    let unasked =
        "The swarm could not be asked, so its labels, services and data are not listed.\n";
    let indented = |lines: Vec<String>| lines.join("\n").replace('\n', "\n      ");
    let values = [
        ("name", markdown::escaped(config.cluster_name())),
        ("swarmctl", swarmctl.clone()),
        ("id", config.cluster.id.clone()),
        ("hosts", markdown::table(["Node", "Address", "Host key", "Server"], hosts)),
        ("contents", contents.map_or(unasked.into(), |it| it.tables(config))),
        ("ties", indented(contents.iter().map(|it| it.ties()).collect())),
        ("managers", config.managers().cloned().collect::<Vec<_>>().join(" ")),
        ("fences", indented(fences.collect())),
        ("plans", indented(plans.collect())),
        ("backups", markdown::escaped(&config.backup.dir.display().to_string())),
        (
            "terraform",
            markdown::escaped(
                &config
                    .terraform
                    .as_ref()
                    .map(|it| format!(", in {}", it.dir.display()))
                    .unwrap_or_default(),
            ),
        ),
        (
            "secret",
            config.github_secret().map_or(String::new(), |github| {
                let environment =
                    github.environment.iter().map(|it| format!(" --env {}", quoted(it)));
                let flags: String = environment.collect();
                format!(
                    ": `gh secret set {} --repo {}{flags} <FILE`",
                    github.secret, github.repository
                )
            }),
        ),
    ];
    // Every second piece is a name, so a value cannot bring in a name of its own.
    let pieces = TEMPLATE.trim_end().split("@@").enumerate().map(|(index, piece)| {
        values
            .iter()
            .find(|(name, _)| index % 2 == 1 && *name == piece)
            .map_or(piece, |(_, value)| value)
    });
    pieces.collect()
}
