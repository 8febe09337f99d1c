//! OpenSSH's decision about a presented host key or certificate.

use std::time::{SystemTime, UNIX_EPOCH};

use ssh_key::public::KeyData;
use ssh_key::{Algorithm, Certificate, PublicKey};

use super::endpoint::canonical;
use super::{Endpoint, KeyLine, KnownHosts, Role, fingerprint, lists};

pub(crate) enum Judgement {
    Trusted,
    /// It lists what was expected instead.
    Mismatch(Vec<String>),
    Unpinned,
    Revoked,
}

/// The lines that apply to one endpoint.
#[derive(Clone)]
pub(crate) struct HostPins {
    pub(super) host: String,
    pub(super) exact: Vec<KeyLine>,
    /// Lines for the bare name, when the port is not 22.
    pub(super) fallback: Vec<KeyLine>,
}

impl HostPins {
    pub(crate) fn select(pins: &KnownHosts, endpoint: &Endpoint) -> Self {
        let named = |name: String| {
            let matching = pins.entries.iter().filter(|entry| entry.hosts.matches(&name));
            matching.cloned().collect()
        };
        Self {
            host: canonical(&endpoint.host),
            exact: named(endpoint.known_hosts_name()),
            fallback: endpoint.fallback_name().map(named).unwrap_or_default(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.exact.iter().chain(&self.fallback).all(|entry| entry.role == Role::Revoked)
    }

    /// Like ssh, this ignores the fallback: the bare name has no say in negotiation.
    pub(crate) fn pins_type(&self, algorithm: &Algorithm) -> bool {
        self.exact.iter().any(|entry| {
            entry.role == Role::Pin
                && match (entry.key.algorithm(), algorithm) {
                    (Algorithm::Rsa { .. }, Algorithm::Rsa { .. }) => true,
                    (pinned, _) => pinned == *algorithm,
                }
        })
    }

    pub(crate) fn has_authority(&self) -> bool {
        self.exact.iter().any(|entry| entry.role == Role::Authority)
    }

    pub(crate) fn judge(&self, key: &PublicKey, certificate: Option<&Certificate>) -> Judgement {
        self.judge_by(&self.exact, &self.fallback, key.key_data(), certificate)
    }

    /// Follows `check_host_key` in sshconnect.c: first as a certificate, then as a plain key,
    /// each time turning to the fallback only if the exact name says nothing.
    fn judge_by(
        &self,
        entries: &[KeyLine],
        fallback: &[KeyLine],
        key: &KeyData,
        certificate: Option<&Certificate>,
    ) -> Judgement {
        let signer = certificate.map(Certificate::signature_key);
        if signer.into_iter().chain([key]).any(|key| lists(entries, Role::Revoked, key)) {
            return Judgement::Revoked;
        }
        let fall_back = |certificate| match fallback {
            [] => Judgement::Unpinned,
            _ => self.judge_by(fallback, &[], key, certificate),
        };
        let mut otherwise = Judgement::Unpinned;
        let mut flaw = None;
        if let Some(certificate) = certificate {
            if lists(entries, Role::Authority, certificate.signature_key()) {
                flaw = self.flaw_in(certificate);
                if flaw.is_none() {
                    return Judgement::Trusted;
                }
            } else {
                otherwise = fall_back(Some(certificate));
            }
        }
        if matches!(otherwise, Judgement::Trusted) || lists(entries, Role::Pin, key) {
            return Judgement::Trusted;
        }
        if entries.iter().all(|entry| entry.role != Role::Pin) {
            match (fall_back(None), otherwise) {
                (Judgement::Trusted, _) => return Judgement::Trusted,
                (Judgement::Mismatch(_), _) if flaw.is_some() => {}
                (Judgement::Unpinned, Judgement::Unpinned) => {}
                (judgement, Judgement::Unpinned) | (_, judgement) => return judgement,
            }
        }
        let flaw = flaw.unwrap_or("did not sign this key");
        let describe = |entry: &KeyLine| match entry.role {
            Role::Pin => Some(fingerprint(&entry.key)),
            Role::Authority => Some(format!("authority {} ({flaw})", fingerprint(&entry.key))),
            Role::Revoked => None,
        };
        let expected: Vec<_> = entries.iter().filter_map(describe).collect();
        if expected.is_empty() { Judgement::Unpinned } else { Judgement::Mismatch(expected) }
    }

    fn flaw_in(&self, certificate: &Certificate) -> Option<&'static str> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let principals = certificate.valid_principals();
        if certificate.signature().algorithm() == (Algorithm::Rsa { hash: None }) {
            Some("the certificate is signed with SHA-1")
        } else if certificate.verify_signature().is_err() {
            Some("the certificate's signature is invalid")
        } else if !certificate.cert_type().is_host() {
            Some("the certificate is not a host certificate")
        } else if now < certificate.valid_after() {
            Some("the certificate is not yet valid")
        } else if now >= certificate.valid_before() {
            Some("the certificate has expired")
        } else if principals.is_empty() {
            // OpenSSH 10.3 began to refuse these, and to accept wildcards. Only what every
            // version accepts may pass, since the ssh of a later step can be any of them.
            Some("the certificate names no host; sign it again with ssh-keygen -n HOST")
        } else if !principals.contains(&self.host) {
            Some("the certificate does not name this host exactly")
        } else if !certificate.critical_options().is_empty() {
            Some("the certificate has critical options")
        } else {
            None
        }
    }
}
