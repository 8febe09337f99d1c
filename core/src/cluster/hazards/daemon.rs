//! The settings that dockerd would read at its next start, which may not be those that it runs on.

use std::path::Path;

use serde_json::{Map, Value};

use super::hazard::{Hazard, Kind};
use crate::problem::{Hint, hint, listed, nearest, quoted, shell};

const DEFAULT_ROOT: &str = "/var/lib/docker";
/// Docker 20.10 takes these keys, although its help has no flag of that name.
const KEYS_WITHOUT_FLAG: [&str; 11] = [
    "cluster-advertise",
    "cluster-store",
    "deprecated-key-path",
    "disable-legacy-registry",
    "graph",
    "metrics-addr",
    "network-diagnostic-port",
    "oom-score-adjust",
    "restart",
    "runtimes",
    "swarm-default-advertise-addr",
];
/// With any other in `log-opts`, a dockerd that logs to JSON files does not start.
const JSON_FILE_OPTIONS: [&str; 10] = [
    "compress",
    "env",
    "env-regex",
    "labels",
    "labels-regex",
    "max-buffer-size",
    "max-file",
    "max-size",
    "mode",
    "tag",
];
/// One of these is in the line of dockerd's log that says why it gives up.
const LAST_WORDS: [&str; 5] =
    ["failed to start", "unable to configure", "level=fatal", "panic:", "Error starting"];

#[derive(Clone, Debug, Default)]
pub struct Daemon {
    /// The systemd unit that runs it.
    pub unit: Option<String>,
    /// That unit, or those that it needs, if they are masked.
    pub masked_units: Vec<String>,
    /// Why systemd could not run the unit as it is on the disk.
    pub unit_error: Option<String>,
    pub containerd_error: Option<String>,
    /// The arguments of its next start.
    pub flags: Vec<String>,
    pub config_path: String,
    pub config: String,
    pub validation: Validation,
    /// The data root of its next start, with every link resolved.
    pub next_root: Option<String>,
    /// That root has no swarm state, and the default one has.
    pub has_left_state_behind: bool,
    /// Each is a setting, and the file that it names.
    pub absent_files: Vec<(String, String)>,
    pub running: Option<Running>,
    /// The end of its log, if its last start has failed.
    pub failure_log: Option<String>,
    /// Its unit is not running, and is not starting.
    pub is_stopped: bool,
    /// The last few errors in its log, if it runs.
    pub last_errors: Vec<String>,
}

/// What `dockerd --validate` says of the flags and the file together.
#[derive(Clone, Debug, Default)]
pub enum Validation {
    #[default]
    NotRun,
    Passed,
    Failed(String),
    /// An engine before 23 has no such flag. This holds its help, which lists the others.
    Unsupported(String),
}

/// What the running dockerd says of itself.
#[derive(Clone, Debug, Default)]
pub struct Running {
    pub root: String,
    pub storage_driver: String,
    pub log_drivers: Vec<String>,
}

/// A setting that breaks the next start, and the edit that mends it.
struct Flaw {
    what: String,
    cure: String,
}

fn flaw(what: impl Into<String>, cure: impl Into<String>) -> Flaw {
    Flaw { what: what.into(), cure: cure.into() }
}

/// The flags and the file as one.
struct Settings<'a> {
    flags: &'a [String],
    file: Map<String, Value>,
}

/// A list has a plural name in the file, and a singular one as a flag.
fn flag_names(key: &str) -> impl Iterator<Item = String> {
    let singular = key.strip_suffix("ies").map(|stem| format!("{stem}y"));
    let singular = singular.or(key.strip_suffix('s').map(String::from));
    [key.to_owned()].into_iter().chain(singular).map(|name| format!("--{name}"))
}

