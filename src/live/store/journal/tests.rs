//! Writing journals and reading them back, beside other writers, kills and damage.

use std::fs;

use serde_json::{Value, json};
use swarmctl_core::plan::protocol::Fact;
use swarmctl_core::plan::record::{GoalState, Job, JobRecord, JobRequest};
use tempfile::TempDir;

use super::segments::{FULL_BYTES, MOST_CLOSED};
use super::*;

const FORMAT_1: &str = include_str!("../../../../tests/stored/journal-1.jsonl");

fn empty() -> (TempDir, Config) {
    let dir = TempDir::new().unwrap();
    let mut config = Config::parse_unchecked("version = 1\ncluster.id = 'c'").unwrap();
    config.state_dir = dir.path().into();
    (dir, config)
}

/// The record after each step of a roll.
fn roll(id: &str, nodes: usize) -> Vec<Operation> {
    let queue: Vec<_> = (0..nodes)
        .map(|n| JobRequest::new(Job::Roll, &format!("worker-{n:03}"), true).into())
        .collect();
    let mut operation = Operation { id: id.into(), queue: queue.clone(), ..Operation::default() };
    let facts = queue.into_iter().flat_map(|job| {
        let begun = Fact::Begun(Box::new(JobRecord::new(job)));
        [begun, Fact::BootId("boot".into()), Fact::Admitted, Fact::Finished]
    });
    let after = |fact: Fact| {
        fact.record(&mut operation, jiff::Timestamp::UNIX_EPOCH);
        operation.clone()
    };
    facts.map(after).collect()
}

fn write(config: &Config, records: &[Operation]) {
    let mut journal = Journal::open(config).unwrap();
    records.iter().for_each(|record| journal.append(record, "observed", String::new()));
    journal.append(records.last().unwrap(), "finished", String::new());
}

/// The records of one operation, and the number of warnings.
fn read(config: &Config, id: &str) -> (Vec<Operation>, usize) {
    let (mut records, mut warnings) = (Vec::new(), 0);
    for segment in Segment::all(&config.state_dir).unwrap() {
        let keep = |it: JournalEntry| records.extend(it.operation.filter(|it| it.id == id));
        segment.scan(|_| warnings += 1, keep).unwrap();
    }
    (records, warnings)
}

fn size(config: &Config) -> u64 {
    let entries = fs::read_dir(&config.state_dir).unwrap();
    entries.map(|entry| entry.unwrap().metadata().unwrap().len()).sum()
}

#[test]
fn a_roll_takes_room_in_proportion_to_its_nodes_and_every_step_reads_back() {
    let [small, large] = [10, 40].map(|nodes| {
        let ((_dir, config), records) = (empty(), roll("a", nodes));
        write(&config, &records);
        assert_eq!(read(&config, "a").0[..records.len()], records);
        size(&config)
    });
    assert!(large < small * 42 / 10, "{small} bytes for 10 nodes, and {large} for 40");
}

#[test]
fn two_writers_and_a_line_that_was_cut_short_do_not_spoil_each_other() {
    let ((_dir, config), first, second) = (empty(), roll("a", 3), roll("b", 3));
    let mut journals = [(); 2].map(|()| Journal::open(&config).unwrap());
    for (a, b) in first.iter().zip(&second) {
        journals[0].append(a, "observed", String::new());
        (&journals[0].file).write_all(br#"{"format":2,"at":"20"#).unwrap();
        journals[1].append(b, "observed", String::new());
    }

    assert_eq!(Journal::last_operation(&config, Goal::must_be_finished).as_ref(), second.last());
    assert_eq!(read(&config, "a"), (first.clone(), first.len()));
    assert_eq!(read(&config, "b").0, second);
}

#[test]
fn after_a_lost_line_no_record_is_made_up_and_the_last_is_whole() {
    let ((dir, config), records) = (empty(), roll("a", 2));
    write(&config, &records);
    let path = segments::current(dir.path());
    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, text.replace(text.lines().nth(3).unwrap(), "damage")).unwrap();

    let (found, warnings) = read(&config, "a");
    assert_eq!((found.len(), warnings, found.last()), (records.len(), 1, records.last()));
    assert!(found[2..found.len() - 1].iter().all(|record| *record == records[2]));
}

#[test]
fn a_full_journal_is_packed_once_nobody_writes_and_stays_readable() {
    let ((dir, config), records) = (empty(), roll("a", 2));
    let lines = FULL_BYTES as usize / FORMAT_1.len() + 1;
    fs::write(segments::current(dir.path()), FORMAT_1.repeat(lines)).unwrap();
    let stored = Journal::last_operation(&config, Goal::must_be_finished).unwrap();

    let mut running = Journal::open(&config).unwrap();
    running.append(&records[0], "started", String::new());
    write(&config, &roll("b", 1));
    assert!(size(&config) > FULL_BYTES);
    running.append(&records[1], "observed", String::new());
    drop(running);

    write(&config, &[Operation { state: GoalState::new(Goal::Backup), ..Operation::default() }]);
    assert!(size(&config) < FULL_BYTES / 10);
    assert_eq!(Journal::last_operation(&config, Goal::must_be_finished).unwrap(), records[1]);
    assert_eq!(read(&config, &stored.id), (vec![stored; lines], 0));
}

#[test]
fn only_the_oldest_files_beyond_the_limit_go_and_a_killed_packing_is_finished() {
    let (dir, config) = empty();
    for number in 1..=MOST_CLOSED as u64 + 2 {
        write(&config, &roll(&number.to_string(), 1));
        let closed = segments::closed(dir.path(), number);
        fs::rename(segments::current(dir.path()), &closed).unwrap();
        fs::write(closed.with_added_extension("partial"), "cut").unwrap();
    }
    write(&config, &roll("last", 1));

    let counts = ["2", "3", "66", "last"].map(|id| read(&config, id).0.len());
    assert_eq!(counts, [0, 5, 5, 5]);
    // Beside the closed files are the current one and its lock.
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), MOST_CLOSED + 2);
}

#[test]
fn changes_lead_from_any_record_to_any_other() {
    let records = [
        json!({}),
        json!({ "a/b": { "~": [1, 2, 3], "": null }, "n": 1 }),
        json!({ "a/b": { "~": [1, 1, 3, 3], "": {} }, "n": [] }),
        json!({ "a/b": { "~": [1, 3] }, "n": [{ "x": 1 }] }),
        json!({ "a/b": null, "n": [{ "x": 2 }, { "x": 1 }] }),
    ];
    for old in &records {
        for new in &records {
            let mut record: Value = old.clone();
            change::between(old, new).into_iter().for_each(|it| it.apply(&mut record).unwrap());
            assert_eq!(record, *new);
        }
    }
}
