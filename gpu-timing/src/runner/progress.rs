//! The line on a terminal that says how far a run has got.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

const BAR_CHARS: usize = 24;
const BETWEEN_DRAWS: Duration = Duration::from_millis(50);

/// Dropping it clears the line.
pub(super) struct Progress {
    total: usize,
    pub done: usize,
    /// What is being measured, with no control characters.
    pub message: String,
    began: Instant,
    drawn: Option<Instant>,
}

impl Progress {
    /// `None` unless stderr is a terminal that can redraw a line.
    pub fn new(total: usize) -> Option<Self> {
        let can_redraw = std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        can_redraw.then(|| Self { total, done: 0, message: String::new(), began: Instant::now(), drawn: None })
    }

    pub fn draw(&mut self) {
        if self.drawn.is_none_or(|drawn| drawn.elapsed() >= BETWEEN_DRAWS) {
            self.drawn = Some(Instant::now());
            let full = BAR_CHARS * self.done.min(self.total) / self.total.max(1);
            let bar = "█".repeat(full) + &"░".repeat(BAR_CHARS - full);
            let Self { done, total, message, .. } = &self;
            // With wrapping off, a terminal of any width keeps it to one line.
            write(&format!("\x1b[?7l{bar} {done}/{total} {}s {message}\x1b[?7h", self.began.elapsed().as_secs()));
        }
    }

    pub fn clear(&mut self) {
        if self.drawn.take().is_some() {
            write("");
        }
    }
}

fn write(line: &str) {
    let _ = anstream::AutoStream::always(std::io::stderr()).write_all(format!("\r\x1b[K{line}").as_bytes());
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
