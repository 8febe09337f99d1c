//! Seeded damage to the input of a reader. With `$FUZZ_SECONDS`, a test goes on for that long.

use std::time::{Duration, Instant};

use fastrand::Rng;

/// Prints the seed of a case that fails.
struct Case(u64);

impl Drop for Case {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the seed is {}", self.0);
        }
    }
}

pub fn for_seeds(count: u64, mut case: impl FnMut(&mut Rng)) {
    let seconds = std::env::var("FUZZ_SECONDS").map_or(0, |it| it.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(seconds);
    let seeds = (0..).take_while(|seed| *seed < count || Instant::now() < end);
    let tried = seeds.map(Case).inspect(|it| case(&mut Rng::with_seed(it.0))).count();
    println!("{tried} cases");
}

/// Makes up to four changes. `words` are those that mean something to the reader.
pub fn mutate(rng: &mut Rng, bytes: &mut Vec<u8>, words: &[&[u8]]) {
    for _ in 0..rng.usize(1..5) {
        let start = rng.usize(..=bytes.len());
        let span = start..bytes.len().min(start + (1 << rng.usize(..7)));
        match rng.u8(..8) {
            0 => bytes.truncate(start),
            1 => drop(bytes.drain(span)),
            2 => drop(bytes.splice(start..start, bytes[span].to_vec())),
            3 => bytes[span].fill(*rng.choice(&[0, 0x7f, 0x80, 0xff]).unwrap()),
            4 => rng.fill(&mut bytes[span]),
            5 => drop(bytes.splice(start..start, rng.choice(words).unwrap().to_vec())),
            _ => bytes[span].iter_mut().take(1).for_each(|byte| *byte ^= 1 << rng.u8(..8)),
        }
    }
}
