//! With autolock on, a manager's TLS key is a legacy encrypted PEM (RFC 1423) whose passphrase is
//! the unlock key.

use aes::Aes256;
use base64::prelude::{BASE64_STANDARD, Engine};
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockModeDecrypt, KeyIvInit};
use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::PrivateKeyDer;

use crate::plan::KeyFit;

pub fn fit(pem: &str, passphrase: &[u8]) -> KeyFit {
    let Some((iv, mut body)) = parse(pem) else {
        return KeyFit::Unknown;
    };
    let first = md5::compute([passphrase, &iv[..8]].concat()).0;
    let second = md5::compute([&first, passphrase, &iv[..8]].concat()).0;
    let Ok(cipher) = cbc::Decryptor::<Aes256>::new_from_slices(&[first, second].concat(), &iv)
    else {
        return KeyFit::Unknown;
    };
    // One wrong passphrase in 256 gives valid padding.
    let der = cipher.decrypt_padded::<Pkcs7>(&mut body).ok();
    match der.and_then(|der| PrivateKeyDer::try_from(der).ok()) {
        None => KeyFit::DoesNotFit,
        Some(key) if any_supported_type(&key).is_ok() => KeyFit::Fits,
        Some(_) => KeyFit::Unknown,
    }
}

fn parse(pem: &str) -> Option<([u8; 16], Vec<u8>)> {
    let iv = pem.lines().find_map(|line| line.strip_prefix("DEK-Info: AES-256-CBC,"))?;
    let body: String = pem.lines().filter(|line| !line.contains([':', '-'])).collect();
    Some((u128::from_str_radix(iv, 16).ok()?.to_be_bytes(), BASE64_STANDARD.decode(body).ok()?))
}
