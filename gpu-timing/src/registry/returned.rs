//! Turns what an annotated function returns into an [`Outcome`].

use std::fmt::Display;

use base::{ErrorKind, Outcome, error};
use device::api::HasKind;
use device::backends::kind_of;

/// What an annotated function may return.
#[diagnostic::on_unimplemented(
    message = "this function must return `()` or `Result<(), E>`, not `{Self}`",
    label = "write `gpu_timing::Outcome`, and pass results to `std::hint::black_box` to keep them"
)]
pub trait Returned {
    /// # Errors
    /// The function's own.
    fn into_outcome(self, kind: ErrorKind) -> Outcome;
}

#[diagnostic::do_not_recommend]
impl Returned for () {
    #[inline]
    fn into_outcome(self, _: ErrorKind) -> Outcome {
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<E: Display> Returned for std::result::Result<(), E> {
    fn into_outcome(self, kind: ErrorKind) -> Outcome {
        // The alternate form is how anyhow shows an error's causes.
        self.map_err(|error| error!("{error:#}").of_kind(kind).into())
    }
}

/// Finds the kind of a returned error, which need only be `Display`. Generated code calls
/// `(&&Probe(&result)).error_kind()`, and method lookup takes the first of these traits that the type has.
pub struct Probe<'a, T>(pub &'a T);

pub trait KindOfBoxed {
    fn error_kind(self) -> ErrorKind;
}

/// A boxed error, or anyhow's.
impl<E: AsRef<dyn std::error::Error + Send + Sync>> KindOfBoxed for &&Probe<'_, Result<(), E>> {
    fn error_kind(self) -> ErrorKind {
        self.0.as_ref().err().map_or(ErrorKind::Other, |error| kind_of(error.as_ref()))
    }
}

pub trait KindOfKnown {
    fn error_kind(self) -> ErrorKind;
}

impl<E: HasKind> KindOfKnown for &&Probe<'_, Result<(), E>> {
    fn error_kind(self) -> ErrorKind {
        self.0.as_ref().err().map_or(ErrorKind::Other, E::error_kind)
    }
}

pub trait KindOfOther {
    fn error_kind(self) -> ErrorKind;
}

impl<T> KindOfOther for &Probe<'_, T> {
    #[inline]
    fn error_kind(self) -> ErrorKind {
        ErrorKind::Other
    }
}
