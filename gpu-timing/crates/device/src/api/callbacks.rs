//! Keeps the application's callbacks from running while regions hold their locks.
//!
//! wgpu runs them inside any poll or submission, ours too, and one may open a region or read the profile.

use std::cell::{Cell, RefCell};

type Action = Box<dyn FnOnce()>;

thread_local! {
    static ARE_HELD: Cell<bool> = const { Cell::new(false) };
    static PUT_OFF: RefCell<Vec<Action>> = const { RefCell::new(Vec::new()) };
}

/// Does `action`, which may run callbacks, now, or else as soon as [`held_back`] returns.
pub(crate) fn when_free(action: impl FnOnce() + 'static) {
    let mut action = Some(action);
    if ARE_HELD.get() {
        let _ = PUT_OFF.try_with(|put_off| put_off.borrow_mut().extend(action.take().map(|it| Box::new(it) as Action)));
    }
    action.into_iter().for_each(|action| action());
}

/// Runs `locked`, and then the actions that it has put off. It also says whether there were any.
#[inline]
pub fn held_back<T>(locked: impl FnOnce() -> T) -> (T, bool) {
    struct Release;

    impl Drop for Release {
        fn drop(&mut self) {
            ARE_HELD.set(false);
        }
    }

    if ARE_HELD.replace(true) {
        return (locked(), false);
    }
    let release = Release;
    let output = locked();
    drop(release);
    let actions = PUT_OFF.try_with(RefCell::take).unwrap_or_default();
    let has_any = !actions.is_empty();
    actions.into_iter().for_each(|action| action());
    (output, has_any)
}
