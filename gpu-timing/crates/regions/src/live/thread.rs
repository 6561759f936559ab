//! Finds the calling thread's part in the session that its regions go to.

use std::cell::RefCell;
use std::num::NonZeroU64;

use device::Target;
use device::api::callbacks;

use super::launches::ThreadId;
use super::local::{LAST_CALL, Local, Parent, Suspended};
use super::running::{self, OFF};
use super::session::Session;

thread_local! {
    static LOCAL: RefCell<Option<Local>> = const { RefCell::new(None) };
    /// The thread's part in the process's session, with its open regions, while it has a session of its own.
    static SET_ASIDE: RefCell<Option<Local>> = const { RefCell::new(None) };
}

/// Does nothing on a thread that is being torn down.
#[inline]
fn borrowing<T>(change: impl FnOnce(&mut Option<Local>) -> Option<T>) -> Option<T> {
    LOCAL.try_with(|local| change(&mut *local.try_borrow_mut().ok()?)).ok()?
}

#[inline]
fn with_local<T>(change: impl FnOnce(&mut Option<Local>) -> Option<T>) -> Option<T> {
    callbacks::held_back(|| borrowing(change)).0
}

/// Joins the running session first, if this thread has not.
#[inline]
fn with_joined<T>(change: impl FnOnce(&mut Local) -> Option<T>) -> Option<T> {
    let (changed, was_delayed) = callbacks::held_back(|| {
        borrowing(|local| {
            if local.as_ref().is_none_or(|local| local.session.id != running::id()) {
                join(local)?;
            }
            change(local.as_mut()?)
        })
    });
    // What was put off is the first mark of a call that has just opened, and is no part of its time on the host.
    if was_delayed {
        borrowing(|local| local.as_mut()?.start_clock());
    }
    changed
}

#[cold]
fn join(local: &mut Option<Local>) -> Option<()> {
    // With a profiler attached, regions open while a session is paused too.
    (running::id() != OFF).then_some(())?;
    *local = None;
    *local = running::in_process().map(Local::new);
    Some(())
}

/// Returns the call's number, if it needs closing.
#[inline]
pub(super) fn open(name: &'static str, on: &mut Option<Target>, label: Option<&str>) -> Option<NonZeroU64> {
    with_joined(|local| local.open(name, on, label))
}

pub(super) fn open_under(
    parent: Option<Parent>,
    name: &'static str,
    on: Option<Target>,
    label: Option<&str>,
) -> Option<NonZeroU64> {
    with_joined(|local| local.open_under(parent, name, on, label))
}

pub(crate) fn innermost() -> Option<Parent> {
    with_local(|local| local.as_ref().filter(|local| local.session.id == running::id())?.innermost())
}

pub(super) fn suspend(call: NonZeroU64) -> Option<Suspended> {
    with_local(|local| local.as_mut()?.suspend(call.get()))
}

pub(super) fn resume(call: Suspended) -> Option<NonZeroU64> {
    with_joined(|local| local.resume(call))
}

pub(super) fn abandon(call: Suspended) {
    with_joined(|local| {
        local.end(call);
        Some(())
    });
}

/// This thread's id in `session`, if it has joined that, and its track on the timeline or 0.
pub(super) fn launching_in(session: &Session) -> Option<(ThreadId, u32)> {
    let read = |local: &mut Local| (local.session.id == session.id).then_some((local.id, local.track));
    match running::id() == session.id {
        true if session.has_timeline => with_joined(read),
        true => with_local(|local| read(local.as_mut()?)),
        false => None,
    }
}

/// In a forked child, lets go of the parent's session without taking a lock, which a thread that is gone may hold.
#[cfg(unix)]
pub(super) fn forget(session: u64) {
    for key in [&LOCAL, &SET_ASIDE] {
        let take = |local: &RefCell<Option<Local>>| local.try_borrow_mut().ok()?.take_if(|it| it.session.id == session);
        if let Ok(Some(local)) = key.try_with(take) {
            LAST_CALL.set(local.last_call.max(LAST_CALL.get()));
            std::mem::forget(local);
        }
    }
}

#[inline]
pub(super) fn close(call: NonZeroU64) {
    if with_local(|local| local.as_mut()?.close(call.get())).is_none() {
        close_set_aside(call);
    }
}

#[cold]
fn close_set_aside(call: NonZeroU64) {
    let _ = SET_ASIDE.try_with(|local| local.try_borrow_mut().ok()?.as_mut()?.close(call.get()));
}

/// Joins a session that is this thread's alone, until [`leave_own`]. `None` on a thread that is being torn down.
pub(super) fn join_own(own: std::sync::Arc<Session>) -> Option<()> {
    with_local(|local| {
        // The two sessions share one series of call numbers, so that a guard closes only its own region.
        if let Some(local) = local.as_ref() {
            LAST_CALL.set(local.last_call);
        }
        SET_ASIDE.try_with(|set_aside| set_aside.replace(local.replace(Local::new(own)))).ok().map(drop)
    })
}

pub(super) fn leave_own() {
    with_local(|local| {
        *local = SET_ASIDE.try_with(RefCell::take).ok().flatten();
        local.as_mut().map(|local| local.last_call = LAST_CALL.get())
    });
}

pub(crate) fn track(retain: &dyn Fn() -> base::Result<Box<dyn device::api::Timed>>) {
    with_local(|local| local.as_mut().filter(|local| local.session.id == running::id())?.track(retain));
}
