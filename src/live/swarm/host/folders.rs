//! Where some folders really lie on a host, and on which file systems.

use std::collections::BTreeMap;
use std::ops::Range;

use swarmctl_core::cluster::mounts::{Folders, Mount};
use swarmctl_core::problem::Fault;

use super::QUICK;
use crate::live::swarm::shell::Shell;

/// The answer for one batch of `sources`.
fn parse(sources: &[&String], said: &str) -> Option<Folders> {
    let fields: Vec<_> = said.split('\0').collect();
    let [paths @ .., mounted, declared, names] = &fields[..] else { return None };
    let real_paths = sources.iter().zip(paths);
    (paths.len() == sources.len()).then(|| Folders {
        mounted: Mount::table(mounted),
        declared: Mount::table(declared),
        own_names: names.lines().map(String::from).collect(),
        real_paths: real_paths.map(|(source, path)| ((*source).clone(), (*path).into())).collect(),
    })
}

impl Shell<'_> {
    /// `paths` has the folder of each bind mount's source, and of each volume's name.
    pub async fn folders(&self, paths: &BTreeMap<String, String>) -> Result<Folders, Fault> {
        let (what, script) = ("find the folders' file systems", include_str!("folders.sh"));
        let sources: Vec<_> = paths.keys().collect();
        let parse = |batch: Range<usize>, said: &str| Some(vec![parse(&sources[batch], said)?]);
        let mut batches = self.ask_about_paths(what, QUICK, script, paths.values(), parse).await?;
        // The last batch has seen every automount.
        let mut folders = batches.pop().unwrap_or_default();
        folders.real_paths.extend(batches.into_iter().flat_map(|batch| batch.real_paths));
        Ok(folders)
    }

    /// The host's name, and each of its addresses.
    pub async fn own_names(&self) -> Result<Vec<String>, Fault> {
        Ok(self.folders(&[("/".into(), "/".into())].into()).await?.own_names)
    }
}
