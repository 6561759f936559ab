//! The public results' files and text.

use std::fmt;
use std::path::Path;

use base::{Error, ErrorKind, Sink};

use crate::compare::Comparison;
use crate::render::comparison;
use crate::{Run, file};

impl Run {
    /// Reads a result file of gpu-timing or nvbench.
    ///
    /// # Errors
    /// If it cannot be read, is damaged, or is from a later release.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        file::read(path.as_ref()).map_err(|error| error.of_kind(ErrorKind::File))
    }

    /// Writes a result file, as `--json` does. A file that is there is replaced only once the new one is whole.
    ///
    /// # Errors
    /// If it cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.save_to(path.as_ref()).map_err(|error| error.of_kind(ErrorKind::File))
    }

    fn save_to(&self, path: &Path) -> Result<(), Error> {
        Sink::new(path, [].iter())?.write(|to| file::write(self, None, to))
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        anstream::adapter::strip_str(&comparison::terminal(self)).fmt(f)
    }
}
