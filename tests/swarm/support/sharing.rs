//! Running several cases on one lab, one after another.

use std::time::Instant;
use std::{env, thread};

/// A function's path, and the function.
pub type Case<T> = (&'static str, fn(&T));

/// Pairs each function with its path.
macro_rules! cases {
    ($($case:path),+ $(,)?) => { &[$((stringify!($case), $case as fn(&_))),+] };
}
pub(crate) use cases;

/// Runs the cases up to the first that fails, and `tidy` between them. If `CASE` is set, only
/// those run whose path holds its text.
pub fn in_turn<T: Sync>(lab: &T, cases: &[Case<T>], tidy: impl Fn()) {
    let wanted = env::var("CASE").unwrap_or_default();
    let cases: Vec<_> = cases.iter().filter(|(name, _)| name.contains(&wanted)).collect();
    assert!(!cases.is_empty(), "this lab has no case with {wanted:?} in its path");
    for (index, (name, case)) in cases.iter().enumerate() {
        if index > 0 {
            let start = Instant::now();
            tidy();
            println!("{:4.0?} to tidy up", start.elapsed());
        }
        let start = Instant::now();
        // A panic quotes the name of its thread.
        let named = thread::Builder::new().name((*name).into());
        let outcome =
            thread::scope(|scope| named.spawn_scoped(scope, || case(lab)).unwrap().join());
        let not_run: Vec<_> = cases[index + 1..].iter().map(|(name, _)| name).collect();
        assert!(outcome.is_ok(), "the case {name} has failed, so these did not run: {not_run:#?}");
        println!("{:4.0?} {name}", start.elapsed());
    }
}
