//! Which file system holds a folder, and whether other nodes can see the same files.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

/// File systems whose files outlive the host. Any other, FUSE ones included, counts as local.
const SHARED_TYPES: [&str; 28] = [
    "9p",
    "afs",
    "beegfs",
    "blobfuse2",
    "ceph",
    "ceph-fuse",
    "cifs",
    "gcsfuse",
    "geesefs",
    "gfs2",
    "glusterfs",
    "goofys",
    "gpfs",
    "juicefs",
    "lizardfs",
    "lustre",
    "mfs",
    "moosefs",
    "mountpoint-s3",
    "nfs",
    "nfs4",
    "ocfs2",
    "rclone",
    "s3fs",
    "seaweedfs",
    "smb3",
    "sshfs",
    "virtiofs",
];
/// One server keeps all their files, so they are local on that server.
const SINGLE_SERVER_TYPES: [&str; 5] = ["cifs", "nfs", "nfs4", "smb3", "sshfs"];

pub fn is_shared_type(kind: &str) -> bool {
    SHARED_TYPES.contains(&kind.strip_prefix("fuse.").unwrap_or(kind))
}

/// Whether a file server's name or address leads to the host that has `own_names`.
pub fn is_own_server(own_names: &[String], server: &str) -> bool {
    let server = server.trim_matches(['[', ']']);
    server.eq_ignore_ascii_case("localhost")
        || server.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
        || own_names.iter().any(|own| own.eq_ignore_ascii_case(server))
}

/// A line of /etc/fstab or /proc/mounts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mount {
    pub source: String,
    pub target: PathBuf,
    pub kind: String,
    options: String,
}

fn unescaped(field: &str) -> String {
    let escapes =
        [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\043", "#"), (r"\134", r"\")];
    escapes.iter().fold(field.to_owned(), |text, (escape, plain)| text.replace(escape, plain))
}

impl Mount {
    /// Skips the lines that `mount` skips, and the many mounts that Docker makes for containers.
    pub fn table(text: &str) -> Vec<Self> {
        let mount = |line: &str| {
            let mut fields = line.split_whitespace().map(unescaped);
            let source = fields.next().filter(|first| !first.starts_with('#'))?;
            let (target, kind) = (fields.next()?.into(), fields.next().unwrap_or("auto".into()));
            Some(Self { source, target, kind, options: fields.next().unwrap_or_default() })
        };
        text.lines().filter_map(mount).filter(|it| !it.is_of_a_container()).collect()
    }

    fn is_of_a_container(&self) -> bool {
        let is_id = |part: &str| part.len() == 64 && part.bytes().all(|it| it.is_ascii_hexdigit());
        self.kind == "nsfs" || self.target.iter().filter_map(|part| part.to_str()).any(is_id)
    }

    pub fn has_option(&self, name: &str) -> bool {
        self.options.split(',').any(|option| option == name)
    }

    /// Some FUSE programs give no type of their own, and name themselves in the source.
    fn file_system(&self) -> &str {
        match self.kind.as_str() {
            "fuse" => self.source.split('#').next().unwrap_or_default(),
            kind => kind.strip_prefix("fuse.").unwrap_or(kind),
        }
    }

    /// A root that comes over the network is still that host's alone.
    pub fn is_shared(&self) -> bool {
        is_shared_type(self.file_system()) && !self.is_root()
    }

    pub fn is_root(&self) -> bool {
        self.target == Path::new("/")
    }

    pub fn is_among(&self, mounted: &[Self]) -> bool {
        mounted.iter().any(|it| it.target == self.target && it.kind != "autofs")
    }

    /// The server in its source, and the path there.
    fn export(&self) -> Option<(&str, &str)> {
        match self.source.strip_prefix("//") {
            Some(share) => share.split_once('/'),
            None => self.source.rsplit_once(':'),
        }
    }

    pub fn is_served_by(&self, own_names: &[String]) -> bool {
        let address = self.options.split(',').find_map(|option| option.strip_prefix("addr="));
        let name = self.export().and_then(|(server, _)| server.rsplit(['@', '#']).next());
        SINGLE_SERVER_TYPES.contains(&self.file_system())
            && address.into_iter().chain(name).any(|server| is_own_server(own_names, server))
    }
}

/// A folder on a shared file system.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Share<'a> {
    pub mount: &'a Mount,
    /// Its path on the server, if the source tells that.
    place: Option<PathBuf>,
}

impl Share<'_> {
    /// Servers go by many names, so only the paths on them are compared.
    fn differs_from(&self, other: &Self) -> bool {
        let places = self.place.as_ref().zip(other.place.as_ref());
        self.mount.kind == other.mount.kind && places.is_some_and(|(own, others)| own != others)
    }
}

/// What a host has mounted, and where some folders lie on it.
#[derive(Clone, Debug, Default)]
pub struct Folders {
    pub mounted: Vec<Mount>,
    /// What /etc/fstab and systemd's mount units list.
    pub declared: Vec<Mount>,
    /// The host's name, and each of its addresses.
    pub own_names: Vec<String>,
    /// By a bind mount's source or a volume's name: its path, with every link resolved.
    pub real_paths: BTreeMap<String, String>,
}

impl Folders {
    fn path(&self, source: &str) -> Option<&Path> {
        self.real_paths.get(source).map(Path::new)
    }

