//! What the loss of each node and of each zone would cost, if nobody were there to help.

mod casualty;
mod disk;
mod fate;
mod file_servers;
mod findings;
mod loss;
mod risk;

use std::collections::{BTreeMap, BTreeSet};

pub use casualty::Casualty;
pub use fate::Outcome;
pub use loss::{Loss, LossKind, OnlyCopy};
pub use risk::{Kind, Risk, Severity};

use self::disk::Disk;
use self::findings::Findings;
use self::loss::Swarm;
use super::guards::cluster::leaderless;
use super::guards::hazards;
use super::guards::startup::{self, everywhere};
use super::protocol::{Context, Phase, refuse_if_any};
use super::record::Coverage;
use crate::cluster::hazards::addresses::Addresses;
use crate::problem::{Cause, Problem, hint, nearest, swarmctl};
use crate::text::one_line;

#[derive(Default)]
pub struct Risks {
    pub zone_label: String,
    /// The worst comes first.
    pub losses: Vec<Loss>,
    /// The worst comes first, and a node's before a zone's.
    risks: Vec<Risk>,
}

/// `backup` is what the last backup of the nodes' data holds.
pub fn assess(context: Context, backup: Option<&Coverage>) -> Phase<Risks> {
    let view = match context.view() {
        Ok(view) => view,
        Err(why) => return refuse_if_any(leaderless(&context, &why)).map(|()| Risks::default()),
    };
    let (nodes, workloads) = (view.raft.nodes, view.workloads()??);
    let hazards = hazards::everywhere(&context, nodes, workloads)?;
    let hosts = startup::supplied(&context, nodes, workloads.services.iter())?;
    let addresses = Addresses::of(&hosts, nodes, workloads);
    let disks = nodes.iter().map(|node| Ok((&node.id, Disk::of(&view, node)?)));
    let disks = disks.collect::<Phase<_>>()?;
    let welcomes = everywhere::welcomes(&context, nodes, workloads)?;
    let clients = file_servers::clients(nodes, &hosts, workloads);
    let swarm =
        Swarm { view: &view, workloads, disks, welcomes, addresses, clients, hazards: &hazards };

    let zone_label = context.config.zone_label_among(nodes).to_owned();
    let mut zones = BTreeMap::<_, Vec<_>>::new();
    for node in nodes {
        if let Some(zone) = node.label(&zone_label) {
            zones.entry(zone).or_default().push(node);
        }
    }
    let of_nodes = nodes.iter().map(|node| swarm.loss(LossKind::Node, &node.hostname, &[node]));
    let of_zones = zones.iter().map(|(zone, lost)| swarm.loss(LossKind::Zone, zone, lost));
    let losses = of_nodes.chain(of_zones).map(|mut loss| {
        for copy in &mut loss.only_copies {
            copy.backed_up_at =
                backup.filter(|it| it.has(&copy.node, &copy.item.key())).map(|it| it.at);
        }
        loss
    });
    let findings = Findings::new(&view, workloads);
    let mut judged: Vec<_> = losses.map(|loss| (findings.of_loss(&loss), loss)).collect();
    judged.sort_by_cached_key(|(risks, loss)| {
        let worst = risks.iter().map(Risk::rank).min();
        (loss.kind, worst.is_none(), worst, loss.name.clone())
    });
    let (risks, losses): (Vec<_>, Vec<_>) = judged.into_iter().unzip();
    let mut risks = risks.concat();
    risks.extend(findings.of_hazards(&hazards, &losses));
    risks.sort_by_key(Risk::rank);
    Ok(Risks { zone_label, losses, risks })
}

impl Risks {
    /// Every risk, the worst first. A zone adds only those that none of its nodes has alone.
    pub fn ranked(&self) -> Vec<&Risk> {
        let zones = self.losses.iter().filter(|loss| loss.kind == LossKind::Zone);
        let zone_of: BTreeMap<_, _> =
            zones.flat_map(|zone| zone.nodes.iter().map(|node| (node, &zone.name))).collect();
        let of_nodes: BTreeSet<_> = (self.risks.iter())
            .filter_map(|it| Some((*zone_of.get(it.node.as_ref()?)?, it.rank(), &it.subject)))
            .collect();
        let is_new = |risk: &&Risk| {
            risk.zone.iter().all(|zone| !of_nodes.contains(&(zone, risk.rank(), &risk.subject)))
        };
        self.risks.iter().filter(is_new).collect()
    }

    /// Keeps what concerns the node of that name, or else the zone.
    pub fn only(mut self, typed: &str) -> Result<Self, Problem> {
        let is_meant = |loss: &Loss| loss.name.eq_ignore_ascii_case(typed.trim());
        let Some(kind) = self.losses.iter().find(|it| is_meant(it)).map(|it| it.kind) else {
            let hint = match nearest(typed, self.losses.iter().map(|loss| loss.name.as_str())) {
                Some(meant) => hint!("did you mean `{}`?", one_line(meant)),
                None => hint!("list them: {}", swarmctl!("nodes --by-zone")),
            };
            let message = format!("no node or zone has the name `{}`", one_line(typed));
            return Err(Cause::Usage.problem(message, hint));
        };
        self.losses.retain(|loss| loss.kind == kind && is_meant(loss));
        let is_lost = |node: &String| self.losses.iter().any(|loss| loss.nodes.contains(node));
        self.risks.retain(|risk| match (&risk.zone, &risk.node) {
            (Some(zone), _) => {
                kind == LossKind::Zone && self.losses.iter().any(|it| it.name == *zone)
            }
            (None, Some(node)) => is_lost(node) && (kind == LossKind::Node || risk.is_present()),
            (None, None) => true,
        });
        Ok(self)
    }
}
