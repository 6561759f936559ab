//! The runner's own stdout and stderr.

use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use base::text::escape;
use base::{Error, Result, error};
use indicatif::{ProgressBar, ProgressStyle};
use report::render::terminal::{FAILURE, WARNING, paragraph};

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
    progress: ProgressBar,
    /// Whoever read stdout has gone.
    pub is_closed: bool,
}

impl Console {
    pub fn new(colour: Option<bool>) -> Result<Self> {
        let has_colour = colour.unwrap_or_else(|| AutoStream::choice(&io::stdout()) != ColorChoice::Never);
        Ok(Self { stdout: take_stdout()?, has_colour, progress: ProgressBar::hidden(), is_closed: false })
    }

    /// Prints text that may have colour codes.
    pub fn print(&mut self, text: &str) -> Result<()> {
        let text = if self.has_colour { text.to_owned() } else { anstream::adapter::strip_str(text).to_string() };
        self.write(|stdout| stdout.write_all(text.as_bytes()))
    }

    pub fn write(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let mut stdout = io::BufWriter::new(&mut self.stdout);
        match self.progress.suspend(|| write(&mut stdout).and_then(|()| stdout.flush())) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.is_closed = true,
            Err(error) => return Err(error!("stdout cannot be written: {error}")),
            Ok(()) => {}
        }
        Ok(())
    }

    /// Shows a bar on stderr, if that is a terminal.
    pub fn start_progress(&mut self, states: usize) {
        let style =
            ProgressStyle::with_template("{bar:24} {pos}/{len} {elapsed} {wide_msg}").expect("the template is valid");
        self.progress = ProgressBar::new(states as u64).with_style(style);
    }

    pub fn show_progress(&self, done: usize, now: impl FnOnce() -> String) {
        if !self.progress.is_hidden() {
            self.progress.set_position(done as u64);
            self.progress.set_message(escape::terminal(&now()));
        }
    }

    pub fn tick(&self) {
        self.progress.tick();
    }

    pub fn end_progress(&mut self) {
        std::mem::replace(&mut self.progress, ProgressBar::hidden()).finish_and_clear();
    }
}
