//! Live objects by their handles. No handle is used twice, so one that has been destroyed is always noticed.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::folder::misuse;
use crate::status::{Error, INVALID_HANDLE, Result};

pub type Handle = usize;

/// Handles are this far apart, which leaves numbers for a graph's nodes and a module's functions.
pub const SPACING: usize = 1 << 24;

pub struct Table<T>(BTreeMap<Handle, T>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Table<T> {
    pub fn add(&mut self, object: T) -> Handle {
        let handle = fresh_handle();
        self.0.insert(handle, object);
        handle
    }

    pub fn get(&mut self, handle: Handle) -> Result<&mut T> {
        self.0.get_mut(&handle).ok_or_else(|| Self::missing(handle))
    }

    pub fn remove(&mut self, handle: Handle) -> Result<T> {
        self.0.remove(&handle).ok_or_else(|| Self::missing(handle))
    }

    pub fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.0.retain(|_, object| keep(object));
    }

    pub fn iter(&mut self) -> impl Iterator<Item = (Handle, &mut T)> {
        self.0.iter_mut().map(|(&handle, object)| (handle, object))
    }

    fn missing(handle: Handle) -> Error {
        let kind = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
        misuse(INVALID_HANDLE, format_args!("{kind} {handle:#x} was destroyed, or never made"))
    }
}

pub fn fresh_handle() -> Handle {
    static NEXT: AtomicUsize = AtomicUsize::new(SPACING);
    NEXT.fetch_add(SPACING, Ordering::Relaxed)
}

/// The handle of a part of an object.
pub fn part(whole: Handle, index: usize) -> Handle {
    whole + 1 + index
}

/// The object and the index that [`part`] was given.
pub fn whole_and_index(part: Handle) -> (Handle, usize) {
    (part - part % SPACING, (part % SPACING).wrapping_sub(1))
}
