//! Renewing a certificate and cutting a log, on a swarm folder that is made here.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use crypto_secretbox::{KeyInit, XSalsa20Poly1305};
use jiff::{SignedDuration, Timestamp};
use prost::Message;
use swarmctl_core::cluster::Role;
use swarmctl_core::plan::record::Mend;

use super::history::{Cluster, Named, Object, Request, RootCa, Spec, StoreAction};
use super::nodes::Node;
use super::wire::{ENTRY, Entry, MEMBERSHIP_CHANGE, Member, MembershipChange, Sealed, log_file};
use super::*;
use crate::live::store::certificate;
use crate::live::store::mutations::{for_seeds, mutate};

const LOG: &str = "swarm/raft/wal-v3-encrypted/0.wal";
const LOG_KEY: [u8; 32] = [7; 32];

/// Returns the CA's key, and a manager's certificate that lasts a day.
fn issue(dir: &Path) -> (String, String) {
    let script = "for it in ca node; do openssl ecparam -name prime256v1 -genkey -out $it; done
        openssl req -x509 -key ca -subj /CN=swarm-ca -out root
        openssl req -x509 -key node -subj /O=c/OU=swarm-manager/CN=m1 -CA root -CAkey ca -days 1";
    let own = duct::cmd!("sh", "-ec", script).dir(dir).read().unwrap();
    (std::fs::read_to_string(dir.join("ca")).unwrap(), own)
}

fn key_file() -> String {
    format!("raft-dek: {}", BASE64_STANDARD.encode([&[0x12, 32], &LOG_KEY[..]].concat()))
}

fn secret(name: &str) -> StoreAction {
    let spec = Spec { annotations: Named { name: name.into() } };
    StoreAction { secret: Some(Object { spec }), ..StoreAction::default() }
}

fn node(kind: i32, role: i32) -> StoreAction {
    StoreAction {
        kind,
        node: Some(Node { id: "m1".into(), role, ..Node::default() }),
        ..StoreAction::default()
    }
}

/// A sole manager's folder, with one entry for each of `actions` after those of its founding.
fn folder(dir: &Path, actions: Vec<StoreAction>) -> SwarmFolder {
    let (key, own) = issue(dir);
    let member = Member {
        raft_id: 9,
        node_id: "m1".into(),
        address: "10.0.0.1:2377".into(),
        status: vec![],
    };
    let seat = MembershipChange { member: Some(member), ..MembershipChange::default() };
    let cluster = Some(Cluster { root_ca: RootCa { key: key.into(), ..RootCa::default() } });
    let founding = [StoreAction { cluster, ..StoreAction::default() }, node(1, 1)];
    let requests = founding
        .into_iter()
        .chain(actions)
        .map(|it| (0, Request { actions: vec![it] }.encode_to_vec()));
    let payloads = [(MEMBERSHIP_CHANGE, seat.encode_to_vec())].into_iter().chain(requests);
    let entries = payloads.zip(1..).map(|((kind, plain), index)| {
        let data = Sealed::seal(&XSalsa20Poly1305::new(&LOG_KEY.into()), &plain).unwrap();
        (ENTRY, Entry { kind, term: 1, index, data }.encode_to_vec())
    });
    SwarmFolder([(LOG.into(), log_file(entries)), (CERTIFICATE.into(), own.into())].into())
}

#[test]
fn only_a_members_own_certificate_is_renewed_and_openssl_accepts_it() {
    let (dir, now) =
        (tempfile::tempdir().unwrap(), Timestamp::now() + SignedDuration::from_hours(48));
    let renewed = |actions| {
        let mut folder = folder(dir.path(), actions);
        assert!(folder.is_expiring(now));
        folder.renew(&folder.authority(&key_file()), now).map(|()| folder)
    };
    assert!(renewed(vec![node(3, 1)]).is_err() && renewed(vec![node(2, 0)]).is_err());
    let mut own = renewed(vec![]).unwrap();
    let pem = own.text(CERTIFICATE);
    assert_eq!(certificate::holder(&pem), Some((NodeId("m1".into()), Role::Manager)));
    let verify =
        duct::cmd!("openssl", "verify", "-CAfile", "root", "-attime", now.as_second().to_string());
    assert_eq!(verify.dir(dir.path()).stdin_bytes(pem).read().unwrap(), "stdin: OK");

    let stranger = folder(dir.path(), vec![]).authority(&key_file());
    assert!(own.renew(&stranger, now).is_err());
}

