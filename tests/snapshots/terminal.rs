//! Takes the place of `src/report/terminal.rs` in the unit tests: it keeps what each thread writes,
//! and types what a test has lined up.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Mutex;

thread_local! {
    static WRITTEN: RefCell<[String; 2]> = RefCell::default();
}

/// Another thread reads the answers, so that Ctrl-C can end a question.
static ANSWERS: Mutex<Option<VecDeque<String>>> = Mutex::new(None);

#[derive(Clone, Copy)]
pub enum Stream {
    Out,
    Err,
}

impl Stream {
    pub fn write(self, text: &str) {
        let plain = anstream::adapter::strip_str(text).to_string().replace('\r', "");
        WRITTEN.with_borrow_mut(|written| written[self as usize] += &plain);
    }

    pub fn width(self) -> Option<usize> {
        None
    }
}

pub fn is_live() -> bool {
    false
}

pub fn has_keyboard() -> bool {
    ANSWERS.lock().unwrap().is_some()
}

pub fn read_line() -> Option<String> {
    ANSWERS.lock().unwrap().as_mut()?.pop_front()
}
