//! The runner's own stdout and stderr.

use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use base::{Error, Result, error, escape};
use report::render::terminal::{FAILURE, WARNING, paragraph};

use super::progress::Progress;
use super::stdio;

pub fn error(error: &Error) {
    note(&format!("{FAILURE}error:{FAILURE:#} {}\n", escape::terminal_lines(&error.to_string(), "       ")));
}

pub fn warn(warning: &str) {
    note(&format!("{WARNING}{}{WARNING:#}\n", paragraph("warning: ", warning)));
}

/// Writes to stderr. If that is closed, there is nobody to tell.
pub fn note(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// Takes stdout for the caller alone. What the rest of the process prints goes to stderr from now on.
pub(super) fn take_stdout() -> Result<stdio::Taken> {
    stdio::take_stdout().map_err(|error| error!("stdout cannot be redirected: {error}"))
}

pub(super) struct Console {
    stdout: stdio::Taken,
    has_colour: bool,
    progress: Option<Progress>,
    /// Whoever read stdout has gone.
    pub is_closed: bool,
}

impl Console {
    pub fn new(colour: Option<bool>) -> Result<Self> {
        let has_colour = colour.unwrap_or_else(|| AutoStream::choice(&io::stdout()) != ColorChoice::Never);
        Ok(Self { stdout: take_stdout()?, has_colour, progress: None, is_closed: false })
    }

    /// Prints text that may have colour codes.
    pub fn print(&mut self, text: &str) -> Result<()> {
        let text = if self.has_colour { text.to_owned() } else { anstream::adapter::strip_str(text).to_string() };
        self.write(|stdout| stdout.write_all(text.as_bytes()))
    }

    pub fn write(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let mut stdout = io::BufWriter::new(&mut self.stdout);
        if let Some(progress) = &mut self.progress {
            progress.clear();
        }
        match write(&mut stdout).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.is_closed = true,
            Err(error) => return Err(error!("stdout cannot be written: {error}")),
            Ok(()) => {}
        }
        Ok(())
    }

    /// Shows a bar on stderr, if that is a terminal.
    pub fn start_progress(&mut self, states: usize) {
        self.progress = Progress::new(states);
    }

    pub fn show_progress(&mut self, done: usize, now: impl FnOnce() -> String) {
        if let Some(progress) = &mut self.progress {
            (progress.done, progress.message) = (done, escape::terminal(&now()));
            progress.draw();
        }
    }

    pub fn tick(&mut self) {
        if let Some(progress) = &mut self.progress {
            progress.draw();
        }
    }

    pub fn end_progress(&mut self) {
        self.progress = None;
    }
}
