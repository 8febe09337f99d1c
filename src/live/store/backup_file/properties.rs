//! What the readers of a backup accept, out of seeded damage and seeded archives.

use std::io::Write;
use std::path::Path;
use std::{fs, iter};

use fastrand::Rng;
use flate2::Compression;
use flate2::write::GzEncoder;
use swarmctl_core::plan::protocol::DataKind;
use tar::EntryType;

use super::{archive, item_paths};
use crate::live::store::mutations::{for_seeds, mutate};
use crate::live::store::swarm_state::SwarmFolder;

const MANIFEST: &str = r#"{"format":2,"cluster_id":"abc","node":"m","taken_at":"2026-01-02T03:04:05Z","is_autolocked":false}"#;
const INDEX: &str = r#"{"folder":"a.data","nodes":{"m":{"items":[{"kind":"bind","name":"/srv/a"},
    {"kind":"volume","name":"v"}],"files":{"volume:v":{"name":"m-2.tar.zst","bytes":9}}}}}"#;
const WORDS: &[&[u8]] =
    &[b"../", b"/", b"/..", b"\\u0000", b"\"", b"null", b"99999999999999999999"];

/// The names go into the header unchecked, as another program could write them.
fn entry(kind: EntryType, name: &[u8], link: &[u8], content: &[u8]) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    let fields = header.as_old_mut();
    iter::zip(&mut fields.name, name).for_each(|(to, from)| *to = *from);
    iter::zip(&mut fields.linkname, link).for_each(|(to, from)| *to = *from);
    header.set_entry_type(kind);
    header.set_size(content.len() as u64);
    header.set_mode(0o700);
    header.set_cksum();
    let mut bytes = [header.as_bytes(), content].concat();
    bytes.resize(bytes.len().next_multiple_of(512), 0);
    bytes
}

/// Damages one layer: the gzip stream, the tar inside it, or one of its names or files.
fn damaged_backup(rng: &mut Rng, layer: usize) -> Vec<u8> {
    let mut at = |place: usize, mut bytes: Vec<u8>| {
        if place == layer {
            mutate(rng, &mut bytes, WORDS);
        }
        bytes
    };
    let file = |name: &[u8], content: Vec<u8>| entry(EntryType::Regular, name, b"", &content);
    let files = [
        file(b"manifest.json", at(1, MANIFEST.into())),
        file(&at(2, "swarm/raft/0.wal".into()), "log".into()),
        file(b"data.json", at(3, INDEX.into())),
    ];
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(&at(4, files.concat())).unwrap();
    at(5, gzip.finish().unwrap())
}

fn check_backup(rng: &mut Rng) -> bool {
    let layer = rng.usize(..6);
    let bytes = damaged_backup(rng, layer);
    let Ok((manifest, index)) = archive::inspect(&bytes) else {
        assert_ne!(layer, 0, "a whole backup is refused");
        return false;
    };
    assert!(SwarmFolder::unpack(&bytes).is_ok_and(|folder| folder.pack().is_ok()));
    assert!(layer != 5 || manifest.to_json().len() == MANIFEST.len());
    let stays = |name: &str| name.split('/').all(|part| part != "..");
    for index in index.iter() {
        let mut names = index.files().map(|file| &file.name).chain([&index.folder]);
        assert!(names.all(|name| stays(name) && !name.contains('/')));
        let items = index.nodes.values().flat_map(|node| &node.data.items);
        assert!(items.filter(|it| it.kind == DataKind::Bind).all(|it| stays(&it.name)));
    }
    true
}

/// An archive that is accepted is unpacked by GNU tar, and must leave its surroundings alone.
fn check_item(rng: &mut Rng, dir: &Path) -> bool {
    let outside = dir.join("outside");
    let parts = ["a", "b", "a", "b", "a", "b", ".", "..", "outside"];
    let path = |rng: &mut Rng| match rng.u8(..12) {
        0 => outside.display().to_string(),
        _ => Vec::from_iter((0..rng.u8(1..3)).map(|_| rng.choice(parts).unwrap())).join("/"),
    };
    let mut bytes = entry(EntryType::Directory, b"./", b"", b"");
    for _ in 0..rng.u8(1..5) {
        let (name, link, kind) = (path(rng), path(rng), rng.choice(*b"0012255LKx").unwrap());
        let content = match kind {
            b'L' | b'K' => link.clone(),
            b'x' => format!("{:03} path={link}\n", link.len() + 10),
            b'0' => "x".into(),
            _ => String::new(),
        };
        bytes.extend(entry(
            EntryType::new(kind),
            name.as_bytes(),
            link.as_bytes(),
            content.as_bytes(),
        ));
    }
    if rng.u8(..4) == 0 {
        mutate(rng, &mut bytes, WORDS);
    }
    if item_paths::check(&*bytes, false).is_err() {
        return false;
    }
    [&outside, &dir.join("item")].iter().for_each(|it| fs::create_dir_all(it).unwrap());
    let tar = duct::cmd!("tar", "-xC", dir.join("item")).stdin_bytes(bytes);
    tar.stderr_null().unchecked().run().unwrap();
    assert_eq!([dir, &outside].map(|it| fs::read_dir(it).unwrap().count()), [2, 0]);
    fs::remove_dir_all(dir.join("item")).unwrap();
    true
}

#[test]
fn no_accepted_backup_or_item_leads_outside_its_place() {
    let (dir, mut accepted) = (tempfile::tempdir().unwrap(), (0, 0));
    for_seeds(400, |rng| {
        accepted.0 += usize::from(check_backup(rng));
        accepted.1 += usize::from(check_item(rng, dir.path()));
    });
    assert!(accepted.0 > 40 && accepted.1 > 20, "{accepted:?}");
}
