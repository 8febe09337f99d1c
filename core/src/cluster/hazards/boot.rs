//! What would stop a boot, or leave Docker or sshd out of it.

use std::collections::BTreeSet;
use std::path::Path;

use super::hazard::{Hazard, Kind};
use crate::cluster::mounts::Mount;
use crate::problem::{hint, quoted, shell};

#[derive(Clone, Debug, Default)]
pub struct Boot {
    /// The units of Docker and of sshd, if nothing starts them at boot.
    pub disabled_units: Vec<String>,
    /// systemd's default target.
    pub target: String,
    pub kernels_without_initrd: Vec<String>,
    pub fstab: Vec<Mount>,
    pub mounted: Vec<Mount>,
    /// The sources and the types in fstab that the host does not know.
    pub absent_sources: BTreeSet<String>,
    pub unknown_types: BTreeSet<String>,
}

/// Whether systemd drops to its emergency shell if this does not mount.
fn holds_up_boot(entry: &Mount) -> bool {
    let optional = ["nofail", "noauto", "_netdev", "x-systemd.automount"];
    !optional.iter().any(|option| entry.has_option(option))
        && !entry.is_shared()
        && entry.kind != "swap"
}

impl Boot {
    pub(super) fn hazards(&self, name: &str, data_root: Option<&str>) -> Vec<Hazard> {
        let disabled = self.disabled_units.iter().map(|unit| {
            Kind::NotEnabled.critical(
                name,
                format!("{unit} is not enabled on {name}, so it does not start after a reboot"),
                hint!("on {name}: {}", shell!("systemctl enable {}", quoted(unit))),
            )
        });
        let is_stopgap = ["rescue.target", "emergency.target"].contains(&self.target.as_str());
        let target = is_stopgap.then(|| {
            Kind::Boot.critical(
                name,
                format!("{name} boots into {}, without its network or Docker", self.target),
                hint!("on {name}: {}", shell!("systemctl set-default multi-user.target")),
            )
        });
        let kernels = self.kernels_without_initrd.iter().map(|version| {
            Kind::Boot.critical(
                name,
                format!("the new kernel {version} on {name} has no initrd, so it may not boot"),
                format!("make room in /boot on {name}, and install that kernel's package again"),
            )
        });
        let entries = self.fstab.iter().filter(|entry| !entry.is_root());
        let entries = entries.filter_map(|entry| self.of_entry(name, entry, data_root));
        disabled.chain(target).chain(kernels).chain(entries).collect()
    }

    fn why_unmountable(&self, entry: &Mount) -> Option<String> {
        let Mount { source, kind, .. } = entry;
        // Other paths may be patterns, or folders that systemd makes.
        let is_device =
            !source.starts_with('/') || source.starts_with("/dev/") || entry.has_option("loop");
        if self.absent_sources.contains(source) && is_device && !entry.has_option("bind") {
            return Some(format!("{source} does not exist"));
        }
        self.unknown_types.contains(kind).then(|| format!("the type {kind} is unknown"))
    }

    fn of_entry(&self, name: &str, entry: &Mount, data_root: Option<&str>) -> Option<Hazard> {
        let holds_docker = data_root.is_some_and(|root| Path::new(root).starts_with(&entry.target));
        let (effect, hint) = match (holds_up_boot(entry), holds_docker) {
            (true, _) => {
                ("its boot would stop", "correct that line of /etc/fstab, or add `nofail`")
            }
            (false, true) => {
                ("Docker would start without its data", "correct that line of /etc/fstab")
            }
            (false, false) => return None,
        };
        let (target, hint) = (entry.target.display(), format!("on {name}, {hint}"));
        match self.why_unmountable(entry) {
            Some(why) => {
                let message = format!("{name} cannot mount {target}, since {why}, so {effect}");
                Some(Kind::Fstab.critical(name, message, hint))
            }
            None => (!entry.is_among(&self.mounted)).then(|| {
                let message = format!(
                    "{target} is in the fstab of {name} and not mounted; if that fails, {effect}"
                );
                let mount = shell!("mount {}", quoted(&target.to_string()));
                Kind::Fstab.warning(name, message, hint!("try it on {name}: {}", mount))
            }),
        }
    }
}
