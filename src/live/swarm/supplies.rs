//! Asking all hosts at once what they have and can pull, and fetching images for them.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use swarmctl_core::plan::protocol::{
    Fetch, HostSupplies, ImageSource, Pull, PullCheck, SupplyQuery,
};
use swarmctl_core::problem::{Cause, Fault, Override, hint, swarmctl};

use super::docker::{CALLS_AT_ONCE, Docker, Login};
use super::fleet::Fleet;

/// The logins by service ID, or why they cannot be read.
type Logins = Result<BTreeMap<String, Login>, String>;

fn login_of<'l>(logins: &'l Logins, service_id: &str) -> Option<&'l Login> {
    logins.as_ref().ok()?.get(service_id)
}

fn by_host<T>(
    items: impl IntoIterator<Item = T>,
    host: impl Fn(&T) -> String,
) -> BTreeMap<String, Vec<T>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for item in items {
        groups.entry(host(&item)).or_default().push(item);
    }
    groups
}

impl Fleet {
    pub fn supplies(&self, query: &SupplyQuery) -> HostSupplies {
        let ask = async |host: &String| {
            if !self.config.nodes.contains_key(host) {
                return Err("not in swarmctl.toml".to_owned());
            }
            let supplies = async { self.docker(host).await?.supplies(query).await };
            supplies.await.map_err(|fault| fault.problem.message)
        };
        let answers = self.runtime.block_on(join_all(query.hosts.iter().map(ask)));
        query.hosts.iter().cloned().zip(answers).collect()
    }

    fn logins(&self, service_ids: BTreeSet<&String>) -> Logins {
        if service_ids.is_empty() {
            return Ok(BTreeMap::new());
        }
        let read = async |docker: &Docker| docker.stored_logins(&service_ids).await;
        self.on_manager(read).map_err(|fault| fault.problem.message)
    }

    pub fn check_pulls(&self, pulls: &BTreeSet<Pull>) -> BTreeMap<Pull, PullCheck> {
        let logins = self
            .logins(pulls.iter().map(|it| &it.service_id).filter(|id| !id.is_empty()).collect());
        let check = async |pull: &Pull| {
            let docker = match self.docker(&pull.host).await {
                Ok(docker) => docker,
                Err(fault) => return PullCheck::Fails(fault.problem.message),
            };
            let login = login_of(&logins, &pull.service_id);
            match (docker.ask_registry(&pull.image, login).await, &logins) {
                (Ok(platforms), _) => PullCheck::Works(platforms),
                (Err(why), Ok(_)) => PullCheck::Fails(why),
                (Err(_), Err(why)) => PullCheck::Unknown(why.clone()),
            }
        };
        let on_each_host = by_host(pulls, |pull| pull.host.clone()).into_values().map(|pulls| {
            let checks = stream::iter(pulls).map(async |pull| (pull.clone(), check(pull).await));
            checks.buffer_unordered(CALLS_AT_ONCE).collect::<Vec<_>>()
        });
        self.runtime.block_on(join_all(on_each_host)).into_iter().flatten().collect()
    }

    /// Tries them all, and returns the first failure.
    pub fn fetch_images(&self, fetches: &[Fetch]) -> Result<(), Fault> {
        let is_pull = |fetch: &&Fetch| fetch.source == ImageSource::Registry;
        let logins = self.logins(fetches.iter().filter(is_pull).map(|it| &it.service.id).collect());
        // Hosts pull side by side. Copies go one by one, since they share this machine's link.
        let lane = |fetch: &&Fetch| if is_pull(fetch) { fetch.to.clone() } else { String::new() };
        let lanes = by_host(fetches, lane).into_values().map(async |fetches| {
            let mut outcome = Ok(());
            for fetch in fetches {
                outcome = outcome.and(self.fetch(fetch, &logins).await);
            }
            outcome
        });
        let all = async { join_all(lanes).await.into_iter().collect() };
        self.runtime.block_on(self.unless_interrupted(self.permit.guard(all)))
    }

    async fn fetch(&self, fetch: &Fetch, logins: &Logins) -> Result<(), Fault> {
        let Fetch { image, to, source, service, is_for_safekeeping } = fetch;
        let outcome = async {
            let docker = self.docker(to).await?;
            match source {
                ImageSource::Registry => docker.pull(image, login_of(logins, &service.id)).await,
                ImageSource::Node(from) => docker.load_from(&self.docker(from).await?, image).await,
            }
        };
        outcome.await.map_err(|fault| {
            let name = &service.name;
            let otherwise = match is_for_safekeeping {
                true => "or push the image to a registry, since its only copy would go with the \
                         server"
                    .into(),
                false => hint!(
                    "or let the task move without it: {}",
                    swarmctl!("resume", Override::AcceptOutage.of(name))
                ),
            };
            let why = fault.problem.message;
            let message =
                format!("{to} could not get the image {image}, which service {name} needs: {why}");
            let hint = hint!("correct that on {to} and resume; {}", &otherwise);
            Cause::Image.problem(message, hint).permanent()
        })
    }
}
