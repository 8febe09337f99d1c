//! Something observed that must not be forgotten.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::NodeRef;
use crate::cluster::addresses::JoinAddresses;
use crate::cluster::{HostKey, NodeId};
use crate::plan::record::{
    Admission, ColdCopy, Comparison, Deferral, Departure, Disposal, Evacuation, FormerVersion,
    Handover, Item, JobRecord, Lost, NodeRecord, Operation, Overlap, OverlayCheck, PlanCheck,
    Proof, Proposal, Provisioning, Publication, Recovery, Rekeying, Run, RunResult, Scheduling,
    Servicing, Substitution, Verification,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    Begun(Box<JobRecord>),
    Fenced(Proof),
    BackOn,
    Drained {
        not_awaited: Vec<String>,
    },
    Homes(BTreeMap<String, BTreeSet<String>>),
    /// The service is about to be updated, which overwrites this version.
    Overwriting(String, Option<FormerVersion>),
    /// The held services run with their data again.
    Released,
    /// An abort has tried to bring these services back, which are named by ID.
    Steered(Vec<String>),
    AwaitingServices,
    ServicesDown(BTreeSet<String>),
    JoinedOtherNetworks {
        node: NodeRef,
        wanted: JoinAddresses,
    },
    OtherEngine(String),
    HasImages(String),
    OverlayChecked(OverlayCheck),
    /// Someone has let the drained node take work again.
    Reactivated,
    /// A service of the relocation has other replicas or constraints now.
    Redeployed(String, Scheduling),
    HandedOver(BTreeMap<String, Comparison>),
    /// Their services started on the new copies before those were compared with the source.
    InUseAtDestination(BTreeMap<String, Comparison>),
    CopyOutdated(String),
    Relocated(String),
    Salvaged {
        lost: BTreeSet<String>,
    },
    Stranded(BTreeMap<String, String>),
    StandInGivenUp(String),
    AlreadyApplied,
    OldServerGone,
    /// With its ID.
    ServerMade(String),
    /// It has joined, and Terraform wants to make it again.
    NewServerFailed {
        server_id: Option<String>,
        node: NodeRef,
    },
    /// The new server holds a key that someone has vouched for.
    KeyProven {
        key: HostKey,
        address: Option<String>,
    },
    NewKey {
        fingerprint: String,
        keys: Vec<HostKey>,
        address: Option<String>,
    },
    Booted(String),
    BootId(String),
    RunSucceeded(String),
    RunFailed(String),
    RebootDue {
        node: String,
        is_due: bool,
    },
    Rebooted(String),
    Deferred(Deferral),
    OldKeys {
        node: NodeRef,
        keys: Vec<HostKey>,
    },
    KeysStaged {
        node: String,
        keys: Vec<HostKey>,
    },
    OverlapBegan,
    KeysSwitched(String),
    KeysLost(String),
    OverlapEnded,
    Followed(String),
    PlanChecked(PlanCheck),
    Joined {
        id: NodeId,
        as_manager: bool,
    },
    Admitted,
    VerifiedBy(Run),
    ChecksPassed,
    Audited(Vec<Overlap>),
    Finished,
    Aborted,
    Queued(Vec<Proposal>),
    LostIsOff(String, Proof),
    /// A lost manager answers again, and its disk may hold data.
    ServerKept(String),
    Remembered(String, NodeRecord),
    Ticked(Item, Proof, String),
    CopyChosen(ColdCopy),
    CopyFailed(String),
    CopyEnded,
    Swept,
    Abandoned,
}

