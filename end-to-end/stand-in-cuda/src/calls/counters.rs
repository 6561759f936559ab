//! CUPTI's range profiler. It counts each kernel's blocks, and reads most other metrics as constants.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use crate::folder::misuse;
use crate::model::work::Work;
use crate::personality::PERSONALITY;
use crate::status::{Error, Result};

pub(super) const INVALID_OPERATION: Error = Error::new(7);
const INVALID_METRIC_NAME: Error = Error::new(17);
pub(super) const INSUFFICIENT_PRIVILEGES: Error = Error::new(35);

const PASSES: usize = 3;
const BLOCKS: &CStr = c"sm__ctas_launched";
const DURATION: &CStr = c"gpu__time_duration";
const WRITTEN: &CStr = c"dram__bytes_write";
/// What starting a pass leaves in the cache. Its kernels evict that, up to its first flush.
const LEFT_BYTES: f64 = 5e6;
const METRICS: [(&CStr, f64); 9] = [
    (BLOCKS, 0.0),
    (DURATION, f64::NAN),
    (c"lts__throughput", 5.0),
    (c"l1tex__throughput", 5.0),
    (c"sm__cycles_active", 1e6),
    (c"sm__issue_active", 10.0),
    (c"dram__throughput", 5.0),
    (c"dram__bytes_read", 1e8),
    (WRITTEN, 0.0),
];
static SUFFIXES: [&CStr; 2] = [c".sum", c".avg.pct_of_peak_sustained_elapsed"];

/// A call's struct, as words after its size and its private pointer.
#[repr(transparent)]
pub(super) struct Words(pub *mut usize);

impl Words {
    pub fn get(&self, index: usize) -> usize {
        // SAFETY: each call reads only the fields that its struct has.
        unsafe { *self.0.add(2 + index) }
    }

    pub fn set(&self, index: usize, value: usize) -> Result {
        // SAFETY: as for reading. A last field of one byte has padding up to the word's end.
        unsafe { *self.0.add(2 + index) = value };
        Ok(())
    }

    fn set_list(&self, [list_at, count_at]: [usize; 2], names: impl Iterator<Item = &'static CStr>) -> Result {
        let list = names.map(CStr::as_ptr).collect::<Vec<_>>().leak();
        self.set(count_at, list.len()).and(self.set(list_at, list.as_ptr().expose_provenance()))
    }
}

fn metric(address: usize) -> Result<(&'static CStr, f64)> {
    // SAFETY: it is a field that holds a string.
    let name = unsafe { CStr::from_ptr(std::ptr::with_exposed_provenance::<c_char>(address)) };
    let base = name.to_bytes().split(|&byte| byte == b'.').next();
    METRICS.into_iter().find(|(known, _)| Some(known.to_bytes()) == base).ok_or(INVALID_METRIC_NAME)
}

struct Profiler {
    is_in_pass: bool,
    passes: Vec<Vec<Counted>>,
}

struct Counted {
    blocks: u64,
    is_a_flush: bool,
}

fn profiler() -> MutexGuard<'static, Option<Profiler>> {
    static PROFILER: Mutex<Option<Profiler>> = Mutex::new(None);
    PROFILER.lock().expect("a panic in an exported function aborts")
}

fn enabled<T>(call: impl FnOnce(&mut Profiler) -> Result<T>) -> Result<T> {
    call(profiler().as_mut().ok_or(INVALID_OPERATION)?)
}

static ADDED: AtomicUsize = AtomicUsize::new(0);

/// How many the latest configuration has.
pub(super) fn metrics_added() -> usize {
    ADDED.load(Relaxed)
}

pub(super) fn is_enabled() -> bool {
    profiler().is_some()
}

/// The kernels of a graph are not counted.
pub fn count_launch(work: &Work) {
    let Work::Kernel { shape, kernel, .. } = work else { return };
    if let Some(pass) = profiler().as_mut().filter(|it| it.is_in_pass).and_then(|it| it.passes.last_mut()) {
        pass.push(Counted { blocks: shape.blocks(), is_a_flush: kernel.name == "gpu_timing_flush" });
    }
}

macro_rules! calls {
    ($($name:ident: |$words:pat_param| $body:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($words: Words) -> Result {
            $body
        }
    )*};
}

pub(super) use calls;

