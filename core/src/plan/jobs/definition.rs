//! What a kind of job must say about itself.

use super::effects::Effects;
use super::milestones::Milestone;
use super::wording::Plan;
use crate::cluster::Node;
use crate::plan::guards::assessment::Assessment;
use crate::plan::protocol::{Phase, View};
use crate::plan::record::{JobRecord, Proposal};

pub struct Definition {
    /// Fills in the forecast, and notes what stands against the job.
    pub assess: fn(&View, &Node, &mut Proposal, &mut Assessment) -> Phase,
    /// Tells the shared checks what Swarm will see. A job that leaves Docker alone has none.
    pub effects: Option<fn(&View, &Node, &Proposal) -> Effects>,
    /// Puts the plan into words.
    pub steps: fn(&Plan) -> Vec<String>,
    /// Lists the job's phases.
    pub run: fn(&View, &JobRecord) -> Phase,
    /// Lists the phases of its abort.
    pub undo: fn(&View, &JobRecord) -> Phase,
    /// Completes "it is too late to abort: manager-2", if the record shows that.
    pub past_undoing: fn(&JobRecord) -> Option<&'static str>,
    /// Lists the steps that a terminal shows while the job runs.
    pub milestones: fn(&JobRecord) -> Vec<Option<Milestone>>,
    /// Says where it stands, if there is more to say than that it is unfinished.
    pub position: fn(&JobRecord) -> Option<String>,
}
