//! Unlocking a manager's key file.
//!
//! With autolock on, a manager's TLS key is encrypted PKCS#8, whose passphrase is the unlock key.
//! Its PEM headers hold the keys to the Raft log, sealed with the same key.

use base64::prelude::{BASE64_STANDARD, Engine};
use crypto_secretbox::aead::Aead;
use crypto_secretbox::{KeyInit, XSalsa20Poly1305};
use pkcs8::{EncryptedPrivateKeyInfoRef, PrivateKeyInfoRef, SecretDocument, pkcs5};
use swarmctl_core::plan::protocol::KeyFit;

/// Protobuf framing: the algorithm (NaCl's secretbox), then 48 bytes of data.
const SEALED_DATA: [u8; 4] = [0x08, 1, 0x12, 48];
const SEALED_NONCE: [u8; 2] = [0x1a, 24];
const PLAIN_DATA: [u8; 2] = [0x12, 32];

pub fn fit(pem: &str, passphrase: &[u8]) -> KeyFit {
    decrypt(pem, passphrase).err().unwrap_or(KeyFit::Fits)
}

fn decrypt(pem: &str, passphrase: &[u8]) -> Result<SecretDocument, KeyFit> {
    // PEM parsers refuse headers.
    let body: String = pem.lines().filter(|line| !line.contains([':', '-'])).collect();
    let der = BASE64_STANDARD.decode(body).unwrap_or_default();
    let key = EncryptedPrivateKeyInfoRef::try_from(der.as_slice()).or(Err(KeyFit::Unknown))?;
    match key.decrypt(passphrase) {
        Ok(plain) if PrivateKeyInfoRef::try_from(plain.as_bytes()).is_ok() => Ok(plain),
        Err(pkcs8::Error::EncryptedPrivateKey(
            pkcs5::Error::UnsupportedAlgorithm { .. }
            | pkcs5::Error::AlgorithmParametersInvalid { .. },
        )) => Err(KeyFit::Unknown),
        _ => Err(KeyFit::DoesNotFit),
    }
}

/// The file as it would be without autolock. Version 0 is older than the cluster's unlock key, so
/// the manager locks the file again as soon as it has a leader.
pub fn unlocked(pem: &str, passphrase: &[u8]) -> Result<String, KeyFit> {
    let body = BASE64_STANDARD.encode(decrypt(pem, passphrase)?.as_bytes());
    // node_key.sh looks for this header, which Swarm drops when it next writes the file.
    let mut headers = "swarmctl-unlocked: true\n".to_owned();
    for (name, value) in pem.lines().filter_map(|line| line.split_once(": ")) {
        let value = match name {
            "kek-version" => "0".to_owned(),
            "raft-dek" | "raft-dek-pending" => unseal(value, passphrase).ok_or(KeyFit::Unknown)?,
            _ => value.to_owned(),
        };
        headers += &format!("{name}: {value}\n");
    }
    Ok(format!("-----BEGIN PRIVATE KEY-----\n{headers}\n{body}\n-----END PRIVATE KEY-----\n"))
}

/// The keys to the Raft log, from a key file that is not locked. There are two during their
/// rotation.
pub fn log_keys(pem: &str) -> Vec<XSalsa20Poly1305> {
    let headers = pem.lines().filter_map(|line| line.split_once(": "));
    let key = |(_, value)| {
        let record = BASE64_STANDARD.decode(value).ok()?;
        XSalsa20Poly1305::new_from_slice(record.strip_prefix(&PLAIN_DATA)?).ok()
    };
    headers.filter(|(name, _)| name.starts_with("raft-dek")).filter_map(key).collect()
}

fn unseal(header: &str, key: &[u8]) -> Option<String> {
    let record = BASE64_STANDARD.decode(header).ok()?;
    let (data, rest) = record.strip_prefix(&SEALED_DATA)?.split_at_checked(48)?;
    let nonce: [u8; 24] = rest.strip_prefix(&SEALED_NONCE)?.try_into().ok()?;
    let plain = XSalsa20Poly1305::new_from_slice(key).ok()?.decrypt(&nonce.into(), data).ok()?;
    Some(BASE64_STANDARD.encode([&PLAIN_DATA[..], &plain].concat()))
}