#[test]
fn a_cut_never_loses_a_change_without_saying_so() {
    let dir = tempfile::tempdir().unwrap();
    let mut whole = folder(dir.path(), ["a", "b", "c"].map(secret).into());
    // Docker makes the file longer than its records.
    let length = whole.0[LOG].len();
    whole.0.get_mut(LOG).unwrap().resize(length + 64, 0);
    let mend = Mend { may_cut_log: true, ..Mend::default() };
    let keys = node_key::log_keys(&key_file());
    let mut cuts = 0;
    for at in (0..length).filter(|at| at % 7 == 0 || length - at < 120) {
        let mut torn = whole.clone();
        torn.0.get_mut(LOG).unwrap()[at] ^= 0x55;
        let Ok(outlook) = torn.mend(&mend, &key_file(), None, Timestamp::now()) else { continue };
        let kept = History::read(&torn, &keys).kept.len();
        assert!(kept >= 2 && (kept == 6 || !outlook.losses.is_empty()), "at {at}: {outlook:?}");
        assert!(
            kept > 4 || outlook.losses.contains(&"the later changes to secret c".into()),
            "at {at}"
        );
        cuts += usize::from(kept < 6);
    }
    assert!(cuts > 10);
}

/// Damages the log's bytes, or a payload before it is sealed, so that the checksums still fit.
fn damaged(rng: &mut fastrand::Rng, whole: &SwarmFolder, history: &History) -> SwarmFolder {
    let words: &[&[u8]] = &[&[0xff; 9], &[0x12, 0x7f], &[0x0b], &[0x1a, 0x02, 0x20, 0x01]];
    let (mut folder, chosen) = (whole.clone(), rng.usize(..history.kept.len() * 2));
    let entries = history.kept.iter().enumerate().map(|(place, change)| {
        let mut plain = change.plain.clone();
        if place == chosen {
            mutate(rng, &mut plain, words);
        }
        let data = Sealed::seal(&XSalsa20Poly1305::new(&LOG_KEY.into()), &plain).unwrap();
        (ENTRY, Entry { data, ..change.entry.clone() }.encode_to_vec())
    });
    let mut log = log_file(entries);
    if chosen >= history.kept.len() {
        mutate(rng, &mut log, words);
    }
    if rng.u8(..8) == 0 {
        folder.0.insert(
            "swarm/raft/snap-v3-encrypted/0.snap".into(),
            log[rng.usize(..=log.len())..].into(),
        );
    }
    folder.0.insert(LOG.into(), log);
    folder
}

#[test]
fn a_damaged_log_is_refused_or_rewritten_with_every_change() {
    let dir = tempfile::tempdir().unwrap();
    let whole = folder(dir.path(), vec![secret("a"), node(2, 1), secret("b")]);
    let (key, keys, mut rewritten) = (key_file(), node_key::log_keys(&key_file()), 0);
    let history = History::read(&whole, &keys);
    let subjects = |folder: &SwarmFolder| -> Vec<_> {
        let kept = History::read(folder, &keys).kept;
        kept.iter().flat_map(|it| it.actions()).map(|it| it.subject()).collect()
    };
    for_seeds(400, |rng| {
        let mut folder = damaged(rng, &whole, &history);
        let (before, files) = (subjects(&folder), folder.0.clone());
        let _ = (folder.nodes(&key), folder.node_id(), folder.address());
        let mend = Mend { may_cut_log: true, ..Mend::default() };
        let _ = folder.clone().mend(&mend, &key, None, Timestamp::now());
        match folder.pause(&[NodeId("m1".into())].into(), &key) {
            Ok(()) => rewritten += 1,
            Err(_) => assert!(folder.0 == files),
        }
        assert_eq!(subjects(&folder), before);
    });
    assert!(rewritten > 20, "{rewritten}");
}
