//! age encryption, to age keys and to SSH keys.

use std::io::{self, Read, Write};
use std::path::Path;

use age::stream::StreamWriter;
use age::{DecryptError, Decryptor, Encryptor, Identity, IdentityFile, Recipient, ssh, x25519};
use swarmctl_core::problem::{Cause, Problem, quoted};

use super::damaged;
use crate::files::read_up_to;

const MAX_IDENTITY_BYTES: u64 = 1 << 20;
const WHICH_KEY: &str = "pass --identity with the private key of one of `backup.recipients`";

pub fn is_encrypted(bytes: &[u8]) -> bool {
    bytes.starts_with(b"age-encryption.org/")
}

/// A bad entry is named by its place, since it could be a private key.
#[expect(deprecated, reason = "SSH and X25519 keys are what operators have")]
pub fn recipients(texts: &[String]) -> Result<Vec<Box<dyn Recipient>>, Problem> {
    let parse = |text: &str| -> Option<Box<dyn Recipient>> {
        match text.parse::<x25519::Recipient>() {
            Ok(recipient) => Some(Box::new(recipient)),
            Err(_) => Some(Box::new(text.parse::<ssh::Recipient>().ok()?)),
        }
    };
    let refuse = |place| {
        Cause::Config.problem(
            format!("entry {place} of `backup.recipients` is not a public key that age can use"),
            "give an age1... recipient, an ssh-ed25519 key, or an ssh-rsa key of 2048 bits or more",
        )
    };
    texts.iter().zip(1..).map(|(text, at)| parse(text.trim()).ok_or_else(|| refuse(at))).collect()
}

#[expect(deprecated, reason = "it is used beside the operator's keys, which are no stronger")]
pub fn new_identity() -> x25519::Identity {
    x25519::Identity::generate()
}

pub fn encrypting<W: Write>(
    recipients: &[Box<dyn Recipient>],
    sink: W,
) -> io::Result<StreamWriter<W>> {
    Encryptor::with_recipients(recipients.iter().map(AsRef::as_ref))
        .map_err(|error| io::Error::other(error.to_string()))?
        .wrap_output(sink)
}

pub fn encrypt(recipients: &[Box<dyn Recipient>], plain: &[u8]) -> Result<Vec<u8>, Problem> {
    let seal = || {
        let mut writer = encrypting(recipients, Vec::new())?;
        writer.write_all(plain)?;
        writer.finish()
    };
    seal().map_err(|error| {
        Cause::Backup
            .problem(format!("cannot encrypt the backup: {error}"), "check `backup.recipients`")
    })
}

/// The caller puts the backup's name in front of each message.
pub fn decrypt(bytes: &[u8], identity: Option<&Path>) -> Result<Vec<u8>, Problem> {
    let decryptor = Decryptor::new_buffered(bytes).map_err(damaged)?;
    let path = identity.ok_or_else(|| Cause::Backup.problem("is encrypted", WHICH_KEY))?;
    let identities = identities(path)?;
    let mut reader = decryptor
        .decrypt(identities.iter().map(|identity| &**identity as _))
        .map_err(|error| match error {
            DecryptError::NoMatchingKeys => Cause::Backup
                .problem(format!("is not encrypted to the key in {}", path.display()), WHICH_KEY),
            error => damaged(error),
        })?;
    let mut plain = Vec::new();
    reader.read_to_end(&mut plain).map_err(damaged)?;
    Ok(plain)
}

fn identities(path: &Path) -> Result<Vec<Box<dyn Identity + Send + Sync>>, Problem> {
    let refuse = |why: &str, hint: &str| {
        Cause::Backup.problem(format!("cannot be decrypted: {} {why}", path.display()), hint)
    };
    let protected = || {
        let key = quoted(&path.to_string_lossy());
        let hint = format!("run `age -d -i {key} -o swarm.tar.gz BACKUP`, and use swarm.tar.gz");
        refuse("is protected by a passphrase", &hint)
    };
    let bytes = read_up_to(path, MAX_IDENTITY_BYTES)
        .map_err(|error| refuse(&format!("cannot be read: {error}"), WHICH_KEY))?;
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let text: String =
        lines.filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect();
    if is_encrypted(&bytes) || text.starts_with("-----BEGIN AGE ENCRYPTED FILE") {
        return Err(protected());
    }
    match ssh::Identity::from_buffer(text.as_bytes(), None) {
        Ok(key @ ssh::Identity::Unencrypted(_)) => Ok(vec![Box::new(key)]),
        Ok(ssh::Identity::Unsupported(
            ssh::UnsupportedKey::Type(_) | ssh::UnsupportedKey::Hardware(_),
        )) => Err(refuse("is a type of SSH key that age cannot use", WHICH_KEY)),
        Ok(_) => Err(protected()),
        Err(_) => IdentityFile::from_buffer(text.as_bytes())
            .ok()
            .and_then(|file| file.into_identities().ok())
            .ok_or_else(|| refuse("is neither an age identity nor an SSH private key", WHICH_KEY)),
    }
}
