//! The disaster recovery checklist: to keep offline, and as it stands during a recovery.

use std::collections::BTreeMap;

use swarmctl_core::config::{Command, Config, Node};

use swarmctl_core::plan::protocol::ToReplace;
use swarmctl_core::plan::record::{Item, Recovery};
use swarmctl_core::problem::quoted;

use super::markdown;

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
    let words = workspace.chain([quoted(&terraform.command), "apply".into()]).chain(flags);
    words.collect::<Vec<_>>().join(" ")
}

/// `pins` holds each node's address and fingerprint.
pub fn markdown(config: &Config, pins: &BTreeMap<String, (String, String)>) -> String {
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
    let plans = config.managers().map(|name| {
        format!("# {name}, only if it is lost:\n{}", apply(config, &config.nodes[name]))
    });
    let indented = |lines: Vec<String>| lines.join("\n").replace('\n', "\n      ");
    let values = [
        ("name", markdown::escaped(config.cluster_name())),
        ("swarmctl", swarmctl.clone()),
        ("id", config.cluster.id.clone()),
        ("hosts", markdown::table(["Node", "Address", "Host key", "Server"], hosts)),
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
            markdown::escaped(&match config.github_secret() {
                Some(github) => format!("{} in {}", github.secret, github.repository),
                None => config.published_in(),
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
