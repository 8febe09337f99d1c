//! Taking one host's keys out of a known_hosts file, and nothing else.

use ssh_key::Algorithm;

use super::hosts::Hosts;
use super::{Endpoint, Role, parse};

/// The file without any plain key for `endpoint`. Unlike `ssh-keygen -R`, it keeps a line for the
/// other hosts that the line names.
pub fn forget(file: &[u8], endpoint: &Endpoint) -> Vec<u8> {
    let name = endpoint.known_hosts_name();
    let rewritten = |line: &[u8]| {
        without(&String::from_utf8_lossy(line), &name).map_or(line.to_vec(), String::into_bytes)
    };
    file.split_inclusive(|byte| *byte == b'\n').flat_map(rewritten).collect()
}

/// ssh may trust a key of a type that we cannot read, such as ML-DSA.
fn hosts_of_newer_pin(text: &str) -> Option<Hosts> {
    let [hosts, kind, base64, ..] = text.split_ascii_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let is_newer = Algorithm::new(kind).is_err() && base64.starts_with("AAAA");
    Hosts::parse(hosts).filter(|_| is_newer && !hosts.starts_with(['@', '#']))
}

/// Returns `None` if the line stays as it is.
fn without(line: &str, name: &str) -> Option<String> {
    let (text, entry) = parse::entries(line).next()?;
    let hosts = match entry {
        Ok(entry) => (entry.role == Role::Pin).then_some(entry.hosts),
        Err(_) => hosts_of_newer_pin(text),
    };
    let hosts = hosts.filter(|hosts| hosts.matches(name))?;
    let Hosts::Patterns(mut patterns) = hosts else { return Some(String::new()) };
    patterns.retain(|pattern| pattern != name);
    if patterns.iter().all(|pattern| pattern.starts_with('!')) {
        return Some(String::new());
    }
    if Hosts::Patterns(patterns.clone()).matches(name) {
        patterns.push(format!("!{name}"));
    }
    Some(line.replacen(text.split_ascii_whitespace().next()?, &patterns.join(","), 1))
}

#[cfg(test)]
mod tests {
    use ssh_key::PublicKey;
    use ssh_key::public::Ed25519PublicKey;

    use super::*;
    use crate::known_hosts::new_line;

    #[test]
    fn only_that_hosts_plain_keys_go() {
        let (key, host) = (PublicKey::from(Ed25519PublicKey([1; 32])), "db-1".parse().unwrap());
        let (hashed, key) = (new_line(&host, &key, true).unwrap(), key.to_openssh().unwrap());
        let kept = format!(
            "@cert-authority db-1 {key}\n@revoked db-1 {key}\n[db-1]:2222 {key}\ndamaged\n"
        );
        let newer = "db-1 ssh-mldsa44-ed25519 AAAAE3NzaC1tbGRzYTQ0LWVkMjU1MTk=\n";
        let before = format!("{kept}DB-1 {key}\n{hashed}{newer}db-1,db-2 {key} both\r\ndb-* {key}");
        let after = format!("{kept}db-2 {key} both\r\ndb-*,!db-1 {key}");
        let with_latin1 = |text: String| [b"# caf\xe9\n", text.as_bytes()].concat();
        assert_eq!(forget(&with_latin1(before), &host), with_latin1(after));
    }
}