calls! {
    cuptiProfilerInitialize: |_| if PERSONALITY.permits_counters { Ok(()) } else { Err(INSUFFICIENT_PRIVILEGES) };
    cuptiDeviceGetChipName: |words| words.set(1, c"GH100".as_ptr().expose_provenance());
    cuptiProfilerGetCounterAvailability: |words| words.set(1, 8);
    cuptiProfilerHostGetSupportedChips: |words| words.set_list([1, 0], [c"GH100"].into_iter());
    cuptiProfilerHostInitialize: |words| words.set(3, 1);
    cuptiProfilerHostDeinitialize: |_| Ok(());
    cuptiProfilerHostGetBaseMetrics: |words| {
        words.set_list([2, 3], METRICS.into_iter().map(|it| it.0).filter(|_| words.get(1) as u32 == 0))
    };
    cuptiProfilerHostGetSubMetrics: |words| words.set_list([4, 3], SUFFIXES.into_iter());
    cuptiProfilerHostGetMetricProperties: |words| {
        metric(words.get(1)).and_then(|_| words.set(2, c"a stand-in's counter".as_ptr().expose_provenance()))
    };
    cuptiProfilerHostConfigAddMetrics: |words| {
        ADDED.store(words.get(2), Relaxed);
        names(&words, 1).try_for_each(|name| metric(name).map(drop))
    };
    cuptiProfilerHostGetConfigImageSize: |words| words.set(1, 8);
    cuptiProfilerHostGetConfigImage: |_| Ok(());
    cuptiProfilerHostEvaluateToGpuValues: |words| match super::periodic::reading(words.get(3)) {
        Some((blocks, ns)) => evaluate(&words, blocks, ns as f64, 0.0),
        None => enabled(|profiler| {
            let (pass, at) = (&profiler.passes[0], words.get(3));
            let follows_a_flush = pass[..at].iter().any(|it| it.is_a_flush);
            evaluate(&words, Some(pass[at].blocks), f64::NAN, if follows_a_flush { 0.0 } else { LEFT_BYTES })
        }),
    };
    cuptiRangeProfilerEnable: |words| match profiler().replace(Profiler { is_in_pass: false, passes: Vec::new() }) {
        Some(_) => Err(misuse(INVALID_OPERATION, format_args!("the range profiler was left enabled"))),
        None => super::lines::set_stale(true).and(words.set(1, 1)),
    };
    cuptiRangeProfilerDisable: |_| profiler().take().filter(|it| !it.is_in_pass).map(drop).ok_or_else(|| {
        misuse(INVALID_OPERATION, format_args!("the range profiler was disabled twice, or in a pass"))
    });
    cuptiRangeProfilerGetCounterDataSize: |words| words.set(5, 8);
    cuptiRangeProfilerCounterDataImageInitialize: |_| Ok(());
    cuptiRangeProfilerSetConfig: |_| Ok(());
    cuptiRangeProfilerStart: |_| enabled(|profiler| {
        profiler.passes.push(Vec::new());
        profiler.is_in_pass = true;
        Ok(())
    });
    cuptiRangeProfilerStop: |words| enabled(|profiler| {
        profiler.is_in_pass = false;
        words.set(3, usize::from(profiler.passes.len() == PASSES))
    });
    cuptiRangeProfilerDecodeData: |words| words.set(1, 0);
    cuptiRangeProfilerGetCounterDataInfo: |words| enabled(|profiler| words.set(2, profiler.passes[0].len()));
}

/// The addresses in the list that a field points at. The next field has its length.
fn names(words: &Words, at: usize) -> impl Iterator<Item = usize> {
    let list = std::ptr::with_exposed_provenance::<usize>(words.get(at));
    // SAFETY: the list has that many entries.
    (0..words.get(at + 1)).map(move |index| unsafe { *list.add(index) })
}

/// There are no `blocks` while the device is idle.
fn evaluate(words: &Words, blocks: Option<u64>, duration_ns: f64, written_bytes: f64) -> Result {
    let values = std::ptr::with_exposed_provenance_mut::<f64>(words.get(6));
    for (index, name) in names(words, 4).enumerate() {
        let value = match (metric(name)?, blocks) {
            ((name, _), _) if name == DURATION => duration_ns,
            (_, None) => 0.0,
            ((name, _), Some(blocks)) if name == BLOCKS => blocks as f64,
            ((name, _), _) if name == WRITTEN => written_bytes,
            ((_, value), _) => value,
        };
        // SAFETY: there is room for a value for each name.
        unsafe { *values.add(index) = value };
    }
    Ok(())
}
