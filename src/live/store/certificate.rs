//! A node's swarm certificate.

use jiff::{SignedDuration, Timestamp};
use p256::SecretKey;
use p256::ecdsa::signature::{Signer, Verifier};
use p256::ecdsa::{DerSignature, SigningKey};
use p256::pkcs8::DecodePrivateKey;
use swarmctl_core::cluster::{NodeId, Role};
use x509_cert::Certificate;
use x509_cert::der::asn1::{Any, BitString};
use x509_cert::der::pem::{self, LineEnding};
use x509_cert::der::{self, DateTime, Decode, DecodePem, Encode};
use x509_cert::time::Time;

const END: &str = "-----END CERTIFICATE-----";
/// Swarm backdates its own by as much, for the clocks that are behind.
const BACKDATE: SignedDuration = SignedDuration::from_hours(1);

/// The node's own certificate, and the rest of its chain.
fn first(pem: &str) -> Option<(Certificate, &str)> {
    let (own, chain) = pem.split_at(pem.find(END)? + END.len());
    Some((Certificate::from_pem(own).ok()?, chain.trim_start()))
}

/// When the first certificate in `pem` begins and ends to be valid.
pub fn validity(pem: &str) -> Option<(Timestamp, Timestamp)> {
    let validity = *first(pem)?.0.tbs_certificate().validity();
    let at = |time: Time| Timestamp::UNIX_EPOCH.checked_add(time.to_unix_duration()).ok();
    at(validity.not_before).zip(at(validity.not_after))
}

pub fn holder(pem: &str) -> Option<(NodeId, Role)> {
    let subject = first(pem)?.0.tbs_certificate().subject().to_string();
    let field = |name: &str| subject.split([',', '+']).find_map(|part| part.strip_prefix(name));
    let role = if field("OU=")? == "swarm-manager" { Role::Manager } else { Role::Worker };
    Some((NodeId(field("CN=")?.to_owned()), role))
}

/// The key of a swarm's CA. Docker makes only P-256 keys.
#[derive(Clone)]
pub struct CaKey(SigningKey);

impl CaKey {
    pub fn parse(pem: &[u8]) -> Option<Self> {
        let pem = str::from_utf8(pem).ok()?;
        // OpenSSL puts the curve's parameters before the key.
        let pem = pem.get(pem.rfind("-----BEGIN")?..)?;
        let key =
            SecretKey::from_sec1_pem(pem).ok().or_else(|| SecretKey::from_pkcs8_pem(pem).ok());
        key.map(|key| Self(key.into()))
    }

    pub fn has_signed(&self, pem: &str) -> bool {
        let verify = || {
            let (certificate, _) = first(pem)?;
            let signature = DerSignature::from_bytes(certificate.signature().as_bytes()?).ok()?;
            let signed = certificate.tbs_certificate().to_der().ok()?;
            self.0.verifying_key().verify(&signed, &signature).ok()
        };
        verify().is_some()
    }

    /// The same certificate for as long again, from `now`. Only what this key has signed before is
    /// signed again, so a host gains no right by editing its certificate.
    pub fn renew(&self, pem: &str, now: Timestamp) -> Option<String> {
        let (certificate, chain) = first(pem).filter(|_| self.has_signed(pem))?;
        let (from, until) = validity(pem)?;
        let period = [now - BACKDATE, now.checked_add(until.duration_since(from)).ok()?];
        let signed = self.sign_for(&certificate, period).ok()?;
        Some(pem::encode_string("CERTIFICATE", LineEnding::LF, &signed).ok()? + chain)
    }

    fn sign_for(&self, certificate: &Certificate, period: [Timestamp; 2]) -> der::Result<Vec<u8>> {
        let time = |at: Timestamp| {
            DateTime::from_unix_duration(at.as_duration().unsigned_abs()).map(Time::from)
        };
        let tbs = certificate.tbs_certificate();
        let (old, mut fields) = (tbs.validity().to_der()?, Vec::<Any>::from_der(&tbs.to_der()?)?);
        for field in &mut fields {
            if field.to_der()? == old {
                *field = Any::encode_from(&[time(period[0])?, time(period[1])?])?;
            }
        }
        let signature: DerSignature = self.0.sign(&fields.to_der()?);
        [
            Any::encode_from(&fields)?,
            Any::encode_from(certificate.signature_algorithm())?,
            Any::encode_from(&BitString::from_bytes(signature.as_bytes())?)?,
        ]
        .to_der()
    }
}
