//! Turns what an annotated function returns into an [`Outcome`].

use std::fmt::Display;

use crate::device::status::kind_of;
use crate::error::{Error, ErrorKind, Outcome, error};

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

macro_rules! known {
    ($type:ty, |$error:ident| $as_error:expr) => {
        impl KindOfKnown for &&Probe<'_, Result<(), $type>> {
            fn error_kind(self) -> ErrorKind {
                self.0.as_ref().err().map_or(ErrorKind::Other, |$error| kind_of($as_error))
            }
        }
    };
}

known!(Error, |error| error);
known!(Box<dyn std::error::Error>, |error| &**error);
#[cfg(feature = "cuda")]
known!(cudarc::driver::DriverError, |error| error);
#[cfg(feature = "opencl")]
known!(opencl3::error_codes::ClError, |error| error);

pub trait KindOfOther {
    fn error_kind(self) -> ErrorKind;
}

impl<T> KindOfOther for &Probe<'_, T> {
    #[inline]
    fn error_kind(self) -> ErrorKind {
        ErrorKind::Other
    }
}
