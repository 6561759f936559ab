//! Keeps a context's measuring tools from one measurement to the next.

use std::sync::Mutex;

use base::{Result, lock};

pub(crate) type Shelf<T> = Mutex<Option<Box<T>>>;

/// Tools that go back on their shelf when this is dropped.
pub(crate) struct Lent<'a, T>(&'a Shelf<T>, Option<Box<T>>);

impl<'a, T> Lent<'a, T> {
    /// They are made if the shelf is empty, as it is while another thread measures.
    pub fn new(shelf: &'a Shelf<T>, make: impl FnOnce() -> Result<T>) -> Result<Self> {
        let shelved = lock(shelf).take();
        Ok(Self(shelf, Some(shelved.map_or_else(|| make().map(Box::new), Ok)?)))
    }
}

impl<T> std::ops::Deref for Lent<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.1.as_ref().expect("only a drop takes them")
    }
}

impl<T> std::ops::DerefMut for Lent<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.1.as_mut().expect("only a drop takes them")
    }
}

impl<T> Drop for Lent<'_, T> {
    fn drop(&mut self) {
        *lock(self.0) = self.1.take();
    }
}
