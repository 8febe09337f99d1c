//! The networks of services.

use std::collections::BTreeMap;

use super::Hosts;
use crate::cluster::Service;
use crate::cluster::hazards::addresses;
use crate::cluster::needs::Network;

pub(super) struct Networks<'a> {
    by_id: BTreeMap<&'a String, &'a Network>,
}

impl<'a> Networks<'a> {
    pub fn of(hosts: &Hosts<'a>) -> Self {
        Self { by_id: addresses::networks(&hosts.answering().collect::<Vec<_>>()) }
    }

    pub fn used_by(&self, service: &Service) -> Vec<&'a Network> {
        service.needs.networks.iter().filter_map(|id| self.by_id.get(id).copied()).collect()
    }
}
