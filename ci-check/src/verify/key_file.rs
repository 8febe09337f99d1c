//! Whether `ssh` can use the login key. It is stricter about the file than our own client is.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};

use ssh_key::{PrivateKey, PublicKey};

use super::mangled::{self, Cause};
use crate::outcome::Unusable;

const MAX_KEY_BYTES: u64 = 64 * 1024;
const BEGIN: &str = "-----BEGIN OPENSSH PRIVATE KEY-----\n";
const END: &str = "\n-----END OPENSSH PRIVATE KEY-----\n";

/// The text is empty unless it is a regular file: a pipe can be read only once.
fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if path.metadata()?.is_file() {
        File::open(path)?.take(MAX_KEY_BYTES).read_to_end(&mut bytes)?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Explains a key that our own client could not load.
pub fn why_mangled(path: &Path) -> Option<Unusable> {
    let (why, hint) = mangled::private_key(&read(path).ok()?)?;
    Some(Unusable::new(format!("cannot log in with {}: {why}", path.display()), hint))
}

/// Checks a key that our own client has loaded, and that the written config will name.
pub fn require_usable_by_ssh(path: &Path) -> Result<(), Unusable> {
    let Some((why, hint)) = flaw(path, &read(path).unwrap_or_default()) else { return Ok(()) };
    let key = path.display();
    let problem =
        format!("ssh cannot load the key {key}, so the written config would not work: {why}");
    Err(Unusable::new(problem, hint))
}

fn flaw(path: &Path, text: &str) -> Option<Cause> {
    if text.is_empty() || ["/dev/fd", "/dev/stdin", "/proc"].iter().any(|it| path.starts_with(it)) {
        return Some((
            "it is a pipe or an open descriptor, which later steps do not have",
            "write the key to a file: (umask 077; printf '%s\\n' \"$KEY\" > key)",
        ));
    }
    // It selects a key in the agent.
    if PublicKey::from_openssh(text.trim()).is_ok() || text.contains("-cert-v01@") {
        return None;
    }
    let (file, ours) =
        (fs::metadata(path).ok()?, tempfile::tempfile().and_then(|it| it.metadata()).ok()?);
    if file.uid() == ours.uid() && file.mode() & 0o077 != 0 {
        return Some(("other users may read or write it", "chmod 600 the file"));
    }
    if text.contains(BEGIN.trim_end()) && !(text.starts_with(BEGIN) && text.contains(END)) {
        return Some(if text.contains('\r') {
            ("its lines end in CRLF", "remove the carriage returns: tr -d '\\r'")
        } else if text.starts_with(BEGIN) && text.ends_with(END.trim_end()) {
            ("it has no newline at its end", "write it with one: printf '%s\\n' \"$KEY\" > key")
        } else {
            (
                "a BOM, a blank line or spaces stand around its BEGIN or END line",
                "remove them, or copy the original file again",
            )
        });
    }
    // ssh offers the public key that lies beside the file, and then cannot sign for it.
    let beside = read(&path.with_added_extension("pub")).unwrap_or_default();
    let key = PrivateKey::from_openssh(text).ok();
    if let (Ok(public), Some(key)) = (PublicKey::from_openssh(beside.trim()), &key)
        && public.key_data() != key.public_key().key_data()
    {
        return Some(("the .pub file beside it belongs to another key", "delete that .pub file"));
    }
    let is_encrypted = key.map_or(text.contains("ENCRYPTED"), |key| key.is_encrypted());
    (!is_encrypted && is_refused_by_openssh(path)).then_some((
        "this machine's OpenSSH does not take its format, type or size",
        "see why with `ssh-keygen -y -f FILE`; a key from `ssh-keygen -t ed25519` works everywhere",
    ))
}

/// What else OpenSSH refuses depends on its version and build, so ask ssh-keygen, if installed.
fn is_refused_by_openssh(path: &Path) -> bool {
    let mut command = Command::new("ssh-keygen");
    command.args(["-y", "-P", "", "-f"]).arg(path).stdin(Stdio::null());
    command.output().is_ok_and(|output| !output.status.success())
}
