//! Loading a dump, in a twin of its service or container that no client can reach.
//!
//! The real one starts only afterwards, so nothing sees a database that is half there.

use std::time::{Duration, Instant};

use serde::Deserialize;
use swarmctl_core::cluster::Service;
use swarmctl_core::config::Recipe;
use swarmctl_core::plan::protocol::{DataItem, DataKind, Fetch, ImageSource};
use swarmctl_core::problem::{Cause, Fault, hint, shell, swarmctl};
use swarmctl_core::text::one_line;
use tokio::time::sleep;

use super::TICK;
use super::restore::Restorer;
use crate::files::checksum;
use crate::live::store::backup_file::unusable;
use crate::live::swarm::docker::Docker;
use crate::live::swarm::host::backup_data::Standing;
use crate::report::console;

/// A database takes a while to set itself up in an empty folder, and nothing tells when it has. So
/// a load that fails early is tried again from scratch, after a longer wait.
const WAITS: [Duration; 3] =
    [Duration::from_secs(1), Duration::from_secs(10), Duration::from_secs(40)];
const EARLY: Duration = Duration::from_mins(1);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Definition {
    load: Vec<String>,
    /// The name of the volume at each path of the container.
    volumes: std::collections::BTreeMap<String, String>,
    is_task: bool,
}

impl Restorer<'_> {
    /// One host loads one dump at a time.
    fn loader(&self) -> String {
        format!("swarmctl-load-{:.12}", checksum(&self.load.to))
    }

    async fn manager(&self) -> Result<Docker, Fault> {
        Ok(self.work.fleet.manager().await?.under(&self.work.fleet.permit))
    }

    /// Returns once it has stopped, so that its files are at rest.
    pub(super) async fn remove_loader(&self) -> Result<(), Fault> {
        let name = self.loader();
        self.manager().await?.remove_service(&name).await?;
        self.docker.remove_container(&name).await?;
        self.await_loader("stop", |running| running.is_none().then_some(())).await
    }

    async fn await_loader<T>(
        &self,
        what: &str,
        done: impl Fn(Option<String>) -> Option<T>,
    ) -> Result<T, Fault> {
        let (name, start) = (self.loader(), Instant::now());
        let patience = self.work.fleet.config.timeouts.tasks.unsigned_abs();
        while start.elapsed() < patience {
            let running = self.docker.containers_of(&[&name].into()).await?.pop();
            if let Some(done) = done(running.map(|it| it.id)) {
                return Ok(done);
            }
            sleep(TICK * 2).await;
        }
        let message = format!(
            "the container that loads a dump on {} did not {what} within {patience:?}",
            self.load.to
        );
        let hint = hint!(
            "see why with `{}`, correct that, and run the same command again",
            shell!("docker service ps --no-trunc {name}")
        );
        Err(Cause::Timeout.problem(message, hint).permanent())
    }

    pub(super) fn load_dumps(&self) -> Result<(), Fault> {
        for dump in self.items(DataKind::Dump) {
            let definition = Definition::deserialize(self.definition(&dump.key())?);
            let definition = definition
                .map_err(|_| unusable(format!("its index does not say how to load the {dump}")))?;
            let fleet = self.work.fleet;
            let services = fleet.on_manager(Docker::workloads)?.services;
            let service = services.iter().find(|it| it.name == dump.name);
            if let Some(service) = service.filter(|_| definition.is_task) {
                self.fetch_image(service)?;
            } else if definition.is_task {
                let message =
                    format!("the {dump} cannot be loaded, since the swarm has no such service");
                let hint =
                    hint!("deploy it, and run the same command again; or: {}", swarmctl!("abort"));
                return Err(Cause::Backup.problem(message, hint).into());
            }
            // The stored command fits the stored dump, unless it was wrong from the start.
            let mut outcome = self.work.finish(self.load_dump(dump, &definition));
            let labels = service.map(|it| it.labels.clone()).unwrap_or_default();
            let present =
                Recipe::of(&fleet.config, &dump.name, &labels).ok().and_then(|it| it.load);
            if outcome.is_err()
                && let Some(load) = present.filter(|it| *it != definition.load)
            {
                console::note(format!("        trying the `load` that {} has now", dump.name));
                outcome =
                    self.work.finish(self.load_dump(dump, &Definition { load, ..definition }));
            }
            outcome?;
        }
        Ok(())
    }

    /// The twin has none of the service's registry logins.
    fn fetch_image(&self, service: &Service) -> Result<(), Fault> {
        let (image, to) = (service.needs.image.clone(), self.load.to.clone());
        if !self.work.finish(self.docker.has_image(&image))? {
            let (source, service) = (ImageSource::Registry, service.into());
            let fetch = Fetch { image, to, source, service, is_for_safekeeping: false };
            self.work.fleet.fetch_images(&[fetch])?;
        }
        Ok(())
    }

    async fn load_dump(&self, dump: &DataItem, definition: &Definition) -> Result<(), Fault> {
        let shell = self.docker.shell();
        let filled = self.load.items.iter().find(|it| it.dumped_by.as_ref() == Some(&dump.name));
        let site = match filled {
            Some(item) => self.site(item).await?,
            None => None,
        };
        // Data that has survived is newer than its dump.
        let Some(site) = site else { return Ok(()) };
        if shell.standing(&site).await? != Standing::Restored {
            return Ok(());
        }
        let mut outcome = Ok(());
        for wait in WAITS {
            self.remove_loader().await?;
            shell.empty_restored(&site).await?;
            let id = self.start_loader(dump, definition).await?;
            sleep(wait).await;
            let command = definition.load.iter().map(String::as_str);
            let arguments: Vec<_> =
                ["exec", "--interactive", "--", &id].into_iter().chain(command).collect();
            let start = Instant::now();
            outcome =
                self.send("load", dump, shell.feed_docker(&self.look, &arguments)).await.map(drop);
            if outcome.is_ok() || start.elapsed() > EARLY {
                break;
            }
            if let Err(fault) = &outcome {
                console::note(format!("        {}", one_line(&fault.problem.message)));
            }
        }
        self.remove_loader().await?;
        outcome
            .inspect(|()| console::note(format!("        {}: the {dump} is loaded", self.load.to)))
    }

    /// Returns the ID of its container.
    async fn start_loader(
        &self,
        dump: &DataItem,
        definition: &Definition,
    ) -> Result<String, Fault> {
        if definition.is_task {
            let node = self.docker.engine().await?.node_id.unwrap_or_default();
            self.manager()
                .await?
                .create_twin_service(&dump.name, &self.loader(), &node, &definition.volumes)
                .await?;
        } else {
            let container = self.definition(&format!("{}:{}", DataKind::Container, dump.name))?;
            self.docker.start_twin_container(container, &self.loader()).await?;
        }
        self.await_loader("start", |running| running).await
    }
}
