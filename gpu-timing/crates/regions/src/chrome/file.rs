//! A JSON file that grows inside its closing brackets, so that it is whole whenever its process is killed.
//!
//! A kill can cut a write short, but only between two pages. So the brackets stand after a stretch of spaces, records
//! are written over those spaces, and no record lies across the end of a page.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

const PAGE: u64 = 4096;
const LEAST_ROOM: u64 = 1 << 16;
const MOST_ROOM: u64 = 1 << 22;

pub(super) struct GrowingFile {
    file: File,
    ending: &'static [u8],
    /// Where the next record goes, and where the ending is.
    written: u64,
    ending_at: u64,
}

impl GrowingFile {
    pub fn new(mut file: File, opening: &[u8], ending: &'static [u8]) -> io::Result<Self> {
        file.write_all(&[opening, ending].concat())?;
        Ok(Self { file, ending, written: opening.len() as u64, ending_at: opening.len() as u64 })
    }

    /// Adds a record to those that are `waiting` to be written.
    pub fn lay_out(&self, waiting: &mut Vec<u8>, record: &[u8]) {
        let left = (PAGE - (self.written + waiting.len() as u64) % PAGE) as usize;
        if record.len() > left {
            waiting.resize(waiting.len() + left, b' ');
        }
        waiting.extend_from_slice(record);
    }

    pub fn append(&mut self, records: &[u8]) -> io::Result<()> {
        let end = self.written + records.len() as u64;
        if end > self.ending_at {
            self.move_ending((end + (end / 4).clamp(LEAST_ROOM, MOST_ROOM)).next_multiple_of(PAGE))?;
        }
        self.write_at(self.written, records)?;
        self.written = end;
        Ok(())
    }

    /// Takes the spare room away.
    pub fn finish(&mut self) -> io::Result<()> {
        self.write_at(self.written, self.ending)?;
        self.file.set_len(self.written + self.ending.len() as u64)
    }

    /// Between the last two writes, for microseconds, the file has its ending twice. No one write could move it.
    fn move_ending(&mut self, to: u64) -> io::Result<()> {
        let spaces = vec![b' '; (to - self.ending_at) as usize];
        self.write_at(self.ending_at + self.ending.len() as u64, &spaces)?;
        self.write_at(to, self.ending)?;
        self.write_at(self.ending_at, &spaces[..self.ending.len()])?;
        self.ending_at = to;
        Ok(())
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.write_all(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_whole_wherever_a_page_cuts_a_write_short() -> io::Result<()> {
        let stored = tempfile::NamedTempFile::new()?;
        let mut file = GrowingFile::new(stored.reopen()?, b"[\"\"", b"]")?;
        let count = |bytes: &[u8]| serde_json::from_slice::<Vec<String>>(bytes).unwrap().len();
        for batch in 1..=4 {
            let (mut waiting, from) = (Vec::new(), file.written as usize);
            (0..100)
                .for_each(|length| file.lay_out(&mut waiting, format!(",\"{}\"", "x".repeat(7 * length)).as_bytes()));
            file.append(&waiting)?;
            let mut bytes = std::fs::read(&stored)?;
            assert_eq!(count(&bytes), 1 + 100 * batch);
            for cut in (from..file.written as usize).rev().filter(|offset| offset % PAGE as usize == 0) {
                bytes[cut..file.written as usize].fill(b' ');
                assert!((100 * (batch - 1)..=100 * batch).contains(&count(&bytes)));
            }
        }
        file.finish()?;
        assert!(std::fs::read(&stored)?.ends_with(b"x\"]"));
        Ok(())
    }
}
