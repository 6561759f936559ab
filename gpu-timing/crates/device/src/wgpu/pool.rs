//! Hands out the places in query sets that timestamps are written to.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use base::{Error, Result, bail, error};

use super::link::Link;
use super::wgpu;

/// How many sets to make at most, and their size. A render pass costs the host more for a larger set. But Apple's GPUs
/// allow a process only 32, cubecl takes up to 28, and a refusal loses the device.
fn limits(link: &Link) -> (usize, u32) {
    if link.device.adapter_info().backend == wgpu::Backend::Metal {
        (2, wgpu::QUERY_SET_MAX_QUERIES)
    } else {
        (20, 1024)
    }
}

pub(super) struct Set {
    pub queries: wgpu::QuerySet,
    /// What each place held when it was last read.
    earlier: Vec<AtomicU64>,
}

/// What has become of one timestamp, or of a pair.
#[derive(Default)]
pub(super) struct Reading {
    /// How many of the device's were handed out up to it.
    pub number: u64,
    pub ticks: OnceLock<Result<[u64; 2]>>,
    pub is_submitted: AtomicBool,
    /// Whether a wait for it has found it not submitted.
    pub was_missed: AtomicBool,
    /// For a timestamp that is a submission of its own, how far others had got with the queue.
    pub follows: OnceLock<u64>,
}

/// One or two places in a row. They are free again once this, and the rest of their set's, are dropped.
pub(super) struct Places {
    pub set: Arc<Set>,
    pub first: u32,
    pub count: u32,
    pub reading: Arc<Reading>,
}

impl Places {
    /// Has a compute pass write the timestamp at `offset` as it ends.
    pub fn at_end_of_pass(&self, offset: u32) -> wgpu::ComputePassTimestampWrites<'_> {
        wgpu::ComputePassTimestampWrites {
            query_set: &self.set.queries,
            beginning_of_pass_write_index: None,
            end_of_pass_write_index: Some(self.first + offset),
        }
    }

    /// Takes what was resolved from the places.
    pub fn fill(&self, ticks: impl Iterator<Item = u64>) {
        let mut read = [0; 2];
        let judged =
            ticks.zip(&self.set.earlier[self.first as usize..]).zip(&mut read).map(|((ticks, earlier), read)| {
                *read = ticks;
                judge(ticks, earlier.swap(ticks, Ordering::Relaxed))
            });
        let outcome = judged.fold(Ok(()), Result::and);
        let _ = self.reading.ticks.set(outcome.map(|()| read));
    }

    pub fn fail(&self, cause: &Error) {
        let _ = self.reading.ticks.set(Err(cause.clone()));
    }
}

/// A place that nothing has written resolves to zero, or to its earlier value.
fn judge(ticks: u64, earlier: u64) -> Result<()> {
    match ticks {
        0 | u64::MAX => {
            bail!("a timestamp read as zero: its pass was empty or was not given it, or the driver lost it")
        }
        _ if ticks == earlier => bail!("a timestamp was not written: its pass was not given it, or was refused"),
        _ => Ok(()),
    }
}

impl Drop for Places {
    fn drop(&mut self) {
        self.reading.ticks.get_or_init(|| Err(error!("the encoder was dropped without being submitted")));
    }
}

#[derive(Default)]
pub(super) struct Pool {
    /// The last is the one in use.
    sets: Vec<Arc<Set>>,
    next: u32,
    taken: u64,
}

impl Pool {
    pub fn take(&mut self, link: &Link, count: u32) -> Result<Places> {
        if self.sets.last().is_none_or(|set| self.next + count > set.earlier.len() as u32) {
            let (most_sets, size) = limits(link);
            let set = match self.sets.iter().position(|set| Arc::strong_count(set) == 1) {
                Some(free) => self.sets.remove(free),
                None if self.sets.len() < most_sets => Arc::new(Set::new(link, size)?),
                None => bail!("{} timestamps were waiting to be submitted or read", most_sets * size as usize),
            };
            self.sets.push(set);
            self.next = 0;
        }
        (self.next, self.taken) = (self.next + count, self.taken + 1);
        let set = self.sets.last().expect("one has been pushed").clone();
        let reading = Arc::new(Reading { number: self.taken, ..Reading::default() });
        Ok(Places { set, first: self.next - count, count, reading })
    }
}

impl Set {
    fn new(link: &Link, count: u32) -> Result<Self> {
        let descriptor = wgpu::QuerySetDescriptor { label: Some("gpu-timing"), ty: wgpu::QueryType::Timestamp, count };
        let queries = link.scoped(|device| device.create_query_set(&descriptor))?;
        Ok(Self { queries, earlier: (0..count).map(|_| AtomicU64::new(0)).collect() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timestamp_that_is_zero_or_stale_has_a_reason() {
        assert_eq!(judge(7, 5), Ok(()));
        for (ticks, earlier, words) in [(0, 5, "zero"), (u64::MAX, 5, "zero"), (5, 5, "not written")] {
            assert!(judge(ticks, earlier).unwrap_err().to_string().contains(words));
        }
    }
}
