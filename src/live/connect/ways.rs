//! The routes to a node, from swarmctl.toml, the ssh config and the swarm's own addresses.

use std::sync::atomic::Ordering;

use futures_util::future::BoxFuture;
use pinned_ssh::known_hosts::Endpoint;
use pinned_ssh::ssh::Identity;
use swarmctl_core::cluster::HostKey;
use swarmctl_core::config::{Destination, Ssh};
use swarmctl_core::problem::{Cause, Problem};

use super::Connector;
use super::directory::Way;
use super::route::{PinSource, Proxy, Route};
use super::ssh_config::Options;
use crate::live::keys::pins::Pin;

const MOST_JUMPS: usize = 8;

/// The settings for one node that outrank the ssh config.
struct Given {
    user: Option<String>,
    port: Option<u16>,
    pin: Option<Pin>,
}

impl Given {
    fn to(&self, host: &str) -> Destination {
        Destination { user: self.user.clone(), host: host.to_owned(), port: self.port }
    }
}

impl Connector {
    /// Where the node is, without asking ssh.
    pub fn address(&self, name: &str) -> Option<String> {
        let pinned = self.pin(name).map(|pin| pin.endpoint.host);
        let configured = self.config.nodes.get(name).and_then(|node| node.host.clone());
        let known = self.directory.node(name);
        pinned.or(known.address.clone()).or(configured).or(known.server_address())
    }

    fn given(&self, name: &str, typed: Option<&Destination>) -> Given {
        let (node, ssh) = (self.config.nodes.get(name), &self.config.ssh);
        let user = typed.and_then(|it| it.user.as_ref()).or(node.and_then(|it| it.user.as_ref()));
        Given {
            user: user.or(ssh.user.as_ref()).cloned(),
            port: typed.and_then(|it| it.port).or(node.and_then(|it| it.port)).or(ssh.port),
            pin: self.pin(name),
        }
    }

    /// The list is never empty. The likeliest come first.
    pub async fn routes(&self, name: &str) -> Result<Vec<(Way, Route)>, Problem> {
        let known = self.directory.node(name);
        let configured = self.config.nodes.get(name).and_then(|node| node.host.as_deref());
        let typed = configured.map(Destination::named).or(known.destination);
        let given = self.given(name, typed.as_ref());
        match &given.pin {
            None if !self.config.discovers_nodes()
                && !self.config.lists(name)
                && typed.is_none() =>
            {
                return Err(Cause::Config
                    .problem("it is not in swarmctl.toml", "list it there, or set `ssh.host`"));
            }
            None if self.config.has_terraform_key(name) => {
                let hint = format!("compare `nodes.{name}` with `terraform state list`");
                return Err(Cause::HostKey
                    .problem("Terraform gives no host key or no address for it", hint));
            }
            Some(pin) if !self.config.reads_ssh_config(name) => {
                let route = self.plain_route(pin, given.user.as_deref(), self.configured_jump());
                return Ok(vec![(Way::Address { port: pin.endpoint.port }, route)]);
            }
            _ => {}
        }

        let is_destination = self.directory.destination_node().is_some_and(|it| it == name);
        let alias = typed.as_ref().map_or(name, |typed| &typed.host);
        let mut routes = Vec::new();
        if is_destination {
            routes.push((Way::Destination, self.destination_route().await?));
        } else if let Some(options) = self.alias_options(&given.to(alias)).await? {
            let options = self.redirected(options, Some(name));
            routes.push((Way::Alias, self.route(&options, given.pin.as_ref()).await?));
        }
        // Terraform may have given the node another address since the ssh config was written.
        if !routes.is_empty() && given.pin.is_none() {
            return Ok(routes);
        }

        let pinned = given.pin.as_ref().map(|pin| pin.endpoint.host.clone());
        // What was typed for `add` may be an alias that only another machine's ssh config has.
        let addresses = match pinned.or(configured.map(str::to_owned)) {
            Some(address) => vec![address],
            None => {
                let is_current = |address: &String| {
                    known.moved.as_ref().is_none_or(|it| !it.from.contains(address))
                };
                let at_server = known.described_at.or(known.server_address);
                let all = [at_server, typed.map(|typed| typed.host), known.address];
                let mut all: Vec<_> = all.into_iter().flatten().filter(is_current).collect();
                all.dedup();
                all
            }
        };
        if given.pin.is_none() && !addresses.iter().any(|address| address == name) {
            for route in self.on_likely_ports(&given, name).await? {
                // A bare name could be anything in the DNS, unless the operator has pinned it.
                if addresses.is_empty() || self.pool.pins(&route)?.knows(&route.known_as) {
                    routes.push((Way::Name { port: route.endpoint.port }, route));
                }
            }
        }
        for address in &addresses {
            for route in self.on_likely_ports(&given, address).await? {
                let (port, route) = (route.endpoint.port, self.under_either_name(route, name)?);
                routes.push((Way::Address { port }, route.clone()));
                if self.config.ssh.host.is_some() && !is_destination {
                    let proxy = Proxy::Jump(self.destination_route().await?.into());
                    routes.push((Way::ThroughDestination { port }, Route { proxy, ..route }));
                }
            }
        }
        Ok(routes)
    }

