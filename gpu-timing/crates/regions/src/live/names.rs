//! Names that are made at run time. A row knows its name by address, so each is kept for the life of the process.

use std::cell::RefCell;
use std::fmt::Display;
use std::sync::{LazyLock, Mutex};

use base::lock;
use rustc_hash::FxHashSet;

use super::label;

pub(super) const MAX_NAMES: usize = 4096;
pub(super) const FOLDED_NAME: &str = "(other names)";

static ALL: LazyLock<Mutex<FxHashSet<&str>>> = LazyLock::new(Mutex::default);

thread_local! {
    static KNOWN: RefCell<FxHashSet<&'static str>> = RefCell::default();
}

pub fn keep(name: &dyn Display) -> &'static str {
    label::with_text(name, |name| {
        KNOWN.try_with(|known| known.borrow().get(name).copied()).ok().flatten().unwrap_or_else(|| learn(name))
    })
}

#[cold]
fn learn(name: &str) -> &'static str {
    let mut all = lock(&ALL);
    let kept = match all.get(name) {
        Some(&kept) => kept,
        None if all.len() < MAX_NAMES => &*String::from(name).leak(),
        None => return FOLDED_NAME,
    };
    all.insert(kept);
    let _ = KNOWN.try_with(|known| known.borrow_mut().insert(kept));
    kept
}
