//! Making sure that a server is off.

use crate::plan::guards::assessment::Assessment;
use crate::plan::protocol::{Action, Context, Phase, PowerState, WaitKind};
use crate::plan::record::Proof;
use crate::problem::{Cause, Override, Problem, hint};

pub fn unconfirmed(name: &str, why: &str) -> Problem {
    Cause::Fence.problem(
        format!("{name} cannot be confirmed off: {why}"),
        hint!("power it off at the provider, then pass {}", Override::Fenced.of(name)),
    )
}

/// Before anything changes, checks that `power_off` will have a way to confirm that the node is
/// off.
pub fn assess(context: &Context, name: &str, assessment: &mut Assessment) {
    let can_fence =
        context.config.power.is_some() || context.overrides().names(Override::Fenced, name);
    let problem = (!can_fence).then(|| unconfirmed(name, "no `[power]` commands are configured"));
    assessment.judge("fence", problem);
}

/// Neither the power command nor the operator is believed while the host answers.
pub fn power_off(context: &Context, name: &str) -> Phase<Proof> {
    let power_off = Action::PowerOff { node: name.to_owned() };
    let answers = context.snapshot.answers(name);
    let is_attested = context.overrides().names(Override::Fenced, name);
    let has_tried = context.config.power.is_none() || context.evidence.has_tried(&power_off);
    Err(match context.power(name)?? {
        PowerState::Off | PowerState::Absent if !answers => return Ok(Proof::Checked),
        PowerState::Unknown if is_attested && !answers => return Ok(Proof::Attested),
        _ if !has_tried => power_off.into(),
        PowerState::Unknown if !is_attested => {
            unconfirmed(name, "its power state is unknown").into()
        }
        _ => WaitKind::Power.wait(format!("{name} to power off"), "power it off at the provider"),
    })
}
