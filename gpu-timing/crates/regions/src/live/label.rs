//! A label's text, cut to a fixed length.

use std::cell::Cell;
use std::fmt::{self, Display, Write};

const MAX_BYTES: usize = 256;

thread_local! {
    static BUFFER: Cell<String> = const { Cell::new(String::new()) };
}

/// The buffer is out of its cell meanwhile, since a `Display` may itself open regions.
pub(super) fn with_text<T>(label: &dyn Display, read: impl FnOnce(&str) -> T) -> T {
    let mut text = Cut { text: BUFFER.try_with(Cell::take).unwrap_or_default(), is_full: false };
    text.text.clear();
    // What a failing `Display` wrote so far is still its best name.
    let _ = write!(text, "{label}");
    let output = read(&text.text);
    let _ = BUFFER.try_with(|buffer| buffer.set(text.text));
    output
}

struct Cut {
    text: String,
    is_full: bool,
}

impl Write for Cut {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        if !self.is_full {
            let fitting = more.floor_char_boundary(MAX_BYTES - self.text.len());
            self.text.push_str(&more[..fitting]);
            if fitting < more.len() {
                self.text.push('…');
                self.is_full = true;
            }
        }
        Ok(())
    }
}
