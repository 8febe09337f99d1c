//! The paths that belong to a host's system or to Docker, and hold none of the users' data.

use std::path::Path;

use super::needs::is_system_path;

/// What a server's set-up makes. A folder below one of these may well hold data.
const MADE_BY_SET_UP: [&str; 17] = [
    "/bin",
    "/boot",
    "/etc/group",
    "/etc/hosts",
    "/etc/passwd",
    "/etc/resolv.conf",
    "/etc/timezone",
    "/lib",
    "/lib64",
    "/usr",
    "/usr/bin",
    "/usr/bin/docker",
    "/usr/lib",
    "/usr/lib64",
    "/var",
    "/var/lib/containerd",
    "/var/lib/dbus/machine-id",
];

/// These and all below them are gone at the next boot, or come with a package.
const SYSTEM_TREES: [&str; 9] = [
    "/dev",
    "/lib/modules",
    "/proc",
    "/run",
    "/sys",
    "/usr/lib/modules",
    "/usr/share/zoneinfo",
    "/var/lib/docker/containers",
    "/var/run",
];

/// Where desktops mount further disks.
const MOUNTED_DISKS: &str = "/run/media";

/// What agents only read. A service that writes below these keeps its own files there.
const READ_BY_AGENTS: [&str; 3] = ["/etc/ssl/certs", "/usr/share/ca-certificates", "/var/log"];

/// Judges a path whose links are not resolved. Anyone may put a link to a disk below `/run`.
pub fn surely_holds_no_data(path: &str, is_read_only: bool) -> bool {
    let may_be_link = ["/run", "/var/run"].iter().any(|folder| Path::new(path).starts_with(folder));
    is_system_path(path) || (holds_no_data(path, is_read_only) && !may_be_link)
}

pub fn holds_no_data(path: &str, is_read_only: bool) -> bool {
    let is_below = |folder: &&str| Path::new(path).starts_with(folder);
    is_system_path(path)
        || MADE_BY_SET_UP.iter().any(|known| Path::new(known) == Path::new(path))
        || (SYSTEM_TREES.iter().any(is_below) && !is_below(&MOUNTED_DISKS))
        || (is_read_only && READ_BY_AGENTS.iter().any(is_below))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_agents_mount_is_no_data_and_what_lies_beside_it_is() {
        for path in ["/", "/var/run/docker.sock", "/var/lib/docker/volumes/", "/sys/kernel/debug"] {
            assert!(holds_no_data(path, false), "{path}");
        }
        for path in ["/etc/traefik", "/var/lib/docker/volumes/db", "/run/media/disk", "/running"] {
            assert!(!holds_no_data(path, true), "{path}");
        }
        assert_eq!([true, false].map(|it| holds_no_data("/var/log/audit", it)), [true, false]);
    }
}