impl Settings<'_> {
    /// A switch without a value reads `true`.
    fn flag(&self, flag: &str) -> Option<&str> {
        let position = self.flags.iter().position(|it| it.split('=').next() == Some(flag))?;
        let next = self.flags.get(position + 1).filter(|next| !next.starts_with('-'));
        let attached = self.flags[position].split_once('=').map(|(_, value)| value);
        attached.or(next.map(String::as_str)).or(Some("true"))
    }

    fn text(&self, key: &str) -> Option<&str> {
        let in_file = || self.file.get(key)?.as_str();
        self.flag(&format!("--{key}")).or_else(in_file).filter(|text| !text.is_empty())
    }

    fn switch(&self, key: &str) -> Option<bool> {
        let in_file = || self.file.get(key)?.as_bool();
        self.flag(&format!("--{key}")).map(|value| value == "true").or_else(in_file)
    }

    /// What `--validate` would find, for an engine that lacks it.
    fn against_help(&self, help: &str) -> Vec<Flaw> {
        let is_listed = |flag: String| help.split_whitespace().any(|word| word == flag);
        let is_given = |key: &str| {
            flag_names(key).any(|flag| self.flag(&flag).is_some())
                || (key == "hosts" && self.flags.iter().any(|flag| flag.starts_with("-H")))
        };
        let judge = |(key, value): (&String, &Value)| {
            let is_known = value.is_object()
                || KEYS_WITHOUT_FLAG.contains(&key.as_str())
                || flag_names(key).any(is_listed);
            match (is_known, is_given(key)) {
                (false, _) => {
                    Some(flaw(format!("`{key}` is no setting of it"), format!("remove `{key}`")))
                }
                (true, true) => Some(flaw(
                    format!("`{key}` is given both as a flag and in the file"),
                    format!("remove one of the two `{key}`"),
                )),
                (true, false) => None,
            }
        };
        self.file.iter().filter_map(judge).collect()
    }

    fn against_swarm(&self) -> Vec<Flaw> {
        let features = self.file.get("features");
        let uses_nftables = self.text("firewall-backend") == Some("nftables")
            && self.switch("iptables") != Some(false)
            && features.and_then(|it| it.get("swarm-nftables")) != Some(&Value::Bool(true))
            && !self.flags.iter().any(|flag| flag.contains("swarm-nftables"));
        let set = [
            ("live-restore", self.switch("live-restore") == Some(true)),
            ("firewall-backend", uses_nftables),
        ];
        let incompatible = set.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| {
            flaw(format!("`{key}` is incompatible with swarm mode"), format!("remove `{key}`"))
        });
        incompatible.collect()
    }

    fn without_socket(&self) -> Option<Flaw> {
        let hosts = self.file.get("hosts")?.as_array().filter(|hosts| !hosts.is_empty())?;
        let is_local = |host: &str| host.starts_with("unix://") || host.starts_with("fd://");
        (!hosts.iter().filter_map(Value::as_str).any(is_local)).then(|| {
            flaw("`hosts` lacks the local socket", "add unix:///var/run/docker.sock to `hosts`")
        })
    }

    fn of_logging(&self, running: Option<&Running>) -> Option<Flaw> {
        let driver = self.text("log-driver").unwrap_or("json-file");
        let is_built_in = |it: &Running| it.log_drivers.iter().any(|known| known == driver);
        // A plugin may go by an alias, which Docker does not list, so only a near miss counts.
        let meant = running
            .filter(|it| !is_built_in(it))
            .and_then(|it| nearest(driver, it.log_drivers.iter().map(String::as_str)));
        if let Some(meant) = meant.filter(|meant| !meant.starts_with(&format!("{driver}:"))) {
            let what = format!("it has no log driver `{driver}`");
            return Some(flaw(what, format!("set `log-driver` to {meant}")));
        }
        let options = self.file.get("log-opts")?.as_object().filter(|_| driver == "json-file")?;
        let is_known = |key: &str| JSON_FILE_OPTIONS.contains(&key) || key.starts_with("cache-");
        let unknown = options.keys().find(|key| !is_known(key))?;
        Some(flaw(
            format!("the log driver json-file has no option `{unknown}`"),
            format!("remove `{unknown}` from `log-opts`"),
        ))
    }

    fn other_storage_driver(&self, running: &Running) -> Option<Flaw> {
        let (now, next) = (&running.storage_driver, self.text("storage-driver")?);
        (next != now).then(|| {
            flaw(
                format!(
                    "its storage driver would change from {now} to {next}, which hides its images \
                     and containers"
                ),
                format!("set `storage-driver` to {now}"),
            )
        })
    }
}

impl Daemon {
    pub(super) fn hazards(&self, name: &str) -> Vec<Hazard> {
        let path = &self.config_path;
        let of_settings = self.flaws().into_iter().map(|Flaw { what, cure }| {
            Kind::DaemonConfig.critical(
                name,
                format!("Docker on {name} cannot come back with its present settings: {what}"),
                format!("on {name}, {cure}, in {path} or in the flags of Docker's unit"),
            )
        });
        of_settings.chain(self.of_units(name)).collect()
    }

