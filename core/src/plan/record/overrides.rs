//! Guards lifted by their named flags. They are stored with the operation.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overrides {
    pub dead: BTreeSet<String>,
    pub fenced: BTreeSet<String>,
    pub discard_data: BTreeSet<String>,
    pub accept_outage: BTreeSet<String>,
    pub disrupt: BTreeSet<String>,
    pub dns_moved: BTreeSet<String>,
    pub accept_unready: BTreeSet<String>,
    pub follow: BTreeSet<String>,
    pub leave: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub is_worker: BTreeSet<String>,
    pub ignore_backup: bool,
    pub ignore_deploys: bool,
    pub ignore_secret_check: bool,
    pub skip_verify_run: bool,
    pub no_stand_in: bool,
    pub grow_from_one: bool,
    pub plaintext: bool,
    pub ca_rotated: bool,
    pub skip_erase: bool,
    pub ignore_engine_bugs: bool,
    pub ignore_dependents: bool,
    pub no_pause: bool,
}

impl Overrides {
    pub fn add(&mut self, more: Self) {
        self.dead.extend(more.dead);
        self.fenced.extend(more.fenced);
        self.discard_data.extend(more.discard_data);
        self.accept_outage.extend(more.accept_outage);
        self.disrupt.extend(more.disrupt);
        self.dns_moved.extend(more.dns_moved);
        self.accept_unready.extend(more.accept_unready);
        self.follow.extend(more.follow);
        self.leave.extend(more.leave);
        self.is_worker.extend(more.is_worker);
        self.ignore_backup |= more.ignore_backup;
        self.ignore_deploys |= more.ignore_deploys;
        self.ignore_secret_check |= more.ignore_secret_check;
        self.skip_verify_run |= more.skip_verify_run;
        self.no_stand_in |= more.no_stand_in;
        self.grow_from_one |= more.grow_from_one;
        self.plaintext |= more.plaintext;
        self.ca_rotated |= more.ca_rotated;
        self.skip_erase |= more.skip_erase;
        self.ignore_engine_bugs |= more.ignore_engine_bugs;
        self.ignore_dependents |= more.ignore_dependents;
        self.no_pause |= more.no_pause;
    }

    pub fn named(&self) -> [(&'static str, &BTreeSet<String>); 10] {
        [
            ("--dead", &self.dead),
            ("--fenced", &self.fenced),
            ("--discard-data", &self.discard_data),
            ("--accept-outage", &self.accept_outage),
            ("--disrupt", &self.disrupt),
            ("--dns-moved", &self.dns_moved),
            ("--accept-unready", &self.accept_unready),
            ("--follow", &self.follow),
            ("--leave", &self.leave),
            ("--is-worker", &self.is_worker),
        ]
    }

    /// As they were typed.
    pub fn flags(&self) -> Vec<String> {
        let switches = [
            ("--ignore-backup", self.ignore_backup),
            ("--ignore-deploys", self.ignore_deploys),
            ("--ignore-secret-check", self.ignore_secret_check),
            ("--skip-verify-run", self.skip_verify_run),
            ("--no-stand-in", self.no_stand_in),
            ("--grow-from-one", self.grow_from_one),
            ("--plaintext", self.plaintext),
            ("--ca-rotated", self.ca_rotated),
            ("--skip-erase", self.skip_erase),
            ("--ignore-engine-bugs", self.ignore_engine_bugs),
            ("--ignore-dependents", self.ignore_dependents),
            ("--no-pause", self.no_pause),
        ];
        let named = self.named().into_iter().flat_map(|(flag, names)| {
            names.iter().map(move |name| format!("{flag} {}", crate::problem::quoted(name)))
        });
        named
            .chain(
                switches.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.to_owned()),
            )
            .collect()
    }
}
