//! Opening backups that are whole, damaged, foreign or encrypted.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;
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
    assert_eq!(archive::inspect(&whole), Ok(Manifest::new("abc", "manager-2", taken_at, true)));
    for (bytes, cause) in [
        (whole[..whole.len() - 4].to_vec(), "truncated"),
        (b"notes".to_vec(), "not a swarmctl backup"),
        (pack(&[WAL]), "does not start with a manifest"),
        (pack(&[("manifest.json", r#"{"format":2}"#), WAL]), "has format 2"),
        (pack(&[("manifest.json", FORMAT_1)]), "no Raft state"),
        (pack(&[("manifest.json", FORMAT_1), WAL, ("etc/motd", "")]), "etc/motd"),
    ] {
        let message = archive::inspect(&bytes).unwrap_err().message;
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
    assert_eq!(open(&path, Some(&key)).unwrap().1, plain);

    let refuses = |identity: Option<&Path>, cause: &str| {
        let message = open(&path, identity).unwrap_err().message;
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
