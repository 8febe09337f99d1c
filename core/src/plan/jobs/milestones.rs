//! The main steps of a running job, and which of them its record shows as done.

use crate::plan::record::JobRecord;

pub struct Milestone {
    pub text: String,
    pub is_done: bool,
}

pub fn step(text: String, is_done: bool) -> Option<Milestone> {
    Some(Milestone { text, is_done })
}

pub fn only_step(work: &JobRecord) -> Vec<Option<Milestone>> {
    vec![step(work.approved.title(), false)]
}

pub fn drain(work: &JobRecord) -> Option<Milestone> {
    step(format!("drain {}", work.node()), work.evacuation.is_drained)
        .filter(|_| !work.approved.forecast.is_dead)
}

pub fn stand_in(work: &JobRecord) -> Option<Milestone> {
    let (name, it) = (work.approved.forecast.stand_in.as_ref()?, &work.substitution);
    step(format!("promote the stand-in {name}"), it.stand_in.is_some())
        .filter(|_| !it.is_stand_in_given_up)
}

pub fn take_out(work: &JobRecord) -> Option<Milestone> {
    let is_out = work.departure.has_left || work.provisioning.apply_started_at.is_some();
    step(format!("take {} out of the swarm", work.node()), is_out)
}

pub fn make_server(work: &JobRecord) -> Option<Milestone> {
    step(format!("make the new server of {}", work.node()), work.provisioning.is_applied)
}

pub fn join(work: &JobRecord) -> Option<Milestone> {
    step(format!("join {} to the swarm", work.node()), work.admission.new_node_id.is_some())
}

/// A job that brings a node into service ends with these.
pub fn admit_after(mut steps: Vec<Option<Milestone>>, work: &JobRecord) -> Vec<Option<Milestone>> {
    steps.push(step(format!("put {} into service", work.node()), work.admission.is_admitted));
    steps.push(step("check that the swarm and its services are healthy".into(), false));
    steps
}
