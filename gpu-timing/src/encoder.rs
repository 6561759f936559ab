//! What `#[gpu_region]` expands to for a function that takes an encoder.
//!
//! A region on an encoder writes to it as it closes, so its guard holds the encoder and lends it to the function. The
//! macro sees only that the type is called `CommandEncoder`. For wgpu's, [`Lent`] has a `hold` of its own, which comes
//! before the trait's. Any other is an ordinary parameter.

// Its `pub` items are for generated code, and hidden from users.
#![allow(missing_docs)]

use std::fmt::Display;

use device::Target;
use regions::guard::{self, Region};

/// A region's name and label, if regions are on.
pub struct Opening(pub(crate) Option<(&'static str, Option<String>)>);

impl Opening {
    pub fn on(name: &'static str, _: Option<Target>, label: Option<&dyn Display>) -> Self {
        Self(Some((name, label.map(ToString::to_string))))
    }

    #[inline]
    pub fn off() -> Self {
        Self(None)
    }

    #[inline]
    pub fn named(name: &dyn Display) -> Self {
        Self(guard::is_on().then(|| (guard::keep(name), None)))
    }
}

pub struct Lent<'a, T: ?Sized>(pub &'a mut T);

pub trait Hold<'a, T: ?Sized> {
    fn hold(self, opening: Opening) -> Passed<'a, T>;
}

impl<'a, T: ?Sized> Hold<'a, T> for Lent<'a, T> {
    fn hold(self, opening: Opening) -> Passed<'a, T> {
        let open = |(name, label): (_, Option<String>)| guard::open(name, None, label.as_ref().map(|it| it as _));
        Passed { value: Some(self.0), _region: opening.0.map_or_else(guard::off, open) }
    }
}

pub struct Passed<'a, T: ?Sized> {
    value: Option<&'a mut T>,
    _region: Region,
}

impl<'a, T: ?Sized> Passed<'a, T> {
    pub fn lend(&mut self) -> &'a mut T {
        self.value.take().expect("it is lent once")
    }
}
