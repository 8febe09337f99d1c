//! The one table of what each chore needs of a host, beyond a POSIX system.

use std::collections::BTreeSet;

use swarmctl_core::config::Config;
use swarmctl_core::plan::protocol::Chore;
use swarmctl_core::problem::{Cause, Fault, Problem, hint, listed, shell};

use super::{QUICK, yes_or_no};
use crate::live::swarm::remote_command::posix_word;
use crate::live::swarm::shell::Shell;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Tool<'a> {
    name: &'a str,
    package: &'a str,
    /// Uses the options that our scripts use, since a program of that name may lack them. It
    /// changes nothing.
    test: &'a str,
}

const fn tool<'a>(name: &'a str, package: &'a str, test: &'a str) -> Tool<'a> {
    Tool { name, package, test }
}

const DD: Tool = tool("dd and od", "coreutils", "dd if=/dev/null count=0; od -An -v -tx1 -N1");
const DF: Tool = tool("df -Pk and du -sk", "coreutils", "df -Pk /; du -sk /dev/null");
const ENGINE: Tool =
    tool("dockerd and containerd", "docker", "command -v dockerd; command -v containerd");
const FIND: Tool = tool("GNU find", "findutils", "find / -maxdepth 0 -printf '%P %y %Ts' -quit");
// Another's lock on that file is the one failure about which flock is silent.
const FLOCK: Tool = tool("flock", "util-linux", r#"[ -z "$(flock -n -s 0 2>&1)" ]"#);
/// Without an operation it touches nothing. It exits 2 for that, and 64 for an unknown option.
const GNU_TAR: Tool = tool(
    "GNU tar",
    "tar",
    "tar --numeric-owner --acls --xattrs --format=posix --sparse --no-unquote || [ $? = 2 ]",
);
const GZIP: Tool = tool("gzip", "gzip", "gzip -c");
const IP: Tool = tool("ip", "iproute2", "command -v ip");
const LISTING: Tool = tool(
    "sha256sum --zero, sort -z and readlink -m",
    "coreutils",
    "sha256sum --zero; sort -z; readlink -m /",
);
const MOUNTPOINT: Tool = tool("mountpoint", "util-linux", "command -v mountpoint");
const REBOOT: Tool = tool("reboot", "systemd", "command -v systemctl || command -v reboot");
const SETSID: Tool = tool("setsid", "util-linux", "setsid true");
const SHA256SUM: Tool = tool("sha256sum", "coreutils", "sha256sum");
const SSH_KEYGEN: Tool = tool("ssh-keygen", "openssh-client", "command -v ssh-keygen");
const STAT: Tool = tool("stat", "coreutils", "stat -L -c '%z %n' /");
const SYNC: Tool = tool("sync", "coreutils", "command -v sync");
const SYSTEMD: Tool = tool("systemd", "systemd", "systemctl show --property Version");
const TAR: Tool = tool("tar", "tar", "command -v tar");
const TIMEOUT: Tool = tool("timeout", "coreutils", "timeout 10 true");
const UNSHARE: Tool =
    tool("unshare --kill-child", "util-linux", "unshare --pid --fork --kill-child true");

fn needed_for(chore: Chore) -> &'static [Tool<'static>] {
    match chore {
        Chore::RunCommand => &[FLOCK, SETSID, SYNC],
        Chore::MayReboot | Chore::Reboot => &[REBOOT, SETSID, SYNC],
        Chore::RotateKeys => &[FLOCK, SETSID, SHA256SUM, SSH_KEYGEN, STAT, SYNC],
        Chore::CopyState => &[DF, FLOCK, GZIP, SETSID, SHA256SUM, SYNC, SYSTEMD, TAR, TIMEOUT],
        Chore::Rehearse => &[ENGINE, GZIP, IP, TAR, TIMEOUT, UNSHARE],
        Chore::MoveData => &[FIND, FLOCK, GNU_TAR, LISTING, MOUNTPOINT, STAT, SYNC],
        Chore::BackUpData => &[DF, GNU_TAR, LISTING, STAT, TIMEOUT],
        Chore::RestoreData => &[DF, FIND, GNU_TAR, LISTING, MOUNTPOINT, STAT, SYNC],
        Chore::Erase => &[DD, SHA256SUM, STAT, SYNC, SYSTEMD],
    }
}

impl Shell<'_> {
    /// What would stop these chores here.
    pub async fn lacks(
        &self,
        chores: &BTreeSet<Chore>,
        config: &Config,
    ) -> Result<Vec<Problem>, Fault> {
        let (host, what) = (self.host, "check the tools");
        let mut needs: Vec<_> = (chores.iter())
            .flat_map(|chore| needed_for(*chore).iter().map(move |tool| (*chore, *tool)))
            .collect();
        let eraser = config.retire.erase.iter().flatten().next();
        let eraser = eraser.filter(|_| chores.contains(&Chore::Erase)).map(|program| {
            let program = program.replace("{name}", host);
            (format!("command -v {}", posix_word(&program)), program)
        });
        needs.extend(eraser.iter().map(|(test, name)| (Chore::Erase, tool(name, name, test))));

        let tests: Vec<_> = needs.iter().map(|(_, tool)| tool.test).collect();
        let said = self.run_as_root(what, QUICK, script!("probe_tools.sh"), &tests).await?;
        let works: Vec<_> = self.parse_lines(what, &said, yes_or_no)?;
        if works.len() != needs.len() {
            return Err(self.not_understood(what, &said));
        }
        let lacking: Vec<_> = needs.iter().zip(works).filter(|(_, works)| !works).collect();
        let mut problems = Vec::new();
        for chore in chores {
            let tools =
                lacking.iter().filter(|((of, _), _)| of == chore).map(|((_, tool), _)| tool);
            let packages: BTreeSet<_> = tools.clone().map(|tool| tool.package).collect();
            problems.extend((!packages.is_empty()).then(|| {
                let names = listed(tools.map(|tool| tool.name));
                Cause::Command.problem(
                    format!("{host} lacks {names}, which it needs to {chore}"),
                    format!("install {} on {host}, and run this again", listed(packages)),
                )
            }));
        }
        if chores.contains(&Chore::Reboot) {
            let list = shell!("systemd-inhibit --list");
            let hint = hint!("let it finish, or end it, and run this again; on {host}: {}", list);
            let refusal = self.check_inhibitors().await.err();
            problems.extend(refusal.map(|fault| fault.problem.with_hint(hint)));
        }
        Ok(problems)
    }
}
