//! Placement constraints, read as the Swarm scheduler reads them.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;

use super::{Labels, Mode, Node, NodeId};

#[derive(Debug)]
pub struct Constraint<'a> {
    key: &'a str,
    is_equal: bool,
    value: &'a str,
}

impl<'a> Constraint<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (is_equal, (key, value)) = match text.split_once("==") {
            Some(sides) => (true, sides),
            None => (false, text.split_once("!=")?),
        };
        Some(Self { key: key.trim(), is_equal, value: value.trim() })
    }

    pub fn keeping_on(hostname: &str) -> String {
        format!("node.hostname=={hostname}")
    }

    pub fn keeping_off_host(hostname: &str) -> String {
        format!("node.hostname!={hostname}")
    }

    /// What keeps a service on the `hosts` that have its data. Constraints cannot say "one of
    /// these", so for several tasks the `others` are ruled out by name.
    pub fn keeping_among<'h>(
        hosts: &BTreeSet<String>,
        mode: Mode,
        others: impl Iterator<Item = &'h String>,
    ) -> BTreeSet<String> {
        match (hosts.first(), hosts.len(), mode) {
            (Some(home), 1, Mode::Replicated(0 | 1)) => [Self::keeping_on(home)].into(),
            _ => others.map(|name| Self::keeping_off_host(name)).collect(),
        }
    }

    /// The constraint with which release 0.1 moved a service off a node.
    pub fn keeping_off(id: &NodeId) -> String {
        format!("node.id!={id}")
    }

    pub fn pins_to(&self, id: &NodeId) -> bool {
        self.is_equal
            && self.key.eq_ignore_ascii_case("node.id")
            && self.value.eq_ignore_ascii_case(&id.0)
    }

    pub fn pins_to_name(&self, hostname: &str) -> bool {
        self.is_equal
            && self.key.eq_ignore_ascii_case("node.hostname")
            && self.value.eq_ignore_ascii_case(hostname)
    }

    /// The scheduler goes by the role that has taken effect, which callers may want to suppose.
    pub fn is_met(&self, node: &Node, as_manager: bool) -> bool {
        let actual = match self.key.to_ascii_lowercase().as_str() {
            "node.id" => Some(node.id.0.as_str()),
            "node.hostname" => Some(node.hostname.as_str()),
            "node.role" => Some(if as_manager { "manager" } else { "worker" }),
            "node.platform.os" => Some(node.platform.os.as_str()),
            "node.platform.arch" => Some(node.platform.architecture.as_str()),
            "node.ip" => return self.is_met_by_address(&node.address),
            _ => self
                .label("node.labels.", &node.labels)
                .or(self.label("engine.labels.", &node.engine_labels)),
        };
        actual.is_some_and(|actual| {
            (actual.to_lowercase() == self.value.to_lowercase()) == self.is_equal
        })
    }

    /// The prefix is read in any case, the label's name is not, and a missing label is empty.
    fn label<'n>(&self, prefix: &str, labels: &'n Labels) -> Option<&'n str> {
        let (start, name) = self.key.split_at_checked(prefix.len())?;
        (start.eq_ignore_ascii_case(prefix) && !name.is_empty())
            .then(|| labels.get(name).map_or("", String::as_str))
    }

    fn is_met_by_address(&self, address: &str) -> bool {
        let wanted =
            self.value.parse::<IpNet>().or_else(|_| self.value.parse::<IpAddr>().map(IpNet::from));
        wanted.is_ok_and(|wanted| {
            address.parse::<IpAddr>().is_ok_and(|address| wanted.contains(&address))
                == self.is_equal
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_are_read_as_the_scheduler_reads_them() {
        let node = Node {
            hostname: "web-1".into(),
            address: "10.0.1.5".into(),
            labels: [("Zone".into(), "fsn1".into())].into(),
            ..Node::default()
        };
        for (text, expected) in [
            (" Node.Hostname == WEB-1 ", true),
            ("node.hostname==web-*", false),
            ("node.labels.Zone==FSN1", true),
            ("node.labels.zone==fsn1", false),
            ("node.labels.missing!=x", true),
            ("engine.labels.Zone==fsn1", false),
            ("node.ip==10.0.0.0/16", true),
            ("node.ip!=10.0.1.5", false),
            ("node.ip!=nonsense", false),
            ("node.role==worker", true),
            ("node.unknown!=x", false),
        ] {
            assert_eq!(Constraint::parse(text).unwrap().is_met(&node, false), expected, "{text}");
        }
    }
}
