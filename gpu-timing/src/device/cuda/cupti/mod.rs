//! Times samples by CUPTI's activity records, which are what NVIDIA's profilers show.
//!
//! Every call into the driver gets the next correlation id, and each kernel, copy and memset carries
//! the id of the call that queued it. A sample is tagged from its start event's call to its stop
//! event's, and owns all ids between them, whichever thread or stream they were for.

mod records;
mod version;

use std::ffi::{c_int, c_void};
use std::sync::{LazyLock, Mutex};

use self::records::Record;
use super::driver::cuda_version;
use super::library::{self, Handle, bind};
use crate::device::sampler::Activity;
use crate::error::{Error, Result, bail, error, lock};

type Lend = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
type Return = unsafe extern "C" fn(Handle, u32, *mut u8, usize, usize);

bind!(Cupti, Fault {
    fn cuptiGetVersion(version: *mut u32);
    fn cuptiSubscribe(subscriber: *mut Handle, callback: extern "C" fn(Handle, u32, u32, Handle), data: *mut c_void);
    fn cuptiUnsubscribe(subscriber: Handle);
    fn cuptiActivityRegisterCallbacks(lend: Lend, give_back: Return);
    fn cuptiActivityEnable(kind: u32);
    fn cuptiActivityDisable(kind: u32);
    fn cuptiActivityFlushAll(flags: u32);
    fn cuptiActivityGetNextRecord(buffer: *mut u8, valid_bytes: usize, record: *mut *const u8);
    fn cuptiActivityPushExternalCorrelationId(kind: u32, id: u64);
    fn cuptiActivityPopExternalCorrelationId(kind: u32, id: *mut u64);
});

const NO_DEVICE_LAUNCHES: c_int = 32;
const ANOTHER_SUBSCRIBER: c_int = 39;
const FORCED_FLUSH: u32 = 1;
const BUFFER_WORDS: usize = 1 << 17;

const DEVICE_LAUNCHES: &str = "CUPTI cannot trace kernels that are launched from the device: use `--timer events`";

impl From<Fault> for Error {
    fn from(Fault { call, status }: Fault) -> Self {
        match status {
            NO_DEVICE_LAUNCHES => error!("{DEVICE_LAUNCHES}"),
            ANOTHER_SUBSCRIBER => error!(
                "CUPTI already has a subscriber, such as Nsight or a framework's profiler, and allows one: run without \
                 that, or use `--timer events`"
            ),
            _ => error!("{call} failed with CUPTI's status {status}: use `--timer events`"),
        }
    }
}

static CUPTI: LazyLock<Result<&Cupti>> = LazyLock::new(|| {
    let names = version::library_names(cuda_version()?.0);
    let found = library::search(names, &super::toolkit::Prefixes::installed()).next();
    let (library, path) = found.ok_or_else(|| {
        error!("CUPTI was not found (libcupti.so; Linux only): install the CUDA toolkit and set CUDA_HOME, `pip install nvidia-cuda-cupti` in the active environment, or use `--timer events`")
    })?;
    let (cupti, mut number) = (Cupti::bind(library), 0);
    // SAFETY: it writes one integer.
    let reported = unsafe { cupti.cuptiGetVersion(&mut number) }.map(|()| number).map_err(|fault| fault.status);
    // Even one that is refused stays loaded, since it may have hooked into the driver by now.
    let cupti = &*Box::leak(Box::new(cupti));
    version::check(reported, &path).map(|()| cupti)
});

/// What CUPTI has handed over and no tracer has taken yet.
static RECORDS: Mutex<Vec<Record>> = Mutex::new(Vec::new());

unsafe extern "C" fn lend(buffer: *mut *mut u8, bytes: *mut usize, most_records: *mut usize) {
    let words = Box::into_raw(vec![0u64; BUFFER_WORDS].into_boxed_slice());
    // SAFETY: CUPTI passes three places to write.
    unsafe { (*buffer, *bytes, *most_records) = (words.cast(), BUFFER_WORDS * size_of::<u64>(), 0) };
}

