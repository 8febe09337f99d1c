//! The host work of adding and retiring a node.

use std::collections::BTreeMap;

use super::Services;
use crate::plan::LocalKind;
use crate::problem::{Fault, Problem};

impl Services {
    pub(super) fn taken(
        &self,
        _node: &str,
        _items: &BTreeMap<String, LocalKind>,
    ) -> Result<Vec<String>, Fault> {
        unimplemented!()
    }

    pub(super) fn move_data(
        &self,
        _operation: &str,
        _from: &str,
        _to: &str,
        _kind: LocalKind,
        _name: &str,
    ) -> Result<(), Fault> {
        unimplemented!()
    }

    pub(super) fn readiness(
        &self,
        _node: &str,
        _via: &str,
        _has_joined: bool,
    ) -> Result<Vec<(&'static str, Problem)>, Fault> {
        unimplemented!()
    }

    pub(super) fn erase(&self, _node: &str) -> Result<(), Fault> {
        unimplemented!()
    }
}
