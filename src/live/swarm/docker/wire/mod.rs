//! Docker's answers as types, which name only the fields that we decide by.
//!
//! A field that engines 20.10 to 29 always send is required. One that they leave out when it is
//! empty has `#[serde(default)]` or is an `Option`. bollard's models cannot tell those two apart,
//! and their enums reject the states that a newer engine may add.

mod cluster;
mod health;
mod host;
mod mount;
mod node;
mod service;
mod setup;
mod task;
#[cfg(test)]
mod tests;

use std::fmt;

use ipnet::IpNet;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub use cluster::{Info, Swarm, UnlockKey};
pub use health::{ContainerDetails, LocalNetwork};
pub use host::{
    Container, Distribution, Image, MountPoint, Network, Plugin, Progress, Volume, Volumes,
};
pub use node::Node;
pub use service::{Service, SpecMounts};
pub use setup::Setup;
pub use task::{oldest_first, workloads};

/// An answer that is cut short, lacks a field, or has one of the wrong type.
#[derive(Debug, thiserror::Error)]
#[error("its answer cannot be read: {0}")]
pub struct Unreadable(String);

fn unreadable(why: impl fmt::Display) -> Unreadable {
    Unreadable(why.to_string())
}

pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Unreadable> {
    let mut json = serde_json::Deserializer::from_slice(body);
    let answer = serde_path_to_error::deserialize(&mut json).map_err(unreadable)?;
    json.end().map_err(unreadable)?;
    Ok(answer)
}

/// Reads an answer that is also kept raw, to be changed and sent back.
pub fn read<T: DeserializeOwned>(answer: &Value) -> Result<T, Unreadable> {
    serde_path_to_error::deserialize(answer).map_err(unreadable)
}

/// Reads a list or a map that is always sent, but as `null` when it is empty.
pub fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    field: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(field)?.unwrap_or_default())
}

/// Reads a text that is always sent, but is empty when there is none.
fn unless_empty<'de, D: Deserializer<'de>>(field: D) -> Result<Option<String>, D::Error> {
    Ok(Some(String::deserialize(field)?).filter(|text| !text.is_empty()))
}

fn prefix<'de, D: Deserializer<'de>>(field: D) -> Result<Option<IpNet>, D::Error> {
    unless_empty(field)?.map(|text| text.parse().map_err(D::Error::custom)).transpose()
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Version {
    pub index: u64,
}

/// What an update needs of a node or a service, whose spec it replaces as a whole.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Versioned {
    pub version: Version,
    pub spec: Named,
    pub description: Option<Named>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Named {
    #[serde(alias = "Hostname")]
    pub name: Option<String>,
}

/// An object of which only the number matters.
#[derive(Deserialize)]
pub struct Counted {
    #[serde(rename = "ID")]
    _id: String,
}
