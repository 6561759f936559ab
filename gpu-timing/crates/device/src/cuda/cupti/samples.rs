//! Times samples by CUPTI's records.
//!
//! Every call into the driver gets the next correlation id, and each kernel, copy and memset carries
//! the id of the call that queued it. A sample is tagged from its start event's call to its stop
//! event's, and owns all ids between them, whichever thread or stream they were for.

use std::ops::Range;

use base::{Error, Result, bail, error};
use litemap::LiteMap;

use super::api::DEVICE_LAUNCHES;
use super::buffers::Delivery;
use super::records::{self, Record, Work};
use super::session::{Client, Service};
use crate::api::Activity;
use crate::cuda::link::may_launch_kernels;

/// Tracing is on for as long as this lives.
pub(in crate::cuda) struct Tracer {
    client: Client,
    /// Samples are tagged with their number since tracing began.
    samples: u64,
    first_of_round: u64,
    is_open: bool,
}

impl Tracer {
    pub fn new() -> Result<Self> {
        let mut client = Client::new(usize::MAX, |_| true, None).map_err(with_remedy)?;
        for kind in records::WORK_KINDS.into_iter().chain(records::TAG_KINDS) {
            client.ask_for(Service::Records(kind)).map_err(with_remedy)?;
        }
        // A profile that shares the session may have left records, and tags, from before.
        client.flush().map_err(with_remedy)?;
        drop(client.take());
        Ok(Self { client, samples: 0, first_of_round: 0, is_open: false })
    }

    pub fn begin_round(&mut self) {
        self.first_of_round = self.samples;
    }

    pub fn open_sample(&mut self) -> Result<()> {
        // SAFETY: the kind is valid.
        unsafe { self.client.cupti.cuptiActivityPushExternalCorrelationId(records::OUR_TAGS, self.samples) }
            .map_err(with_remedy)?;
        self.samples += 1;
        self.is_open = true;
        Ok(())
    }

    pub fn close_sample(&mut self) -> Result<()> {
        if std::mem::take(&mut self.is_open) {
            // SAFETY: an id of this kind was pushed.
            unsafe { self.client.cupti.cuptiActivityPopExternalCorrelationId(records::OUR_TAGS, &mut 0) }
                .map_err(with_remedy)?;
        }
        Ok(())
    }

    /// Each finished sample's time from its first start to its last end, with its activities. Given what events read
    /// around the samples, it refuses work of which they saw much more than CUPTI did.
    pub fn end_round(&mut self, events_s: Option<&[f64]>) -> Result<Vec<(f64, Vec<Activity>)>> {
        self.client.flush_all().map_err(with_remedy)?;
        let Delivery { records, dropped, .. } = self.client.take();
        if dropped > 0 {
            bail!("CUPTI dropped {dropped} records, since the work queues too much at once: use `--timer events`");
        }
        if records.iter().any(|record| matches!(record, Record::Work(work) if may_launch_kernels(&work.name))) {
            bail!("{DEVICE_LAUNCHES}: use `--timer events`");
        }
        let samples = self.first_of_round..self.samples;
        if !samples.is_empty() && contexts(&records) > 1 {
            bail!(
                "part of the work runs in another CUDA context, outside the timed span: give the library the device's \
                 primary context"
            );
        }
        let has_callback = records.iter().any(|record| matches!(record, Record::HostCallback));
        let traced = by_sample(records, samples).into_iter().map(span).collect::<Result<Vec<_>>>()?;
        if let Some(events_s) = events_s {
            check_complete(&traced.iter().map(|(seconds, _)| *seconds).collect::<Vec<_>>(), events_s, has_callback)?;
        }
        Ok(traced)
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        let _ = self.close_sample();
    }
}

fn with_remedy(cause: impl Into<Error>) -> Error {
    let cause = cause.into();
    error!("{cause}, or use `--timer events`").of_kind(cause.kind())
}