    /// `None` if any of its files are on this host's own disks.
    pub fn share(&self, source: &str) -> Option<Share<'_>> {
        let path = self.path(source)?;
        // A later mount hides an earlier one.
        let mount = self.mounted.iter().rfind(|it| path.starts_with(&it.target))?;
        let is_elsewhere = |it: &Mount| it.is_shared() && !it.is_served_by(&self.own_names);
        let mut inside = self.mounted.iter().filter(|it| it.target.starts_with(path));
        let is_whole =
            inside.all(|it| it.target == path || it.kind == "autofs" || is_elsewhere(it));
        let below = path.strip_prefix(&mount.target).ok()?;
        let place = mount.export().map(|(_, top)| Path::new(top.trim_matches('/')).join(below));
        (is_elsewhere(mount) && is_whole).then_some(Share { mount, place })
    }

    /// The mount that should hold the folder, and is not there.
    pub fn missing_mount(&self, source: &str) -> Option<&Mount> {
        let path = self.path(source)?;
        let is_expected = |it: &Mount| it.is_shared() || !it.has_option("noauto");
        self.declared.iter().find(|it| {
            path.starts_with(&it.target)
                && !it.is_root()
                && is_expected(it)
                && !it.is_among(&self.mounted)
        })
    }

    /// What is not mounted for the folder here, if other nodes have it on `usual`.
    pub fn lacks<'a>(&'a self, source: &str, usual: Option<&Share<'a>>) -> Option<&'a Mount> {
        let path = self.path(source)?;
        let is_lacking = |usual: &&Share| match self.share(source) {
            Some(own) => own.differs_from(usual),
            // The file server itself has the files in the exported folder, or mounts that again.
            None => {
                let is_exported = usual.place.as_ref().is_some_and(|place| path.ends_with(place));
                !(usual.mount.is_served_by(&self.own_names)
                    && (is_exported || usual.mount.is_among(&self.mounted)))
            }
        };
        self.missing_mount(source).or(usual.filter(is_lacking).map(|it| it.mount))
    }

    /// Whether something mounts it again at the next boot, as far as can be seen.
    pub fn is_permanent(&self, mount: &Mount) -> bool {
        let is_automatic = |it: &Mount| it.kind == "autofs" && mount.target.starts_with(&it.target);
        self.declared.iter().any(|it| it.target == mount.target)
            || self.mounted.iter().any(is_automatic)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FOLDER: &str = "/mnt/my files/app";
    const NFS: &str = r"nas:/export /mnt/my\040files nfs4 rw,addr=10.0.0.9 0 0";

    fn host(mounted: &str, declared: &str) -> Folders {
        Folders {
            mounted: Mount::table(&format!("/dev/sda1 / ext4 rw 0 0\n{mounted}")),
            declared: Mount::table(declared),
            own_names: vec!["10.0.0.5".into()],
            real_paths: [(FOLDER.into(), FOLDER.into())].into(),
        }
    }

    #[test]
    fn the_file_system_decides_whether_a_folder_is_shared() {
        for (mounted, is_shared) in [
            ("", false),
            (NFS, true),
            ("10.0.0.5,10.0.0.6:/ /mnt ceph rw", true),
            ("ceph-fuse /mnt fuse.ceph-fuse rw", true),
            ("localhost:/gv0 /mnt fuse.glusterfs rw", true),
            (r"mfs\043master:9421 /mnt fuse rw", true),
            ("systemd-1 /mnt autofs rw\n//nas/files /mnt cifs rw", true),
            ("me:/export /mnt nfs rw,addr=10.0.0.5", false),
            ("root@localhost:/srv /mnt fuse.sshfs rw", false),
            ("/a:/b /mnt fuse.mergerfs rw", false),
            ("nas:/export /mnt/my nfs rw", false),
            ("nas:/roots/a / nfs rw", false),
            ("nas:/export /mnt nfs rw\n/dev/sdb /mnt ext4 rw", false),
            ("nas:/export /mnt nfs rw\n/dev/sdb /mnt/my\\040files/app/db xfs rw", false),
        ] {
            assert_eq!(host(mounted, "").share(FOLDER).is_some(), is_shared, "{mounted}");
        }
    }

    #[test]
    fn a_bare_folder_and_another_export_are_not_the_share_and_its_server_has_it() {
        let usual = host(NFS, "");
        let lacks = |host: &Folders| host.lacks(FOLDER, usual.share(FOLDER).as_ref()).is_some();
        assert!(!lacks(&host(&NFS.replace("nas:", "10.0.0.9:"), "")));
        assert!(lacks(&host("", "")));
        assert!(lacks(&host(&NFS.replace("/export", "/export/b"), "")));

        let mut server = Folders { own_names: vec!["10.0.0.9".into()], ..host("", "") };
        assert!(lacks(&server));
        server.real_paths.insert(FOLDER.into(), "/export/app".into());
        assert!(!lacks(&server));
    }

    #[test]
    fn fstab_alone_shows_that_a_mount_is_missing() {
        for (mounted, declared, is_missing) in [
            ("", NFS, true),
            (NFS, NFS, false),
            ("systemd-1 /mnt autofs rw", "nas:/a /mnt/ nfs noauto,x-systemd.automount", true),
            ("", "/dev/sdb /mnt ext4 nofail", true),
            ("", "/dev/sdb /mnt ext4 noauto", false),
            ("", "# /dev/sdb /mnt ext4 defaults\n/swap none swap sw", false),
        ] {
            let host = host(mounted, declared);
            assert_eq!(host.lacks(FOLDER, None).is_some(), is_missing, "{declared}");
        }
    }
}
