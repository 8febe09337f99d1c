//! The nodes that a Raft log lists, and pausing them in it.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;
use prost::encoding::{self, DecodeContext, WireType};
use swarmctl_core::cluster::{self, Availability, NodeId, NodeState, Role};

use super::wire::{Outcome, decode, messages};

const MANAGER: i32 = 1;
const READY: i32 = 2;
const ACTIVE: i32 = 0;
const PAUSE: i32 = 1;

// These are only read, so they have only the fields that matter.
messages! {
    Node {
        id: String = [string, tag = "1"],
        spec: Spec = [message, required, tag = "3"],
        description: Description = [message, required, tag = "4"],
        status: Status = [message, required, tag = "5"],
        role: i32 = [int32, tag = "9"],
    }
    Spec {
        annotations: Annotations = [message, required, tag = "1"],
        availability: i32 = [int32, tag = "4"],
    }
    Annotations {
        labels: BTreeMap<String, String> = [btree_map = "string, string", tag = "2"],
    }
    Description {
        name: String = [string, tag = "1"],
    }
    Status {
        state: i32 = [int32, tag = "1"],
        address: String = [string, tag = "3"],
    }
    Amendment {
        spec: AmendedSpec = [message, required, tag = "3"],
    }
    AmendedSpec {
        availability: i32 = [int32, tag = "4"],
    }
}

impl From<Node> for cluster::Node {
    fn from(node: Node) -> Self {
        Self {
            id: NodeId(node.id),
            hostname: node.description.name,
            address: node.status.address,
            role: if node.role == MANAGER { Role::Manager } else { Role::Worker },
            state: if node.status.state == READY { NodeState::Ready } else { NodeState::Down },
            availability: match node.spec.availability {
                ACTIVE => Availability::Active,
                PAUSE => Availability::Pause,
                _ => Availability::Drain,
            },
            labels: node.spec.annotations.labels.into_iter().collect(),
            ..Self::default()
        }
    }
}

/// Pauses the Active nodes that lie at this path of field numbers, and keeps every other byte.
/// Returns whether there was one.
pub fn pause_within(message: &mut Vec<u8>, path: &[u32], ids: &BTreeSet<NodeId>) -> Outcome<bool> {
    let Some((wanted, deeper)) = path.split_first() else {
        let node: Node = decode(message)?;
        let is_due = node.spec.availability == ACTIVE && ids.contains(&NodeId(node.id));
        if is_due {
            // A reader merges a message that comes twice.
            message.extend(Amendment { spec: AmendedSpec { availability: PAUSE } }.encode_to_vec());
        }
        return Ok(is_due);
    };
    let malformed = |_| "a record is malformed";
    let (mut rest, mut rewritten, mut has_changed) = (&message[..], Vec::new(), false);
    while !rest.is_empty() {
        let (start, context) = (rest, DecodeContext::default());
        let (tag, kind) = encoding::decode_key(&mut rest).map_err(malformed)?;
        if tag == *wanted && kind == WireType::LengthDelimited {
            let mut inner = Vec::new();
            encoding::bytes::merge(kind, &mut inner, &mut rest, context).map_err(malformed)?;
            has_changed |= pause_within(&mut inner, deeper, ids)?;
            encoding::bytes::encode(tag, &inner, &mut rewritten);
        } else {
            encoding::skip_field(kind, tag, &mut rest, context).map_err(malformed)?;
            rewritten.extend(&start[..start.len() - rest.len()]);
        }
    }
    *message = rewritten;
    Ok(has_changed)
}
