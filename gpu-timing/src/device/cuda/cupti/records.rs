//! Reads CUPTI's records, and sorts them into samples.

use std::ffi::{CStr, c_char};
use std::ops::Range;

use litemap::LiteMap;

use crate::device::sampler::Activity;
use crate::error::{Result, bail};

// Values of `CUpti_ActivityKind`.
const COPY: u32 = 1;
const MEMSET: u32 = 2;
const DRIVER_CALL: u32 = 4;
const KERNEL: u32 = 10;
const PEER_COPY: u32 = 22;
const TAG: u32 = 39;

/// A call is only tagged if calls are recorded too.
pub(super) const KINDS: [u32; 6] = [KERNEL, COPY, PEER_COPY, MEMSET, DRIVER_CALL, TAG];

/// The ids of `cuStreamAddCallback` and `cuLaunchHostFunc`, each with its per-thread form.
const CALLBACK_CALLS: [u32; 4] = [346, 437, 527, 528];

/// `CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM2`.
pub(super) const OUR_TAGS: u32 = 5;

pub(super) enum Record {
    Tag {
        sample: u64,
        correlation: u32,
    },
    Work(Work),
    /// A call that queues a function for the host to run.
    HostCallback,
}

#[derive(Debug, PartialEq)]
pub(super) struct Work {
    name: String,
    device: u32,
    context: u32,
    correlation: u32,
    start_ns: u64,
    end_ns: u64,
}

impl Record {
    pub fn name(&self) -> Option<&str> {
        if let Self::Work(work) = self { Some(&work.name) } else { None }
    }

    /// Reads fields by offset. The structs have grown at their ends from CUDA 11 to 13, and these
    /// have not moved. [`version::check`](super::version::check) refuses any other CUPTI.
    ///
    /// # Safety
    /// `record` must point at one of CUPTI's activity records.
    pub unsafe fn read(record: *const u8) -> Option<Self> {
        // SAFETY: each field is read only from the kind of record that has it.
        unsafe {
            let word = |offset: usize| record.add(offset).cast::<u32>().read_unaligned();
            let long = |offset: usize| record.add(offset).cast::<u64>().read_unaligned();
            // A kernel's device and context come later in its record than the others'.
            let place = if word(0) == KERNEL { 40 } else { 32 };
            let (name, correlation) = match word(0) {
                DRIVER_CALL if CALLBACK_CALLS.contains(&word(4)) => return Some(Self::HostCallback),
                TAG if word(4) == OUR_TAGS => return Some(Self::Tag { sample: long(8), correlation: word(16) }),
                KERNEL => {
                    let name = record.add(104).cast::<*const c_char>().read_unaligned();
                    (
                        if name.is_null() {
                            "kernel".into()
                        } else {
                            CStr::from_ptr(name).to_string_lossy().into_owned()
                        },
                        word(92),
                    )
                }
                COPY => (format!("copy {}", direction(*record.add(4))), word(44)),
                PEER_COPY => ("copy between devices".into(), word(60)),
                MEMSET => ("memset".into(), word(44)),
                _ => return None,
            };
            let (device, context) = (word(place), word(place + 4));
            Some(Self::Work(Work { name, device, context, correlation, start_ns: long(16), end_ns: long(24) }))
        }
    }
}

fn direction(copy_kind: u8) -> &'static str {
    match copy_kind {
        1 | 3 => "to the device",
        2 | 4 => "to the host",
        9 => "on the host",
        _ => "on the device",
    }
}

/// The most contexts that ran work on any one device.
pub(super) fn contexts(records: &[Record]) -> usize {
    let mut by_device = LiteMap::<u32, LiteMap<u32, ()>>::new();
    for record in records {
        if let Record::Work(work) = record {
            by_device.entry(work.device).or_default().insert(work.context, ());
        }
    }
    by_device.values().map(LiteMap::len).max().unwrap_or(0)
}

/// The work of each of `samples`. Flushes and probes are between samples, and belong to none.
pub(super) fn by_sample(records: Vec<Record>, samples: Range<u64>) -> Vec<Vec<Work>> {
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

pub(super) fn span(mut work: Vec<Work>) -> Result<(f64, Vec<Activity>)> {
    tiny_sort::stable::sort_by_key(&mut work, |each| each.start_ns);
    let Some((first, last)) = work.first().map(|first| first.start_ns).zip(work.iter().map(|each| each.end_ns).max())
    else {
        bail!("CUPTI saw no kernel, copy or memset in the work");
    };
    if let Some(each) = work.iter().find(|each| each.start_ns == 0 || each.end_ns < each.start_ns) {
        bail!("CUPTI has no times for `{}`: use `--timer events`", each.name);
    }
    let activities =
        work.into_iter().map(|each| Activity { seconds: (each.end_ns - each.start_ns) as f64 / 1e9, name: each.name });
    Ok(((last - first) as f64 / 1e9, activities.collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn work(name: &str, correlation: u32, start_ns: u64, end_ns: u64) -> Record {
        Record::Work(Work { name: name.into(), device: 0, context: 1, correlation, start_ns, end_ns })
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
