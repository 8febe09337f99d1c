//! What the operator has come to do, and how they can tell that it is done.

use super::setup::Setup;
use super::truth::{NEWCOMER, Truth};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errand {
    Replace,
    ReplaceWorker,
    Drain,
    Activate,
    Add,
    Retire,
    ReplaceWith,
    Managers(usize),
    Roll,
    RotateKeys,
}

impl Errand {
    pub fn name(self) -> &'static str {
        match self {
            Self::Replace => "replace",
            Self::ReplaceWorker => "replace a worker",
            Self::Drain => "drain",
            Self::Activate => "activate",
            Self::Add => "add",
            Self::Retire => "retire",
            Self::ReplaceWith => "replace --with",
            Self::Managers(_) => "managers",
            Self::Roll => "roll",
            Self::RotateKeys => "keys rotate",
        }
    }

    pub fn adds(self) -> bool {
        matches!(self, Self::Add | Self::ReplaceWith)
    }

    pub fn retires(self) -> bool {
        matches!(self, Self::Retire | Self::ReplaceWith)
    }
}

/// The command line that is still owed, if any.
pub fn owed(setup: &Setup, truth: &Truth, has_rotated: impl Fn(&str) -> bool) -> Option<String> {
    let target = &setup.targets[0];
    let node = truth.named(target);
    let dead = |name: &String| match truth.host_up(name) {
        None if !truth.holds_data(name) => format!("{name} --dead {name}"),
        _ => name.clone(),
    };
    match setup.errand {
        Errand::Replace | Errand::ReplaceWorker => {
            let left: Vec<_> =
                setup.targets.iter().filter(|name| !has_rotated(name)).cloned().collect();
            match &left[..] {
                [] => None,
                [name] => Some(format!("replace {}", dead(name))),
                _ => Some(format!("replace {}", left.join(" "))),
            }
        }
        Errand::Roll => {
            let has_run =
                |name: &&String| truth.hosts.get(*name).is_none_or(|host| !host.runs.is_empty());
            let left: Vec<_> = setup
                .targets
                .iter()
                .filter(|name| !has_run(name) && !has_rotated(name))
                .cloned()
                .collect();
            (!left.is_empty()).then(|| format!("roll {}", left.join(" ")))
        }
        Errand::RotateKeys => {
            let left: Vec<_> =
                setup.targets.iter().filter(|name| !has_rotated(name)).cloned().collect();
            (!left.is_empty()).then(|| format!("keys rotate {}", left.join(" ")))
        }
        Errand::Drain => (!node?.is_drained).then(|| format!("drain {target}")),
        Errand::Activate => node?.is_drained.then(|| format!("activate {target} --rebalance")),
        Errand::Add => truth.named(NEWCOMER).is_none().then(|| format!("add {NEWCOMER}")),
        Errand::Retire => node.map(|_| format!("retire {}", dead(target))),
        Errand::ReplaceWith => node.map(|_| format!("replace {target} --with {NEWCOMER}")),
        Errand::Managers(count) => {
            let managers = truth.records.iter().filter(|node| node.wants_seat).count();
            (managers != count).then(|| format!("managers {count}"))
        }
    }
}
