//! The steps that several jobs share, in words.

use crate::config::Config;
use crate::plan::phases::publish;
use crate::plan::record::{KeySource, Operation, Proposal};
use crate::problem::{Override, listed};

pub const LOSES_ROLLBACK: &str =
    "`docker service rollback` then no longer returns to the previous version";

pub fn changes(proposal: &Proposal) -> String {
    proposal.forecast.changes.iter().map(|change| format!("\n       {change}")).collect()
}

pub fn drain(proposal: &Proposal) -> Vec<String> {
    let first = (!proposal.forecast.moves.is_empty()).then(|| {
        format!(
            "pause {}, and start {} on another node first, by a forced update; {LOSES_ROLLBACK}",
            proposal.node,
            listed(&proposal.forecast.moves)
        )
    });
    let images =
        proposal.forecast.images.iter().filter(|_| proposal.forecast.relocation.is_none()).cloned();
    let (node, waiting) = (&proposal.node, &proposal.forecast.waiting);
    let drain = match waiting.is_empty() {
        true => format!("drain {node}"),
        false => format!(
            "drain {node}; its replica of {} stops until {node} takes tasks again, and the others \
             serve",
            listed(waiting)
        ),
    };
    images.chain(first).chain([drain]).collect()
}

pub fn seat_stand_in(proposal: &Proposal) -> Option<String> {
    proposal.forecast.stand_in.as_ref().map(|name| {
        format!("promote {name} as a stand-in; as a manager it sees all of the cluster's secrets")
    })
}

/// A job's steps for a stand-in that keeps its seat from one job to the next.
pub struct SharedSeat {
    pub taken: Option<String>,
    pub given_back: Option<String>,
}

pub fn shared_seat(Plan { operation, proposal, .. }: &Plan) -> SharedSeat {
    let stand_in = &proposal.forecast.stand_in;
    let sharing = || operation.proposals().filter(|it| it.forecast.stand_in == *stand_in);
    let is_this = |job: Option<&Proposal>| job.is_none_or(|it| it.node == proposal.node);
    let demotion = stand_in.as_ref().map(|name| format!("demote the stand-in {name}"));
    SharedSeat {
        taken: seat_stand_in(proposal).filter(|_| is_this(sharing().next())),
        given_back: demotion.filter(|_| is_this(sharing().last())),
    }
}

pub fn take_out(proposal: &Proposal) -> Vec<String> {
    let node = &proposal.node;
    let seat = seat_stand_in(proposal);
    if proposal.forecast.is_dead {
        let demote = if proposal.is_worker { "" } else { "demote and " };
        return [format!(
            "power off {node}, and {demote}remove it from the swarm; whatever is on its disk is \
             given up"
        )]
        .into_iter()
        .chain(seat)
        .collect();
    }
    let leave = match proposal.is_worker {
        true => format!("take {node} out of the swarm"),
        false => format!("demote {node}, and take it out of the swarm"),
    };
    drain(proposal).into_iter().chain(seat).chain([leave]).collect()
}

/// What a job's plan is written from.
pub struct Plan<'a> {
    pub config: &'a Config,
    pub operation: &'a Operation,
    pub proposal: &'a Proposal,
}

impl Plan<'_> {
    pub fn push(&self) -> Option<String> {
        let Self { config, operation, proposal } = *self;
        let until_here = operation
            .proposals()
            .take_while(|earlier| earlier.node != proposal.node)
            .chain([proposal])
            .map(|job| &job.request);
        publish::is_due(config, proposal)
            .then(|| publish::describe(config, &publish::published(config, until_here)))
    }

    pub fn apply(&self) -> Option<String> {
        let Self { config, proposal, .. } = *self;
        let with = if config.has_terraform_server(&proposal.node) {
            "apply with Terraform"
        } else {
            "run the commands of `[provisioner]`"
        };
        (!proposal.forecast.changes.is_empty()).then(|| format!("{with}:{}", changes(proposal)))
    }

    /// From the apply to a host that is ready to join.
    pub fn new_server(&self) -> Vec<String> {
        let Self { config, proposal, .. } = *self;
        let node = &proposal.node;
        let pin = proposal.forecast.key_source.map(|source| match source {
            KeySource::Command => format!(
                "pin the keys of the new {node} in your known_hosts, as `new_server.host_keys` \
                 prints them"
            ),
            KeySource::Authority => {
                format!("wait for the new {node} to present a certificate of your host CA")
            }
            KeySource::Operator => format!(
                "PAUSE until you give the fingerprint of the new {node}, read off its console; \
                 then pin its keys in your known_hosts"
            ),
        });
        let set_up = match config.new_server.prepare {
            _ if !proposal.uses_provisioner(config) => None,
            Some(_) => Some(format!("set {node} up with `new_server.prepare`")),
            None => pin.as_ref().map(|_| {
                format!(
                    "wait for Docker on {node}, which its image or its own set-up must bring, \
                     since `new_server.prepare` is not configured"
                )
            }),
        };
        [self.apply(), pin, self.push(), set_up].into_iter().flatten().collect()
    }

    pub fn afterwards(&self) -> Option<String> {
        let afterwards = &self.proposal.forecast.dependents.afterwards;
        (!afterwards.is_empty()).then(|| {
            format!(
                "with every manager healthy, apply these one at a time, which runs their \
                 provisioners: {}",
                listed(afterwards)
            )
        })
    }

    pub fn verify_workflow(&self) -> Option<&String> {
        let runs = self.push().is_some() && !self.operation.overrides.has(Override::SkipVerifyRun);
        self.config.verify_workflow().filter(|_| runs).map(|(_, workflow)| workflow)
    }

    pub fn leave_balancer(&self) -> Option<String> {
        let (node, forecast) = (&self.proposal.node, &self.proposal.forecast);
        let wait = self.config.balancer.as_ref().filter(|_| forecast.balancer.leaves)?.wait;
        let then = match wait.is_zero() || forecast.is_dead || self.proposal.stale.is_some() {
            true => String::new(),
            false => format!(", and wait {wait:#}"),
        };
        Some(format!("take {node} out of the balancer with `balancer.leave`{then}"))
    }

    pub fn join_balancer(&self) -> Option<String> {
        let node = &self.proposal.node;
        self.proposal.forecast.balancer.joins.then(|| {
            format!("put {node} into the balancer with `balancer.join`, once its ports answer")
        })
    }

    pub fn promotion(&self) -> &'static str {
        if self.proposal.is_worker { "" } else { ", promote it" }
    }
}
