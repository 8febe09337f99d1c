//! Takes the place of `src/report/terminal.rs` in the unit tests. It records what a command writes,
//! and types the answers that a test has lined up.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

struct Recording {
    /// Other tests write too, on threads of their own.
    thread: ThreadId,
    /// With a keyboard, both streams go to the one screen, which is the first.
    written: [String; 2],
    keyboard: Option<VecDeque<String>>,
}

static RECORDING: Mutex<Option<Recording>> = Mutex::new(None);

fn recording() -> MutexGuard<'static, Option<Recording>> {
    RECORDING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns the command's result, its stdout and its stderr.
pub fn record<T>(answers: Option<&[&str]>, command: impl FnOnce() -> T) -> (T, [String; 2]) {
    // The console's settings belong to the whole process.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let keyboard = answers.map(|answers| answers.iter().map(ToString::to_string).collect());
    let thread = thread::current().id();
    *recording() = Some(Recording { thread, written: Default::default(), keyboard });
    super::console::set_quiet(false);
    let result = command();
    let Recording { written, keyboard, .. } = recording().take().expect("it was set above");
    assert_eq!(keyboard.unwrap_or_default(), [""; 0], "nothing asked for these:\n{}", written[0]);
    (result, written)
}

#[derive(Clone, Copy)]
pub enum Stream {
    Out,
    Err,
}

impl Stream {
    pub fn write(self, text: &str) {
        if let Some(it) = recording().as_mut().filter(|it| it.thread == thread::current().id()) {
            let place = if it.keyboard.is_some() { 0 } else { self as usize };
            it.written[place] += &anstream::adapter::strip_str(text).to_string().replace('\r', "");
        }
    }

    pub fn width(self) -> Option<usize> {
        None
    }
}

pub fn is_live() -> bool {
    false
}

pub fn has_keyboard() -> bool {
    recording().as_ref().is_some_and(|it| it.keyboard.is_some())
}

pub fn is_attended() -> bool {
    has_keyboard()
}

/// Nothing is typed here before it is asked for.
pub fn discard_typed() {}

pub fn read_line() -> Option<String> {
    let mut recording = recording();
    let Recording { written: [screen, _], keyboard, .. } = recording.as_mut()?;
    let answer = keyboard.as_mut()?.pop_front();
    *screen += &format!("{}\n", answer.as_deref().unwrap_or("^D"));
    answer
}
