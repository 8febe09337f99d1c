//! Gathering the evidence for a diagnosis.

use std::collections::BTreeSet;

use crate::cluster::diagnosis::{Diagnosis, Examination};
use crate::config::Config;
use crate::plan::protocol::{Context, Phase};

pub fn provisioned(config: &Config) -> BTreeSet<String> {
    config.nodes.keys().filter(|name| config.provisions(name)).cloned().collect()
}

/// Every host that answers is examined: a clock, an ID or an address is wrong only beside the others'.
pub fn examine<T>(context: &Context, conclude: impl FnOnce(Examination) -> T) -> Phase<T> {
    let snapshot = context.snapshot;
    let answering = snapshot.hosts.keys().filter(|name| snapshot.answers(name));
    let facts = context.host_facts(answering.cloned().collect())??;
    let (peer_report, provisioned) = (context.peer_report()??, &provisioned(context.config));
    Ok(conclude(Examination { snapshot, facts, peer_report, provisioned }))
}

pub fn of(context: &Context, name: &str) -> Phase<Option<Diagnosis>> {
    examine(context, |it| it.of(name))
}

pub fn of_all(context: &Context) -> Phase<Vec<Diagnosis>> {
    examine(context, |it| it.all())
}
