//! Two hosts that are one node to Swarm, since one was made from the other's disk.

use super::{Ailment, Diagnosis, Examination};
use crate::cluster::SwarmState;
use crate::problem::{hint, swarmctl};

impl<'a> Examination<'a> {
    /// Another host that has the node's ID. One server that goes by two names is no clone.
    pub fn twin_of(&self, name: &str) -> Option<&'a String> {
        let id = |name: &str| {
            let has_left =
                self.snapshot.engine(name).is_ok_and(|it| it.state == SwarmState::Inactive);
            self.id_of(name).filter(|_| !has_left)
        };
        let interfaces = |name: &str| self.facts_of(name).map(|it| &it.member.networks.interfaces);
        let own = id(name)?;
        (self.snapshot.hosts.keys())
            .find(|it| *it != name && id(it) == Some(own) && interfaces(it) != interfaces(name))
    }

    /// A clone has its original's address in its settings, and may have left a record of its own.
    pub fn signs_of_clone(&self, name: &str) -> (bool, bool) {
        let mut records = self.snapshot.listed_nodes().unwrap_or_default().iter();
        let has_former_record =
            records.any(|node| node.hostname == name && Some(&node.id) != self.id_of(name));
        (!self.moves_of(name, None).is_empty(), has_former_record)
    }

    pub(super) fn as_clone(&self, name: &str) -> Option<Diagnosis> {
        let (twin, id) = (self.twin_of(name)?, self.id_of(name)?);
        let (own, twins) = (self.signs_of_clone(name), self.signs_of_clone(twin));
        if (own, name) < (twins, twin.as_str()) {
            return None;
        }
        let rejoin = swarmctl!("rejoin", name);
        let hint = match own == twins {
            true => hint!("give the clone an ID of its own; if that is {name}: {}", rejoin),
            false => hint!("give {name} an ID of its own: {}", rejoin),
        };
        let message = format!(
            "{name} and {twin} both have the node ID {id}, so one is a clone of the other's disk"
        );
        Some(Diagnosis::new(name, Ailment::Clone, message, hint))
    }
}
