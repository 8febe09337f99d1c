//! Whether sshd would start again, and let us in.

use super::hazard::{Hazard, Kind};
use crate::problem::{hint, shell};

#[derive(Clone, Debug, Default)]
pub struct Sshd {
    /// What `sshd -t` objects to.
    pub error: Option<String>,
    pub edit: Option<SshdEdit>,
}

/// A change to the config that the running sshd has not read.
#[derive(Clone, Debug, Default)]
pub struct SshdEdit {
    pub path: String,
    /// What `sshd -T` prints for our connection.
    pub settings: String,
    pub user: String,
    pub groups: Vec<String>,
    /// The address and the port that we came in by, unless a flag or a socket unit chooses them.
    pub listener: Option<(String, String)>,
}

impl SshdEdit {
    /// From OpenSSH 10.4, the names have capitals.
    fn values(&self, setting: &str) -> Vec<&str> {
        let lines = self.settings.lines().filter_map(|line| line.split_once(' '));
        let own = lines.filter(|(name, _)| name.eq_ignore_ascii_case(setting));
        own.flat_map(|(_, values)| values.split(' ')).collect()
    }

    /// A pattern that is not a plain name is taken to let us in.
    fn shuts_out(&self, allow: &'static str, deny: &'static str, ours: &[String]) -> Option<&str> {
        let is_ours = |name: &str| ours.iter().any(|own| own == name);
        let may_be_ours = |pattern: &&str| {
            let name = pattern.split('@').next().unwrap_or(pattern);
            name.contains(['*', '?', '!']) || is_ours(name)
        };
        let allowed = self.values(allow);
        if !allowed.is_empty() && !allowed.iter().any(may_be_ours) {
            return Some(allow);
        }
        self.values(deny).into_iter().any(is_ours).then_some(deny)
    }

    fn listens_elsewhere(&self) -> bool {
        self.listener.as_ref().is_some_and(|(address, port)| {
            let is_ours = |listener: &&str| {
                listener.rsplit_once(':').is_some_and(|(host, its_port)| {
                    let host = host.trim_matches(['[', ']']);
                    its_port == port && ["0.0.0.0", "::", address].contains(&host)
                })
            };
            !self.values("ListenAddress").iter().any(is_ours)
        })
    }

    /// The setting that would refuse our next login.
    fn obstacle(&self) -> Option<&str> {
        let refuses_root =
            matches!(self.values("PermitRootLogin")[..], ["no" | "forced-commands-only"]);
        let plain = [
            ("PermitRootLogin", self.user == "root" && refuses_root),
            ("PubkeyAuthentication", self.values("PubkeyAuthentication") == ["no"]),
            ("Port or ListenAddress", self.listens_elsewhere()),
        ];
        (plain.into_iter().find(|(_, refuses)| *refuses).map(|(setting, _)| setting))
            .or(self.shuts_out("AllowUsers", "DenyUsers", std::slice::from_ref(&self.user)))
            .or(self.shuts_out("AllowGroups", "DenyGroups", &self.groups))
    }
}

impl Sshd {
    pub(super) fn hazard(&self, name: &str) -> Option<Hazard> {
        if let Some(why) = &self.error {
            return Some(Kind::Sshd.critical(
                name,
                format!("sshd on {name} would not start after a reboot: {why}"),
                hint!("correct its config, until this passes on {name}: {}", shell!("sshd -t")),
            ));
        }
        let edit = self.edit.as_ref()?;
        let (setting, SshdEdit { path, user, .. }) = (edit.obstacle()?, edit);
        Some(Kind::Sshd.critical(
            name,
            format!(
                "after a reboot, {setting} would lock {user} out of {name}; {path} has changed \
                 since sshd read it"
            ),
            format!("take that edit back on {name}; or reload sshd there, and log in the new way"),
        ))
    }
}
