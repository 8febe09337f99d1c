//! Choosing the least repair that brings a node back: one that keeps its ID, or else a new join.

use std::net::{IpAddr, SocketAddr};

use super::{Survey, survey};
use crate::cluster::diagnosis::{Ailment, Diagnosis, Examination};
use crate::cluster::{Role, SwarmState};
use crate::plan::guards::diagnosis;
use crate::plan::jobs::reseat;
use crate::plan::protocol::{Chore, Context, Inquiry, MendOutlook, Phase, Step};
use crate::plan::record::{Cure, Job, Mend};
use crate::problem::{Cause, Hint, Override, Problem, hint, listed, swarmctl};

pub enum Treatment {
    None,
    InPlace(Vec<(String, Cure)>, Survey),
    /// It needs the swarm's own help, under the lock.
    Job(Job),
}

/// What the operator asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patient {
    pub node: String,
    /// Its new address, where that cannot be found out.
    pub address: Option<IpAddr>,
}

pub fn treatment(context: Context, patient: &Patient) -> Phase<Treatment> {
    let name = &patient.node;
    let has_leader = context.snapshot.listed_nodes().is_some();
    if !context.snapshot.answers(name) {
        return by_job(&context, name, None);
    }
    refuse_beside_recovery(&context, name)?;
    if let Some(twin) = diagnosis::examine(&context, |it| it.twin_of(name).cloned())? {
        return shed_identity(&context, name, &twin);
    }
    let found = diagnosis::of(&context, name)?;
    let only = |cure| in_place(&context, vec![(name.clone(), cure)]);
    let Some(found) = found else {
        let is_outside =
            context.snapshot.engine(name).is_ok_and(|it| it.state == SwarmState::Inactive);
        return match patient.address {
            _ if is_outside => by_job(&context, name, None),
            _ if reseat::is_due(&context, name)? => Ok(Treatment::Job(Job::Reseat)),
            Some(_) => mend_all(&context, patient, None),
            None if diagnosis::examine(&context, |it| it.has_full_disk(name))? => only(Cure::Prune),
            None if has_leader => Ok(Treatment::None),
            None => Err(needs_leader(&context, name, None)?),
        };
    };
    match found.cause {
        Ailment::FullDisk => only(Cure::FreeSpace),
        Ailment::TaskCache => only(Cure::DropTaskCache),
        Ailment::Stopped => only(Cure::Restart),
        Ailment::ChangedAddress if reseat::is_due(&context, name)? => {
            Ok(Treatment::Job(Job::Reseat))
        }
        Ailment::ExpiredCertificate | Ailment::ChangedAddress | Ailment::DamagedState => {
            mend_all(&context, patient, Some(&found))
        }
        Ailment::Unknown | Ailment::ClosedPort if patient.address.is_some() => {
            mend_all(&context, patient, Some(&found))
        }
        Ailment::Left => by_job(&context, name, Some(&found)),
        _ => Err(found.problem().into()),
    }
}

/// A manager that a recovery has given up must not get a valid certificate or address again.
fn refuse_beside_recovery(context: &Context, name: &str) -> Phase {
    let records = context.recovery_records()??;
    let is_under_way = context.view().is_err() && records.is_under_way();
    if !is_under_way && !records.is_fenced(name) {
        return Ok(());
    }
    let what = if is_under_way { "is under way".into() } else { format!("has fenced {name}") };
    let hint = hint!("go on with that, or close it: {}", swarmctl!("dr"));
    Err(Cause::Recovery.refuse(format!("a disaster recovery {what}"), hint))
}

fn shed_identity(context: &Context, name: &String, twin: &str) -> Phase<Treatment> {
    let is_original =
        diagnosis::examine(context, |it| it.signs_of_clone(name) < it.signs_of_clone(twin))?;
    if is_original {
        let hint = hint!("give the clone an ID of its own: {}", swarmctl!("rejoin", twin));
        return Err(Cause::Membership.refuse(format!("{twin} is the clone, and not {name}"), hint));
    }
    in_place(context, vec![(name.clone(), Cure::ShedIdentity)])
}

fn by_job(context: &Context, name: &str, found: Option<&Diagnosis>) -> Phase<Treatment> {
    match context.snapshot.listed_nodes() {
        Some(_) => Ok(Treatment::Job(Job::Rejoin)),
        None => Err(needs_leader(context, name, found.map(|it| &*it.message))?),
    }
}

