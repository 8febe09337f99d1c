//! The disaster recovery checklist: to keep offline, and as it stands during a recovery.

use super::markdown;
use crate::config::{Command, Config};
use crate::live::pins::Pins;
use crate::plan::emergency::{Item, Recovery};
use crate::problem::{listed, quoted};

const TEMPLATE: &str = include_str!("checklist.md");

pub fn lines(recovery: &Recovery) -> Vec<String> {
    let line = |item: Item| match recovery.checklist.get(&item) {
        Some(tick) if tick.note.is_empty() => format!("[x] {item} ({})", tick.proof),
        Some(tick) => format!("[x] {item} ({}): {}", tick.proof, tick.note),
        None => format!("[ ] {item}"),
    };
    Item::ALL.map(line).into()
}

/// One line, for `quorum` and the chat.
pub fn owed(recovery: &Recovery) -> String {
    format!(
        "the recovery has yet to: {}",
        listed(Item::ALL.iter().filter(|item| !recovery.has(**item)))
    )
}

fn typed(command: &Command, name: &str) -> String {
    command.iter().map(|word| quoted(&word.replace("{name}", name))).collect::<Vec<_>>().join(" ")
}

pub fn markdown(config: &Config, pins: &Pins) -> String {
    let members = || config.managers().chain(&config.cluster.stand_ins);
    let hosts = members().map(|name| {
        let (node, pin) = (&config.nodes[name], pins.get(name));
        [
            name.clone(),
            pin.map(|pin| pin.endpoint.known_hosts_name())
                .or(node.host.clone())
                .unwrap_or_default(),
            pin.map_or("unknown: swarmctl keys pull".into(), |pin| pin.key.fingerprint.clone()),
            node.server.clone(),
        ]
    });
    let fences = members().map(|name| match &config.power {
        Some(power) => format!("{} && {}", typed(&power.off, name), typed(&power.status, name)),
        None => format!("# {name}: power it off at the provider"),
    });
    let plans = config.managers().map(|name| {
        let node = &config.nodes[name];
        let replaced = [&node.key, &node.server]
            .into_iter()
            .chain(&node.nonce)
            .map(|address| format!("-replace={address}"));
        let flags = replaced.chain(node.addresses().map(|address| format!("-target={address}")));
        format!(
            "{} apply {}",
            quoted(&config.terraform.command),
            flags.map(|flag| quoted(&flag)).collect::<Vec<_>>().join(" ")
        )
    });
    let indented = |lines: Vec<String>| lines.join("\n").replace('\n', "\n      ");
    let values = [
        ("name", markdown::escaped(config.cluster_name())),
        ("id", config.cluster.id.clone()),
        ("hosts", markdown::table(["Node", "Address", "Host key", "Server"], hosts)),
        ("fences", indented(fences.collect())),
        ("plans", indented(plans.collect())),
        ("backups", markdown::escaped(&config.backup.dir.display().to_string())),
        ("terraform", markdown::escaped(&config.terraform.dir.display().to_string())),
        (
            "secret",
            markdown::escaped(&format!("{} in {}", config.github.secret, config.github.repository)),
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