    fn flaws(&self) -> Vec<Flaw> {
        let text = self.config.trim_start_matches('\u{feff}').trim();
        let file = match serde_json::from_str(if text.is_empty() { "{}" } else { text }) {
            Ok(file) => file,
            // dockerd also reads UTF-16.
            Err(_) if matches!(self.validation, Validation::Passed) => return Vec::new(),
            Err(error) => {
                let what = format!("{} is not valid JSON ({error})", self.config_path);
                return vec![flaw(what, "correct that")];
            }
        };
        let (settings, running) = (Settings { flags: &self.flags, file }, self.running.as_ref());
        let mut flaws = match &self.validation {
            Validation::NotRun | Validation::Passed => Vec::new(),
            Validation::Failed(why) => vec![flaw(why, "correct that")],
            Validation::Unsupported(help) => settings.against_help(help),
        };
        flaws.extend(settings.against_swarm());
        flaws.extend(self.other_root(&settings));
        flaws.extend(running.and_then(|it| settings.other_storage_driver(it)));
        flaws.extend(settings.without_socket());
        flaws.extend(settings.of_logging(running));
        let uses_tls = ["tls", "tlsverify"].iter().any(|key| settings.switch(key) == Some(true));
        let needed =
            self.absent_files.iter().filter(|(key, _)| uses_tls || !key.starts_with("tls"));
        flaws.extend(needed.map(|(key, file)| {
            flaw(format!("`{key}` names {file}, which does not exist"), format!("correct `{key}`"))
        }));
        flaws
    }

    fn other_root(&self, settings: &Settings) -> Option<Flaw> {
        let next = self.next_root.as_deref()?;
        let is_remapped = settings.text("userns-remap").is_some();
        let now = match &self.running {
            _ if self.has_left_state_behind && !is_remapped => DEFAULT_ROOT,
            Some(running) => &running.root,
            None => return None,
        };
        // With `userns-remap`, Docker keeps all in a folder of that user's below the root.
        let expected = if is_remapped { Path::new(now).parent()? } else { Path::new(now) };
        let (what, cure) = match is_remapped && Path::new(now) == Path::new(next) {
            true => ("`userns-remap` moves its data root".into(), "remove `userns-remap`".into()),
            false => {
                (format!("its data root is set to {next}"), format!("set `data-root` to {now}"))
            }
        };
        (expected != Path::new(next))
            .then(|| flaw(format!("{what}, but its swarm state and volumes are in {now}"), cure))
    }

    fn of_units(&self, name: &str) -> Vec<Hazard> {
        let unit = quoted(self.unit.as_deref().unwrap_or("docker.service"));
        let broken = |what: String, hint: Hint| {
            let message = format!("Docker on {name} cannot be started again: {what}");
            Kind::DockerUnit.critical(name, message, hint)
        };
        let masked = (!self.masked_units.is_empty()).then(|| {
            let units: Vec<_> = self.masked_units.iter().map(|unit| quoted(unit)).collect();
            let unmask = shell!("systemctl unmask {}", units.join(" "));
            broken(format!("systemd has masked {}", listed(&units)), hint!("on {name}: {}", unmask))
        });
        let of_unit = self.unit_error.clone().map(|why| {
            broken(
                why,
                hint!("correct the unit; to see it on {name}: {}", shell!("systemctl cat {unit}")),
            )
        });
        let of_containerd = self.containerd_error.as_ref().map(|why| {
            let hint = format!("on {name}, correct /etc/containerd/config.toml");
            broken(format!("containerd rejects its config: {why}"), hint.into())
        });
        masked.into_iter().chain(of_unit).chain(of_containerd).collect()
    }

    /// Docker's own reason, if it has tried to start and given up.
    pub fn start_failure(&self, name: &str) -> Option<Hazard> {
        let lines = self.failure_log.as_ref()?.lines().rev().filter(|line| !line.is_empty());
        let mut since_it_ran = lines.take_while(|line| !line.contains("API listen on"));
        let why = since_it_ran.find(|line| LAST_WORDS.iter().any(|words| line.contains(words)))?;
        // Go prints only the address of a value that is neither text nor an error.
        let why =
            if why.starts_with("panic: (") { since_it_ran.next().unwrap_or(why) } else { why };
        let unit = quoted(self.unit.as_deref()?);
        Some(Kind::StartFailure.critical(
            name,
            format!("Docker on {name} has failed to start: {why}"),
            hint!(
                "correct that; the whole log is on {name}: {}",
                shell!("journalctl -b -u {unit}")
            ),
        ))
    }
}
