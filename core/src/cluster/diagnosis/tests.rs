//! Each cause from the evidence that shows it, on a swarm without a leader.

use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::cluster::addresses::Interface;
use crate::cluster::hazards::Disk;

fn diagnose(change: impl FnOnce(&mut HostFacts)) -> Diagnosis {
    let mut facts = HostFacts::default();
    change(&mut facts);
    let hosts = [("m1".to_owned(), HostStatus::EngineDown("no socket".into()))].into();
    let examination = Examination {
        snapshot: &Snapshot { now: Timestamp::UNIX_EPOCH + SignedDuration::from_hours(9), hosts },
        facts: &[("m1".to_owned(), Ok(facts))].into(),
        peer_report: &PeerReport::default(),
        provisioned: &BTreeSet::new(),
    };
    examination.of("m1").unwrap()
}

fn at(own: &str, announced: &str) -> Diagnosis {
    diagnose(|facts| {
        let interface =
            Interface { name: "eth0".into(), address: own.parse().unwrap(), prefix_length: 24 };
        facts.member.networks.interfaces = vec![interface];
        facts.member.networks.joined_with.advertise = format!("{announced}:2377").parse().ok();
    })
}

#[test]
fn a_cause_comes_before_its_effect() {
    let expire = |facts: &mut HostFacts| {
        facts.daemon.is_stopped = true;
        facts.certificate = Some((Timestamp::UNIX_EPOCH, Timestamp::UNIX_EPOCH));
    };
    assert_eq!(diagnose(|facts| facts.daemon.is_stopped = true).cause, Ailment::Stopped);
    assert_eq!(diagnose(expire).cause, Ailment::ExpiredCertificate);
    let full = diagnose(|facts| {
        expire(facts);
        facts.disks.push(Disk { size_mib: 9000, ..Disk::default() });
    });
    assert_eq!(full.cause, Ailment::FullDisk);
}

#[test]
fn an_unknown_cause_gets_the_log_and_no_guess() {
    let found = diagnose(|facts| facts.daemon.last_errors = vec!["level=error msg=odd".into()]);
    assert_eq!(found.cause, Ailment::Unknown);
    assert!(found.message.ends_with("the cause is unknown; its last errors: level=error msg=odd"));
}

#[test]
fn an_address_that_is_translated_outside_the_host_has_not_changed() {
    assert_eq!(at("10.0.0.5", "203.0.113.5").cause, Ailment::Unknown);
    assert_eq!(
        at("10.0.0.5", "10.0.0.4").message,
        "the address of m1 has changed from 10.0.0.4 to 10.0.0.5"
    );
    assert!(at("198.51.100.5", "203.0.113.5").hint.text().contains("--advertise-addr IP"));
}