impl Fact {
    pub fn record(self, operation: &mut Operation, now: Timestamp) {
        match self {
            Self::Begun(work) => {
                operation.queue.retain(|queued| queued.node != *work.node());
                operation.current = Some(*work);
            }
            Self::Queued(proposals) => operation.queue.extend(proposals),
            Self::Finished => end_job(operation, false, now),
            Self::Aborted => end_job(operation, true, now),

            Self::Homes(homes) => operation.homes = Some(homes),
            Self::Overwriting(service, version) => {
                operation.updated_services.insert(service, version);
            }
            Self::Released => in_job(operation, |work| work.detours.held.clear()),
            Self::Steered(services) => in_job(operation, |work| {
                for id in services {
                    work.revivals.entry(id).or_default().is_applied = true;
                }
            }),
            Self::AwaitingServices => {
                in_job(operation, |work| work.services_awaited_since = Some(now))
            }
            Self::ServicesDown(services) => in_job(operation, |work| work.services_down = services),
            Self::Drained { .. } => operation.update(|it: &mut Evacuation| it.is_drained = true),
            Self::Reactivated => operation.update(|it: &mut Evacuation| it.is_drained = false),
            Self::Fenced(proof) => operation.update(|it: &mut Departure| it.fence = Some(proof)),
            Self::BackOn => in_job(operation, |work| {
                work.update(|it: &mut Departure| it.fence = None);
                work.update_if_any(|it: &mut Handover| it.lost_data = None);
            }),
            Self::StandInGivenUp(_) => {
                operation.update(|it: &mut Substitution| it.is_stand_in_given_up = true)
            }
            Self::AlreadyApplied | Self::ServerMade(_) => {
                operation.update(|it: &mut Provisioning| it.is_applied = true)
            }
            Self::OldServerGone => {
                operation.update(|it: &mut Provisioning| it.new_server.is_old_one_gone = true)
            }
            Self::NewServerFailed { server_id, node } => {
                in_job(operation, |work| work.start_over(server_id, Some(node.id)))
            }
            Self::KeyProven { key, address } => operation.update(|it: &mut Provisioning| {
                (it.new_server.host_keys, it.new_server.address) = (vec![key.openssh], address);
            }),
            Self::NewKey { fingerprint, keys, address } => {
                operation.update(|it: &mut Provisioning| {
                    it.new_server.host_keys = keys.into_iter().map(|key| key.openssh).collect();
                    (it.new_fingerprint, it.new_server.address) = (Some(fingerprint), address);
                })
            }
            Self::BootId(id) => operation.update(|it: &mut Servicing| it.boot_id = Some(id)),
            Self::RunSucceeded(_) => operation.update(|it: &mut Servicing| {
                (it.run, it.ended_at) = (Some(RunResult::Succeeded), Some(now))
            }),
            Self::RunFailed(_) => operation.update(|it: &mut Servicing| it.has_run_failed = true),
            Self::RebootDue { is_due, .. } => {
                operation.update(|it: &mut Servicing| it.is_reboot_due = Some(is_due))
            }
            Self::Rebooted(_) => operation
                .update(|it: &mut Servicing| (it.has_rebooted, it.ended_at) = (true, Some(now))),
            Self::Deferred(deferral) => {
                (operation.deferred, operation.queue) = (Some(deferral), Vec::new())
            }
            Self::OldKeys { node, keys } => operation.update(|it: &mut Rekeying| {
                let host = it.hosts.entry(node.name).or_default();
                (host.node_id, host.old) =
                    (node.id, keys.into_iter().map(|key| key.openssh).collect());
            }),
            Self::KeysStaged { node, keys } => operation.update(|it: &mut Rekeying| {
                it.hosts.entry(node).or_default().new =
                    keys.into_iter().map(|key| key.openssh).collect()
            }),
            Self::KeysLost(node) => {
                operation.update(|it: &mut Rekeying| {
                    it.hosts.entry(node).or_default().new.clear();
                    (it.overlap_began_at, it.is_committed) = (None, false);
                });
                operation.update(Publication::mark_outdated);
            }
            Self::OverlapBegan => {
                operation.update(|it: &mut Rekeying| it.overlap_began_at = Some(now))
            }
            Self::KeysSwitched(node) => operation
                .update(|it: &mut Rekeying| it.hosts.entry(node).or_default().is_switched = true),
            Self::OverlapEnded => {
                operation.update(|it: &mut Rekeying| it.has_overlap_ended = true);
                operation.update(Publication::mark_outdated);
            }
            Self::Booted(_) => {
                operation.update(|it: &mut Provisioning| it.new_server.has_booted = true)
            }
            Self::Followed(address) => {
                operation.update(|it: &mut Provisioning| it.followed.extend([address]))
            }
            Self::PlanChecked(check) => {
                operation.update(|it: &mut Provisioning| it.plain_plan = Some(check))
            }
            Self::Joined { id, as_manager } => operation.update(|it: &mut Admission| {
                (it.new_node_id, it.has_joined_as_manager) = (Some(id), as_manager)
            }),
            Self::JoinedOtherNetworks { node, .. } => {
                operation.update(|it: &mut Admission| it.misjoined_as = Some(node.id))
            }
            Self::OtherEngine(text) => {
                operation.update(|it: &mut Admission| it.other_engine = Some(text))
            }
            Self::HasImages(_) => operation.update(|it: &mut Admission| it.has_images = true),
            Self::OverlayChecked(check) => {
                operation.update(|it: &mut Admission| it.overlay = Some(check))
            }
            // Its tasks put it on further overlay networks, so those are checked again.
            Self::Admitted => operation.update(|it: &mut Admission| {
                (it.is_admitted, it.admitted_at, it.overlay) = (true, Some(now), None);
            }),
            Self::VerifiedBy(run) => {
                operation.update(|it: &mut Verification| it.verified_by = Some(run))
            }
            Self::ChecksPassed => {
                operation.update(|it: &mut Verification| it.has_passed_checks = true)
            }
            Self::Audited(runs) => {
                operation.update(|it: &mut Verification| it.overlapping_deploys = Some(runs))
            }

            Self::Redeployed(service, scheduling) => in_job(operation, |work| {
                if let Some(relocation) = &mut work.approved.relocation {
                    relocation.services.insert(service, scheduling);
                }
            }),
            Self::HandedOver(items) | Self::InUseAtDestination(items) => {
                operation.update(|it: &mut Handover| it.handed_over.extend(items))
            }
            Self::CopyOutdated(name) => operation.update(|it: &mut Handover| {
                it.handed_over.remove(&name);
                it.moved_data.remove(&name);
            }),
            Self::Salvaged { lost } => {
                operation.update(|it: &mut Handover| it.lost_data = Some(lost))
            }
            Self::Relocated(_) => operation.update(|it: &mut Handover| it.is_relocated = true),
            Self::Stranded(services) => {
                operation.update(|it: &mut Disposal| it.stranded = services)
            }

            Self::CopyChosen(copy) => operation.copy = Some(copy),
            Self::CopyFailed(why) => {
                operation.copy.iter_mut().for_each(|copy| copy.failure = Some(why.clone()))
            }
            Self::CopyEnded => operation.copies.extend(operation.copy.take()),
            Self::Swept => operation.has_swept = true,

            Self::LostIsOff(name, proof) => {
                in_recovery(operation, |it| it.lost.entry(name).or_default().fence = Some(proof))
            }
            Self::ServerKept(name) => in_recovery(operation, |it| {
                it.lost.insert(
                    name,
                    Lost { keeps_server: true, back_at: Some(now), ..Lost::default() },
                );
            }),
            Self::Remembered(name, record) => {
                in_recovery(operation, |it| it.records.extend([(name, record)]))
            }
            Self::Ticked(item, proof, note) => {
                in_recovery(operation, |it| it.tick(item, proof, &note, now))
            }
            Self::Abandoned => in_recovery(operation, |it| it.is_abandoned = true),
        }
    }
}

fn in_job(operation: &mut Operation, change: impl FnOnce(&mut JobRecord)) {
    if let Some(work) = &mut operation.current {
        change(work);
    }
}

fn in_recovery(operation: &mut Operation, change: impl FnOnce(&mut Recovery)) {
    if let Some(recovery) = &mut operation.recovery {
        change(recovery);
    }
}

fn end_job(operation: &mut Operation, is_undone: bool, now: Timestamp) {
    if let Some(mut work) = operation.current.take() {
        work.note_exposure(false, now);
        (work.is_undone, work.finished_at) = (is_undone, Some(now));
        operation.done.push(work);
    }
}
