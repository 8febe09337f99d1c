//! A manager's free disk space, and the validity of its swarm certificate.

use swarmctl_core::cluster::quorum::Vitals;
use swarmctl_core::problem::Fault;

use super::QUICK;
use crate::live::store::certificate::validity;
use crate::live::swarm::shell::Shell;

fn parse(said: &str) -> Option<Vitals> {
    let (disk, pem) = said.split_once('\n')?;
    let (free, size) = disk.split_once(' ')?;
    Some(Vitals {
        free_mib: free.parse().ok()?,
        size_mib: size.parse().ok()?,
        certificate: Some(validity(pem)?),
    })
}

impl Shell<'_> {
    pub async fn vitals(&self) -> Result<Vitals, Fault> {
        let what = "read the free disk space and the swarm certificate";
        let said = self.run_as_root(what, QUICK, script!("vitals.sh"), &[]).await?;
        parse(&said).ok_or_else(|| self.cannot(what, "the answer is not understood").into())
    }
}
