//! The host keys in what a command has printed: a console log, a guest agent's answer, or a secret.

use swarmctl_core::cluster::{HostKey, fingerprints_in};

/// A server has a handful. More is some other list, such as a known_hosts file.
pub const MOST_KEYS: usize = 16;

/// A console log also shows login keys, and earlier boots. So if cloud-init has marked the host
/// keys, only the last of its blocks count.
fn marked(text: &str) -> Option<&str> {
    let block = |name| {
        let (_, rest) = text.rsplit_once(&format!("BEGIN SSH HOST KEY {name}"))?;
        Some(rest.split_once("END SSH HOST KEY").map_or(rest, |(block, _)| block))
    };
    block("KEYS").or_else(|| block("FINGERPRINTS"))
}

/// The fingerprints of the public keys in `text`, and those that it spells out.
pub fn fingerprints(text: &str) -> Vec<String> {
    // In JSON, a line break is written out.
    let text = marked(text).unwrap_or(text).replace("\\n", "\n").replace("\\r", "\n");
    let words: Vec<_> = text
        .split(|c: char| c.is_whitespace() || "\"',\u{feff}".contains(c))
        .filter(|word| !word.is_empty())
        .collect();
    let pairs = words.windows(2).filter(|pair| pair[1].starts_with("AAAA"));
    let keys = pairs.filter_map(|pair| HostKey::parse(&pair.join(" ")));
    let mut all: Vec<_> =
        keys.map(|key| key.fingerprint).chain(fingerprints_in(&words.join(" "))).collect();
    all.sort();
    all.dedup();
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(seed: u8) -> HostKey {
        let key = ssh_key::PublicKey::from(ssh_key::public::Ed25519PublicKey([seed; 32]));
        HostKey::parse(&key.to_openssh().unwrap()).unwrap()
    }

    #[test]
    fn each_usual_form_gives_the_host_key_alone() {
        let (HostKey { openssh, fingerprint }, other) = (key(1), key(2).openssh);
        let block = |key: &str| {
            format!(
                "-----BEGIN SSH HOST KEY KEYS-----\r\n{key} root@m1\r\n-----END SSH HOST KEY \
                 KEYS-----\r\n"
            )
        };
        for text in [
            format!("\u{feff}{openssh}  \r\n\r\n"),
            format!("10.0.0.1 {openssh}"),
            format!("256 {fingerprint} root@m1 (ED25519)"),
            format!(r#"{{"exitcode":0,"out-data":"{openssh}\n"}}"#),
            format!("{}ci-info: {other}\n{}login: {other}", block(&other), block(&openssh)),
            format!(
                "{other}\nec2: -----BEGIN SSH HOST KEY FINGERPRINTS-----\nec2: 256 {fingerprint} \
                 x\nec2: -----END SSH HOST KEY FINGERPRINTS-----"
            ),
        ] {
            assert_eq!(fingerprints(&text), [fingerprint.as_str()], "{text}");
        }
        assert!(fingerprints("Booting... ssh-ed25519 AAAAC3Nz SHA256:cutshort").is_empty());
    }
}
