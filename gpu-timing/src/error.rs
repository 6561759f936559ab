//! The crate's error type, and the result type of annotated functions.

use std::fmt;

/// What a benchmark, a test or its timed work returns. `?` reaches it from cudarc, opencl3, anyhow
/// and plain strings.
pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// What failed and what to do about it. `Debug` prints the same message as `Display`, so an error
/// returned from `main` reads well.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// Makes an [`Error`] as `format!` makes a string.
macro_rules! error {
    ($($format:tt)*) => { $crate::error::Error::new(format!($($format)*)) };
}

/// Returns early with an [`Error`].
macro_rules! bail {
    ($($format:tt)*) => { return Err($crate::error::error!($($format)*).into()) };
}

pub(crate) use {bail, error};

/// Locks a mutex whether or not a panic passed through it. Users' code panics under our locks, and
/// what they guard stays whole.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