fn is_sole_manager(context: &Context, name: &str) -> Phase<bool> {
    let known = survey::last_known_managers(context, context.peer_report()??);
    let facts = context.host_facts([name.to_owned()].into())??;
    let knows_no_other =
        facts.get(name).into_iter().flatten().all(|it| it.member.managers.len() < 2);
    Ok(knows_no_other && known.iter().eq([name]))
}

/// The refusal for a node that only a working swarm could take back.
fn needs_leader(context: &Context, name: &str, why: Option<&str>) -> Phase<Step> {
    let is_curable = |it: &Diagnosis| {
        it.node != name && !matches!(it.cause, Ailment::DamagedState | Ailment::Left)
    };
    let others = diagnosis::of_all(context)?.into_iter().filter(is_curable);
    let mut managers = others.filter(|it| context.config.is_manager(&it.node));
    let hint = match managers.next() {
        _ if is_sole_manager(context, name)? => hint!(
            "no other manager has the swarm's state, so restore a backup: {}",
            swarmctl!("dr --from-backup FILE --identity KEY")
        ),
        Some(other) => hint!("see to {} first: {}", other.node, other.hint),
        None => hint!(
            "bring the other managers back: {}; if that fails, recover from one of them: {}",
            swarmctl!("failover"),
            swarmctl!("dr")
        ),
    };
    let why = why.map(|why| format!("\n{why}")).unwrap_or_default();
    let message = format!("{name} cannot be brought back while the swarm has no leader{why}");
    Ok(Cause::QuorumLost.refuse(message, hint))
}

fn mend_of(examination: Examination, name: &str, told: Option<(&str, IpAddr)>) -> Option<Mend> {
    let (snapshot, facts) = (examination.snapshot, examination.facts);
    let moves = examination.moves_of(name, told).into_iter().map(|(old, new)| Some((old, new?)));
    let has_expired =
        facts.get(name)?.as_ref().is_ok_and(|it| it.has_expired_certificate(snapshot.now));
    let is_manager = |name: &&String| facts[*name].as_ref().is_ok_and(|it| it.member.is_manager);
    // A manager that follows a leader has the newest log.
    let mut signers: Vec<_> = facts.keys().filter(is_manager).filter(|_| has_expired).collect();
    let is_led = |name: &str| snapshot.engine(name).is_ok_and(|it| it.leader().is_some());
    signers.retain(|it| is_led(it) || snapshot.listed_nodes().is_none());
    Some(Mend {
        signers: signers.into_iter().cloned().collect(),
        moves: moves.collect::<Option<_>>()?,
        managers: examination.manager_addresses(told),
        may_cut_log: false,
    })
}

/// Certificates expire together and addresses change together, and the managers elect a leader only
/// once most of them are mended. So every node with such a fault is part of the plan.
fn mend_all(context: &Context, patient: &Patient, found: Option<&Diagnosis>) -> Phase<Treatment> {
    let (name, told) = (&patient.node, patient.address.map(|it| (&*patient.node, it)));
    let has_leader = context.snapshot.listed_nodes().is_some();
    let Some(mut mend) = diagnosis::examine(context, |it| mend_of(it, name, told))? else {
        let hint = found.map(|it| it.hint.clone()).unwrap_or_default();
        return Err(Cause::Usage.refuse(format!("the new address of {name} is not clear"), hint));
    };
    mend.may_cut_log = !has_leader && is_sole_manager(context, name)?;
    let outlook = match context.mend_outlook(name, &mend)? {
        Ok(outlook) => outlook,
        Err(problem) if problem.cause != Cause::State => return Err(problem.into()),
        // A new join makes a certificate and a state of its own, once Docker has let go of the old.
        Err(_) if has_leader && context.snapshot.load_error(name).is_none() => {
            return in_place(context, vec![(name.clone(), Cure::Restart)]);
        }
        Err(_) if has_leader => return Ok(Treatment::Job(Job::Rejoin)),
        Err(problem) => return Err(needs_leader(context, name, Some(&problem.message))?),
    };
    if outlook.changes.is_empty() && found.is_some_and(|it| it.cause == Ailment::DamagedState) {
        return by_job(context, name, found);
    }
    let mut cures = vec![(name.clone(), Cure::Mend(mend))];
    let records = context.recovery_records()??;
    for (other, mend) in diagnosis::examine(context, |it| fellow_sufferers(it, name, told))? {
        if !records.is_fenced(&other) && context.mend_outlook(&other, &mend)?.is_ok() {
            cures.push((other, Cure::Mend(mend)));
        }
    }
    cures.sort_by_key(|(name, _)| {
        context.config.nodes.get(name).map(|it| it.role) != Some(Role::Manager)
    });
    in_place(context, cures)
}

