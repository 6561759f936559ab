//! Keeps the application's callbacks from running while a region is half opened or closed.
//!
//! A driver may run them inside any poll or submission, ours too, and one may open a region or read the profile.

use std::cell::{Cell, RefCell};

type Action = Box<dyn FnOnce()>;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Free,
    Held,
    HasActions,
}

thread_local! {
    static STATE: Cell<State> = const { Cell::new(State::Free) };
    static PUT_OFF: RefCell<Vec<Action>> = const { RefCell::new(Vec::new()) };
}

/// Does `action`, which may run callbacks, now, or else as soon as [`held_back`] returns.
pub(crate) fn when_free(action: impl FnOnce() + 'static) {
    // A thread that is being torn down has no list.
    if STATE.get() == State::Free || PUT_OFF.try_with(|_| ()).is_err() {
        return action();
    }
    STATE.set(State::HasActions);
    PUT_OFF.with_borrow_mut(|put_off| put_off.push(Box::new(action)));
}

/// Runs `busy`, and then the actions that it has put off. It also says whether there were any.
#[inline]
pub fn held_back<T>(busy: impl FnOnce() -> T) -> (T, bool) {
    /// Whether this is the outermost hold.
    struct Release(bool);
    impl Drop for Release {
        #[inline]
        fn drop(&mut self) {
            if self.0 {
                STATE.set(State::Free);
            }
        }
    }
    let release = Release(STATE.get() == State::Free);
    if release.0 {
        STATE.set(State::Held);
    }
    let output = busy();
    let has_any = release.0 && STATE.get() == State::HasActions;
    drop(release);
    if has_any {
        catch_up();
    }
    (output, has_any)
}

#[cold]
fn catch_up() {
    for action in PUT_OFF.take() {
        action();
    }
}
