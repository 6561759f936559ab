//! Pointer arguments. Only a C caller makes these, and NVIDIA's headers oblige it to pass null or a valid pointer.

use std::ffi::{CStr, c_char};

use crate::status::{INVALID_VALUE, Result};

/// Where a call puts its result.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn set(self, value: T) -> Result {
        // SAFETY: there is room for one value.
        unsafe { self.fill(&[value]) }
    }

    /// # Safety
    /// The call's contract must give room for all of `values`.
    pub unsafe fn fill(self, values: &[T]) -> Result {
        if self.is_null() {
            return Err(INVALID_VALUE);
        }
        // SAFETY: the caller promises the room.
        unsafe { self.0.copy_from_nonoverlapping(values.as_ptr(), values.len()) };
        Ok(())
    }
}

impl Out<u8> {
    /// Writes as much of `text` as fits, and a NUL.
    ///
    /// # Safety
    /// There must be room for `room` bytes.
    pub unsafe fn set_text(self, text: &str, room: usize) -> Result {
        let length = text.len().min(room.checked_sub(1).ok_or(INVALID_VALUE)?);
        // SAFETY: that is at most `room` bytes.
        unsafe { self.fill(&[&text.as_bytes()[..length], &[0]].concat()) }
    }
}

/// A string that ends in NUL.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn read(&self) -> Result<String> {
        if self.0.is_null() {
            return Err(INVALID_VALUE);
        }
        // SAFETY: it is not null, so it is a valid string.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_string_lossy().into_owned())
    }
}
