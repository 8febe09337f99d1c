//! Storing and pruning backups, and opening those that are whole, damaged, foreign or encrypted.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;
use swarmctl_core::config::Config;
use tempfile::TempDir;

use super::*;

const FORMAT_1: &str = r#"{"format":1,"cluster_id":"abc","node":"manager-2","taken_at":"2026-01-02T03:04:05Z","is_autolocked":true}"#;
const WAL: (&str, &str) = ("swarm/raft/wal-v3-encrypted/0.wal", "log");

fn pack(files: &[(&str, &str)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        tar.append_data(&mut header, path, text.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

fn ssh_key(dir: &TempDir, name: &str, passphrase: &str) -> PathBuf {
    let path = dir.path().join(name);
    let options = ["-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f"];
    assert!(Command::new("ssh-keygen").args(options).arg(&path).status().unwrap().success());
    path
}

#[test]
fn opens_format_1_and_names_what_is_wrong_with_other_archives() {
    let whole = pack(&[("manifest.json", FORMAT_1), WAL]);
    let taken_at = "2026-01-02T03:04:05Z".parse().unwrap();
    assert_eq!(
        archive::inspect(&whole).map(|it| it.0),
        Ok(Manifest::new("abc", "manager-2", taken_at, true, false))
    );
    for (bytes, cause) in [
        (whole[..whole.len() - 4].to_vec(), "truncated"),
        (b"notes".to_vec(), "not a swarmctl backup"),
        (pack(&[WAL]), "does not start with a manifest"),
        (pack(&[("manifest.json", r#"{"format":3}"#), WAL]), "has format 3"),
        (pack(&[("manifest.json", FORMAT_1)]), "no Raft state"),
        (pack(&[("manifest.json", FORMAT_1), WAL, ("etc/motd", "")]), "etc/motd"),
    ] {
        let message = archive::inspect(&bytes).err().unwrap().message;
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn an_encrypted_backup_opens_only_whole_and_with_its_key() {
    let dir = TempDir::new().unwrap();
    let key = ssh_key(&dir, "key", "");
    let public = fs::read_to_string(key.with_extension("pub")).unwrap();
    let plain = pack(&[("manifest.json", FORMAT_1), WAL]);
    let sealed = encryption::encrypt(&encryption::recipients(&[public]).unwrap(), &plain).unwrap();
    let path = dir.path().join("swarm-1.tar.gz.age");
    files::replace(&path, &sealed, 0o600).unwrap();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    fs::write(&key, fs::read_to_string(&key).unwrap().replace('\n', " \r\n")).unwrap();
    let sums = format!("\u{feff}{} *renamed\r\n", checksum(&sealed).to_uppercase());
    fs::write(sidecar(&path), sums).unwrap();
    assert_eq!(open(&path, Some(&key)).unwrap().archive, plain);

    let refuses = |identity: Option<&Path>, cause: &str| {
        let message = open(&path, identity).err().unwrap().message;
        assert!(message.contains(cause), "{message}");
    };
    refuses(None, "is encrypted");
    refuses(Some(&ssh_key(&dir, "other", "")), "not encrypted to the key");
    refuses(Some(&ssh_key(&dir, "protected", "passphrase")), "protected by a passphrase");
    refuses(Some(&key.with_extension("pub")), "neither an age identity");
    fs::write(&path, &sealed[..sealed.len() - 9]).unwrap();
    refuses(Some(&key), "does not match its .sha256");
    fs::remove_file(sidecar(&path)).unwrap();
    refuses(Some(&key), "truncated");
}

fn swarm(dir: &TempDir, id: &str, keep: usize) -> Config {
    let text = format!("version = 1\ncluster.id = '{id}'\nbackup.keep = {keep}");
    let mut config = Config::parse_unchecked(&text).unwrap();
    config.backup.dir = dir.path().into();
    config
}

fn store(config: &Config, id: &str) -> PathBuf {
    Written::new(config, id, b"state", None).unwrap().0.accept().unwrap()
}

fn names(dir: &TempDir) -> Vec<String> {
    let entries = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = entries.map(|name| name.into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn only_this_swarms_older_backups_are_pruned() {
    let dir = TempDir::new().unwrap();
    let (ours, theirs) = (swarm(&dir, "abc", 2), swarm(&dir, "abcd", 2));
    let released = |day: &str, ending: &str, bytes: &[u8]| {
        let path = dir.path().join(format!("swarm-2025010{day}-000000.{ending}"));
        fs::write(&path, bytes).unwrap();
        path
    };
    let doomed = [
        released("1", "tar.gz", &pack(&[("manifest.json", FORMAT_1), WAL])),
        store(&ours, "20260101-000000"),
    ];
    released("2", "tar.gz", &pack(&[("manifest.json", &FORMAT_1.replace("abc", "xyz")), WAL]));
    released("3", "tar.gz.age", b"age-encryption.org/v1");
    released("4", "tar.gz", b"damaged");
    fs::create_dir(dir.path().join("swarm-20250105-000000-abc.tar.gz")).unwrap();
    store(&theirs, "20250106-000000");
    store(&ours, "20260102-000000");
    Written::new(&ours, "20260103-000000", b"unproven", None).unwrap();
    // The clock was ahead for these.
    store(&ours, "20990101-000000");
    store(&ours, "20990102-000000");
    let new = store(&ours, "20260104-000000");
    let mut expected = names(&dir);
    expected.retain(|name| !name.contains("-20250101-") && !name.contains("-20260101-"));

    assert_eq!(prune(&ours, &new).unwrap(), doomed);
    assert_eq!(names(&dir), expected);
    assert_eq!(prune(&swarm(&dir, "abc", 1), &new).unwrap().len(), 1);
    assert!(new.exists());
}

#[test]
fn a_backup_has_its_name_only_once_accepted_and_no_part_of_a_file_stays() {
    let dir = TempDir::new().unwrap();
    let config = swarm(&dir, "abc", 1);
    fs::create_dir(dir.path().join(".partial-abc")).unwrap();
    fs::write(dir.path().join(".partial-abc/.tmp1"), "of a killed backup").unwrap();

    let name = "swarm-20260101-000000-abc.tar.gz";
    let written = Written::new(&config, "20260101-000000", b"state", None).unwrap().0;
    assert_eq!(names(&dir), [format!("{name}.failed")]);
    written.accept().unwrap();
    assert_eq!(names(&dir), [name.into(), format!("{name}.sha256")]);

    fs::create_dir(dir.path().join("swarm-20260102-000000-abc.tar.gz.sha256")).unwrap();
    let before = names(&dir);
    assert!(Written::new(&config, "20260102-000000", b"state", None).unwrap().0.accept().is_err());
    assert_eq!(names(&dir), before);
}