unsafe extern "C" fn give_back(_: Handle, _: u32, buffer: *mut u8, _: usize, valid_bytes: usize) {
    let mut record = std::ptr::null();
    // SAFETY: the buffer is one from `lend`, and CUPTI finds the records in it.
    unsafe {
        while CUPTI
            .as_ref()
            .is_ok_and(|cupti| cupti.cuptiActivityGetNextRecord(buffer, valid_bytes, &mut record).is_ok())
        {
            lock(&RECORDS).extend(Record::read(record));
        }
        drop(Box::from_raw(std::ptr::slice_from_raw_parts_mut(buffer.cast::<u64>(), BUFFER_WORDS)));
    }
}

/// Tracing is on for as long as this lives.
pub(super) struct Tracer {
    cupti: &'static Cupti,
    subscriber: Handle,
    /// Samples are tagged with their number since tracing began.
    samples: u64,
    first_of_round: u64,
    is_open: bool,
}

impl Tracer {
    pub fn new() -> Result<Self> {
        extern "C" fn ignore(_: Handle, _: u32, _: u32, _: Handle) {}
        let (cupti, mut subscriber) = (CUPTI.clone()?, Handle::NULL);
        // Records do not need a subscription, but it is how CUPTI's clients keep out of each other's way.
        // SAFETY: the callback is never enabled.
        unsafe { cupti.cuptiSubscribe(&mut subscriber, ignore, std::ptr::null_mut()) }?;
        let tracer = Self { cupti, subscriber, samples: 0, first_of_round: 0, is_open: false };
        // SAFETY: the callbacks have CUPTI's signatures, and the kinds are valid.
        unsafe {
            cupti.cuptiActivityRegisterCallbacks(lend, give_back)?;
            records::KINDS.into_iter().try_for_each(|kind| cupti.cuptiActivityEnable(kind))?;
        }
        Ok(tracer)
    }

    pub fn begin_round(&mut self) {
        self.first_of_round = self.samples;
    }

    pub fn open_sample(&mut self) -> Result<()> {
        // SAFETY: the kind is valid.
        unsafe { self.cupti.cuptiActivityPushExternalCorrelationId(records::OUR_TAGS, self.samples) }?;
        self.samples += 1;
        self.is_open = true;
        Ok(())
    }

    pub fn close_sample(&mut self) -> Result<()> {
        if std::mem::take(&mut self.is_open) {
            // SAFETY: an id of this kind was pushed.
            unsafe { self.cupti.cuptiActivityPopExternalCorrelationId(records::OUR_TAGS, &mut 0) }?;
        }
        Ok(())
    }

    /// Each finished sample's time from its first start to its last end, with its activities. Given what events read
    /// around the samples, it refuses work of which they saw much more than CUPTI did.
    pub fn end_round(&mut self, events_s: Option<&[f64]>) -> Result<Vec<(f64, Vec<Activity>)>> {
        // SAFETY: the flag is valid. The device is idle, so every record is complete.
        unsafe { self.cupti.cuptiActivityFlushAll(FORCED_FLUSH) }?;
        let records = std::mem::take(&mut *lock(&RECORDS));
        if records.iter().filter_map(Record::name).any(super::link::may_launch_kernels) {
            bail!("{DEVICE_LAUNCHES}");
        }
        let samples = self.first_of_round..self.samples;
        if !samples.is_empty() && records::contexts(&records) > 1 {
            bail!(
                "part of the work runs in another CUDA context, outside the timed span: give the library the device's \
                 primary context"
            );
        }
        let has_callback = records.iter().any(|record| matches!(record, Record::HostCallback));
        let traced = records::by_sample(records, samples).into_iter().map(records::span).collect::<Result<Vec<_>>>()?;
        if let Some(events_s) = events_s {
            check_complete(&traced.iter().map(|(seconds, _)| *seconds).collect::<Vec<_>>(), events_s, has_callback)?;
        }
        Ok(traced)
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        let _ = self.close_sample();
        // SAFETY: this undoes `new`.
        unsafe {
            for kind in records::KINDS {
                let _ = self.cupti.cuptiActivityDisable(kind);
            }
            let _ = self.cupti.cuptiActivityFlushAll(FORCED_FLUSH);
            let _ = self.cupti.cuptiUnsubscribe(self.subscriber);
        }
        lock(&RECORDS).clear();
    }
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