    /// The route that worked last, if it can be had without running ssh for this node, which takes
    /// a fifth as long as the login itself.
    pub(super) async fn remembered_route(&self, name: &str) -> Option<Route> {
        let known = self.directory.node(name);
        let is_usable = known.is_like_destination && self.takes_shortcuts.load(Ordering::Relaxed);
        self.like_destination(name, known.way.filter(|_| is_usable)?).await
    }

    /// The destination's own settings, at the address of a node that has no others.
    pub(super) async fn like_destination(&self, name: &str, way: Way) -> Option<Route> {
        let (Way::Address { port } | Way::ThroughDestination { port }) = way else { return None };
        let address = self.directory.node(name).address.filter(|_| !self.config.lists(name))?;
        let (model, _) = self.destination_options().await.ok()??;
        let mut route = self.route(&model.moved_to(&address, port), None).await.ok()?;
        if way == (Way::ThroughDestination { port }) {
            route.proxy = Proxy::Jump(self.destination_route().await.ok()?.into());
        }
        self.under_either_name(route, name).ok()
    }

    /// An address that has no key of its own may be pinned under the node's name.
    fn under_either_name(&self, mut route: Route, name: &str) -> Result<Route, Problem> {
        let pins = self.pool.pins(&route)?;
        let by_name = Endpoint { host: name.to_owned(), port: route.endpoint.port };
        if pins.keys_for(&route.known_as).is_empty() && pins.knows(&by_name) {
            route.also_known_as = Some(std::mem::replace(&mut route.known_as, by_name));
        }
        Ok(route)
    }

    pub async fn destination_route(&self) -> Result<Route, Problem> {
        let (options, given) = self.destination_options().await?.ok_or_else(|| {
            Cause::Usage.problem("no manager is named to start from", "pass --host DEST")
        })?;
        self.route(&options, given.pin.as_ref()).await
    }

    async fn destination_options(&self) -> Result<Option<(Options, Given)>, Problem> {
        let Some(typed) = &self.config.ssh.host else { return Ok(None) };
        let name = self.directory.destination_node();
        let given = self.given(name.as_deref().unwrap_or_default(), Some(typed));
        let options = self.ssh_config.options(&given.to(&typed.host), None).await?;
        Ok(Some((self.redirected(options, name.as_deref()), given)))
    }

    /// At the present address of a node whose replacement the ssh config has yet to follow.
    fn redirected(&self, mut options: Options, name: Option<&str>) -> Options {
        if let Some(address) = self.directory.known().moved_from(&options.endpoint().host, name) {
            options.set("hostname", address);
        }
        options
    }

    /// The options for a host that the ssh config knows the way to.
    async fn alias_options(&self, host: &Destination) -> Result<Option<Options>, Problem> {
        let mut options = self.ssh_config.options(host, None).await?;
        if !options.is_alias() {
            return Ok(None);
        }
        // A user that was typed with --host is meant for the whole swarm.
        if let Some(user) = self.config.ssh.host.as_ref().and_then(|it| it.user.as_ref())
            && host.user.is_none()
            && !options.differs_from(&self.ssh_config.defaults().await?, &["user"])
        {
            options.set("user", user);
        }
        Ok(Some(options))
    }

