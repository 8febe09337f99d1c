//! What a host can be asked to try or to read, and what comes of it. None changes anything.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

use super::Overlay;
use crate::problem::Problem;

/// A network namespace on a host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Namespace {
    Host,
    /// The balancer of an overlay, by the name of its file among Docker's namespaces.
    Balancer(String),
    /// A container's, by the ID of its process.
    Container(u32),
}

impl Namespace {
    pub(super) fn balancer_name(overlay: &Overlay) -> String {
        if overlay.is_ingress { "ingress_sbox".into() } else { format!("lb_{:.9}", overlay.id) }
    }

    pub(super) fn balancer(overlay: &Overlay) -> Self {
        Self::Balancer(Self::balancer_name(overlay))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Probe {
    /// Opens a TCP connection, and sends nothing.
    Connect(SocketAddr),
    /// The same for one of this host's ingress ports, on which dockerd itself listens too.
    Ingress(SocketAddr),
    /// The same for a closed port of a virtual IP, which this balancer must pass on.
    VirtualIp { address: IpAddr, balancer: String },
    /// Sends one packet of this size, which may not be fragmented.
    FullSize { to: IpAddr, mtu: u32 },
    /// Asks Docker's DNS server.
    Resolve(String),
    /// Reads where the namespace's balancer sends connections.
    Backends,
    /// Reads which interface has this address.
    Link(IpAddr),
    /// Reads from Docker's log which peers have just answered gossip over TCP, but not over UDP.
    GossipComplaints,
    /// Reads whether the container with this folder was stopped on purpose. No API tells.
    StoppedByHand(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Accepted,
    Refused,
    /// Docker has answered by itself, and passed nothing on.
    NotForwarded,
    Silent,
    /// The system's words for it, such as "No route to host".
    Failed(String),
    Addresses(BTreeSet<IpAddr>),
    Link {
        name: String,
        mtu: u32,
    },
    Names(Vec<String>),
    Flag(bool),
    /// What was to be read does not exist.
    Absent,
    NotTried(Problem),
}

impl Answer {
    /// A refusal comes from the other end too, so nothing need listen there.
    pub(super) fn has_arrived(&self) -> bool {
        matches!(self, Self::Accepted | Self::Refused)
    }

    /// Puts a failure as the end of a message.
    pub(super) fn failure(&self) -> String {
        match self {
            Self::Refused => "the connection is refused".into(),
            Self::NotForwarded => "Docker does not pass the connection on".into(),
            Self::Failed(why) => why.clone(),
            _ => "no answer".into(),
        }
    }
}

/// One probe, and where it is made.
#[derive(Clone, Debug)]
pub struct Trial {
    pub node: String,
    pub namespace: Namespace,
    pub probe: Probe,
}
