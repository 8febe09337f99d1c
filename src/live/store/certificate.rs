//! A node's swarm certificate.

use jiff::Timestamp;
use x509_cert::Certificate;
use x509_cert::der::DecodePem;
use x509_cert::time::Time;

/// When the first certificate in `pem` begins and ends to be valid.
pub fn validity(pem: &str) -> Option<(Timestamp, Timestamp)> {
    let first = pem.split_inclusive("-----END CERTIFICATE-----").next()?;
    let validity = *Certificate::from_pem(first).ok()?.tbs_certificate().validity();
    let at = |time: Time| Timestamp::UNIX_EPOCH.checked_add(time.to_unix_duration()).ok();
    at(validity.not_before).zip(at(validity.not_after))
}