    /// The nodes of one swarm are usually set up alike, so the destination is the model. Its port
    /// may only be a forwarding, so the usual one is tried too.
    async fn on_likely_ports(&self, given: &Given, host: &str) -> Result<Vec<Route>, Problem> {
        let host = given.to(host);
        let (own, defaults, model) = tokio::try_join!(
            self.ssh_config.options(&host, None),
            self.ssh_config.defaults(),
            self.destination_options()
        )?;
        let own_port = own.endpoint().port;
        let mut options = match model {
            Some((model, _)) => own.inheriting(&model, &defaults),
            None => own,
        };
        if let Some(user) = &given.user {
            options.set("user", user);
        }
        let mut ports = vec![given.port.unwrap_or(options.endpoint().port), own_port];
        ports.dedup();
        let mut routes = Vec::new();
        for port in ports {
            options.set("port", port);
            routes.push(self.route(&options, given.pin.as_ref()).await?);
        }
        Ok(routes)
    }

    async fn route(&self, options: &Options, pin: Option<&Pin>) -> Result<Route, Problem> {
        let mut route = self.as_ssh_would(options, 0).await?;
        if let Some(pin) = pin {
            let mut keys: Vec<_> = pin.keys().cloned().collect();
            if self.trusts_files_too.load(Ordering::Relaxed) {
                let pinned = self.pool.pins(&route)?.keys_for(&route.known_as);
                keys.extend(pinned.iter().filter_map(HostKey::of));
            }
            route.pins = PinSource::Keys(keys, route.files().cloned());
        }
        if let Some(file) = &self.config.ssh.identity_file {
            route.identity = Identity::File(file.clone());
        }
        if self.config.ssh.jump.is_some() {
            route.proxy = self.configured_jump();
        }
        Ok(route)
    }

    fn as_ssh_would<'a>(
        &'a self,
        options: &'a Options,
        depth: usize,
    ) -> BoxFuture<'a, Result<Route, Problem>> {
        Box::pin(async move {
            let proxy = match (options.proxy_jump(), options.proxy_command()) {
                (Some(chain), _) => {
                    let jump = self.last_jump(options.alias(), &chain, depth).await?;
                    let jump = self.redirected(jump, None);
                    Proxy::Jump(self.as_ssh_would(&jump, depth + 1).await?.into())
                }
                (None, Some(command)) => Proxy::Command(command),
                (None, None) => Proxy::None,
            };
            Ok(Route {
                label: options.alias().to_owned(),
                ssh_config: self.ssh_config.file.clone(),
                endpoint: options.endpoint(),
                known_as: options.known_as(),
                also_known_as: None,
                user: options.user().to_owned(),
                identity: options.identity(),
                pins: PinSource::Files(options.known_hosts()?),
                proxy,
            })
        })
    }

    async fn last_jump(&self, alias: &str, chain: &str, depth: usize) -> Result<Options, Problem> {
        let unusable = |why: &str| {
            Cause::Config.problem(
                format!("the `ProxyJump` of {alias} cannot be used: {why}"),
                "correct it in the ssh config; a jump host under `Host *` needs `ProxyJump none`",
            )
        };
        if depth >= MOST_JUMPS {
            return Err(unusable(&format!("it loops, or has more than {MOST_JUMPS} hops")));
        }
        let (earlier, last) =
            chain.rsplit_once(',').map_or((None, chain), |(earlier, last)| (Some(earlier), last));
        self.ssh_config.options(&last.parse().map_err(unusable)?, earlier).await
    }

    /// Makes a route from swarmctl.toml alone, without the ssh config.
    fn plain_route(&self, pin: &Pin, user: Option<&str>, proxy: Proxy) -> Route {
        let ssh = &self.config.ssh;
        Route {
            label: pin.endpoint.host.clone(),
            ssh_config: None,
            endpoint: pin.endpoint.clone(),
            known_as: pin.endpoint.clone(),
            also_known_as: None,
            user: user.or(ssh.user.as_deref()).unwrap_or(Ssh::USER).to_owned(),
            identity: ssh.identity_file.clone().map_or(Identity::Agent, Identity::File),
            pins: PinSource::Keys(pin.keys().cloned().collect(), None),
            proxy,
        }
    }

    fn configured_jump(&self) -> Proxy {
        let jump = self.config.ssh.jump.as_ref().zip(self.jump_pin());
        jump.map_or(Proxy::None, |(jump, pin)| {
            Proxy::Jump(self.plain_route(&pin, jump.user.as_deref(), Proxy::None).into())
        })
    }
}