fn fellow_sufferers(
    examination: Examination,
    name: &str,
    told: Option<(&str, IpAddr)>,
) -> Vec<(String, Mend)> {
    let snapshot = examination.snapshot;
    let nodes = snapshot.listed_nodes().unwrap_or_default();
    let is_seated = |name: &str| nodes.iter().any(|it| it.hostname == name && it.seat.is_some());
    let now = examination.manager_addresses(told);
    let needs_mend = |other: &&String| match examination.of(other).map(|it| it.cause) {
        Some(Ailment::ExpiredCertificate) => true,
        // Beside a leader, a manager's address changes only by a demotion.
        Some(Ailment::ChangedAddress) => !is_seated(other),
        // Only the operator's word has shown that the managers have moved.
        None | Some(Ailment::Unknown) if told.is_some() && !is_seated(other) => {
            let known = examination.facts[*other].iter().flat_map(|it| &it.member.managers);
            let is_stale =
                |(id, at): (_, &SocketAddr)| now.get(id).is_some_and(|it| *it != at.ip());
            let are_stale: Vec<_> = known.map(is_stale).collect();
            are_stale.contains(&true) && (nodes.is_empty() || !are_stale.contains(&false))
        }
        _ => false,
    };
    let others = examination.facts.keys().filter(|other| *other != name).filter(needs_mend);
    others.filter_map(|it| Some((it.clone(), mend_of(examination, it, told)?))).collect()
}

fn in_place(context: &Context, cures: Vec<(String, Cure)>) -> Phase<Treatment> {
    let mut survey = Survey::of(context)?;
    for (name, cure) in &cures {
        let restart = format!("restart Docker there; {}", survey.stopping(name));
        let step = match cure {
            Cure::Restart => format!("restart Docker on {name}; {}", survey.stopping(name)),
            Cure::DropTaskCache => format!("delete the cache of tasks on {name}, and {restart}"),
            Cure::ShedIdentity => format!(
                "on {name}, rename Docker's folder swarm to swarm.set-aside, and {restart}; a plan \
                 to join it follows"
            ),
            Cure::Prune | Cure::FreeSpace => {
                survey.notes.extend(context.disk_use(name)??.describe(name));
                let more =
                    format!("; then delete its temporary files and cache of tasks, and {restart}");
                format!(
                    "on {name}, delete only what Docker can make again: its build cache, and unused \
                     images that their registry still has{}",
                    if *cure == Cure::Prune { "" } else { &more }
                )
            }
            Cure::Mend(mend) => {
                let outlook = context.mend_outlook(name, mend)??;
                survey.assessment.judge("swarm-state", unless_given_up(context, name, outlook));
                survey
                    .notes
                    .extend(outlook.losses.iter().map(|it| format!("lost with the cut: {it}")));
                let changes = outlook.changes.iter().map(|it| format!("{it}, "));
                format!(
                    "keep a copy of the swarm state of {name}, {}and {restart}",
                    String::from_iter(changes)
                )
            }
        };
        survey.steps.push(step);
        survey.assessment.judge(
            "hosts",
            context
                .check(Inquiry::Tools { node: name.clone(), chores: [Chore::CopyState].into() })?,
        );
    }
    Ok(Treatment::InPlace(cures, survey))
}

fn unless_given_up(context: &Context, name: &str, outlook: &MendOutlook) -> Option<Problem> {
    (!outlook.losses.is_empty() && !context.overrides().has(Override::CutLog)).then(|| {
        let hint: Hint = hint!(
            "to go on without those, and then deploy them again, pass {}; or restore a newer \
             backup: {}",
            Override::CutLog,
            swarmctl!("dr --from-backup FILE --identity KEY")
        );
        let message = format!(
            "the Raft log of {name} is damaged, and cutting it there loses: {}",
            listed(&outlook.losses)
        );
        Cause::State.problem(message, hint)
    })
}