fn check_complete(traced_s: &[f64], events_s: &[f64], has_callback: bool) -> Result<()> {
    /// Traced, the events read about 5 µs above the records, and more around a copy.
    const MARGIN_S: f64 = 25e-6;
    if traced_s.is_empty() || traced_s.iter().zip(events_s).any(|(traced, events)| *events <= 1.25 * traced + MARGIN_S)
    {
        return Ok(());
    }
    let cause = match has_callback {
        true => "the work queues a host callback",
        false => "it has none for a host callback, a wait for other work, or a kernel that is launched from the device",
    };
    bail!("the stream was busy for longer than CUPTI's records show, since {cause}: use `--timer events`")
}

/// The most contexts that ran work on any one device.
fn contexts(records: &[Record]) -> usize {
    let mut by_device = LiteMap::<u32, LiteMap<u32, ()>>::new();
    for record in records {
        if let Record::Work(work) = record {
            by_device.entry(work.device).or_default().insert(work.context, ());
        }
    }
    by_device.values().map(LiteMap::len).max().unwrap_or(0)
}

/// The work of each of `samples`. Flushes and probes are between samples, and belong to none.
fn by_sample(records: Vec<Record>, samples: Range<u64>) -> Vec<Vec<Work>> {
    let mut ranges = vec![(u32::MAX, 0); (samples.end - samples.start) as usize];
    for record in &records {
        if let Record::Tag { sample, correlation } = *record
            && samples.contains(&sample)
        {
            let (first, last) = &mut ranges[(sample - samples.start) as usize];
            (*first, *last) = (correlation.min(*first), correlation.max(*last));
        }
    }
    let mut sorted: Vec<Vec<Work>> = ranges.iter().map(|_| Vec::new()).collect();
    for record in records {
        if let Record::Work(work) = record
            && let Some(sample) = ranges.iter().position(|(first, last)| (*first..=*last).contains(&work.correlation))
        {
            sorted[sample].push(work);
        }
    }
    sorted
}

fn span(mut work: Vec<Work>) -> Result<(f64, Vec<Activity>)> {
    tiny_sort::stable::sort_by_key(&mut work, |each| each.start_ns);
    let Some((first, last)) = work.first().map(|first| first.start_ns).zip(work.iter().map(|each| each.end_ns).max())
    else {
        bail!("CUPTI saw no kernel, copy or memset in the work");
    };
    if let Some(each) = work.iter().find(|each| each.times_ns().is_none()) {
        bail!("CUPTI has no times for `{}`: use `--timer events`", each.name);
    }
    let activities = work
        .into_iter()
        .map(|each| Activity { seconds: (each.end_ns - each.start_ns) as f64 / 1e9, name: each.name.to_string() });
    Ok(((last - first) as f64 / 1e9, activities.collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn work(name: &str, correlation: u32, start_ns: u64, end_ns: u64) -> Record {
        Record::Work(Work {
            name: name.into(),
            device: 0,
            context: 1,
            stream: 7,
            correlation,
            start_ns,
            end_ns,
            shape: None,
        })
    }

    #[test]
    fn a_sample_owns_the_work_between_its_tags() {
        let tag = |sample, correlation| Record::Tag { sample, correlation };
        let records = vec![
            work("b", 13, 3000, 5000),
            work("flush", 9, 1, 900),
            work("from another thread", 12, 1000, 2000),
            tag(6, 2),
            tag(7, 10),
            tag(7, 14),
            work("flush", 15, 6000, 7000),
            tag(8, 16),
            tag(8, 17),
        ];
        let [first, second] = by_sample(records, 7..9).try_into().unwrap();
        let (seconds, activities) = span(first).unwrap();
        assert_eq!(seconds, 4e-6);
        let rows: Vec<_> = activities.iter().map(|each| (each.name.as_str(), each.seconds)).collect();
        assert_eq!(rows, [("from another thread", 1e-6), ("b", 2e-6)]);
        assert!(span(second).unwrap_err().to_string().contains("no kernel"));
    }
}
