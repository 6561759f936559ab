//! Reads hardware counters with CUPTI's range profiler.
//!
//! Each kernel is a range of its own. A range that we opened and closed would include idle time, which makes every
//! percentage of a peak too low. We replay the work ourselves, so that each pass has its reset and its flush.

use std::ffi::CString;
use std::sync::Arc;

use base::{Result, bail};

use super::answers::LAUNCHES;
use super::api::{Cupti, DRIVER_CALLS, Fault, cupti};
use super::metrics::{Chip, Profiler, refusal};
use super::parameters::{
    Availability, DataInfo, DataInitialize, DataSize, Decode, Enable, Initialize, Object, SetConfig,
};
use super::selection::Selection;
use super::session::{Client, Service};
use super::shutter::Shutter;
use crate::api::{Counting, Counts};
use crate::cuda::discover::Device;
use crate::cuda::flush::Sweep;
use crate::cuda::stream::{Context, Stream};

// Values of `CUpti_ProfilerRange` and `CUpti_ProfilerReplayMode`.
const AUTO_RANGE: u32 = 1;
const USER_REPLAY: u32 = 3;

/// How to read a list of metrics on one device. It is slow to make, so it is kept from one state to the next.
pub(in crate::cuda) struct Plan {
    pub asked_for: Vec<String>,
    selection: Selection,
}

impl Plan {
    pub fn new(context: &Context, metrics: &[String]) -> Result<Self> {
        let cupti = cupti()?;
        // SAFETY: the struct is the call's own.
        within(context, || unsafe { cupti.cuptiProfilerInitialize(&mut Initialize::new()) })?;
        let name = Chip::name_of(Device::of(context)?.ordinal())?;
        let (mut asked, mut image) = (Availability { context: context.raw, ..Availability::new() }, Vec::new());
        // SAFETY: the first call gives the image's size, and the second fills it.
        within(context, || unsafe {
            cupti.cuptiProfilerGetCounterAvailability(&mut asked)?;
            image.resize(asked.image_bytes, 0);
            asked.image = image.as_mut_ptr();
            cupti.cuptiProfilerGetCounterAvailability(&mut asked)
        })?;
        let chip = Chip::new(cupti, Profiler::Ranges, &name, Some(&image))?;
        let names = metrics.iter().filter_map(|name| CString::new(name.as_str()).ok()).filter(|name| chip.has(name));
        let names = names.collect();
        Ok(Self { asked_for: metrics.to_vec(), selection: Selection::new(chip, names)? })
    }
}

pub(super) fn within(context: &Context, calls: impl FnOnce() -> Result<(), Fault>) -> Result<()> {
    context.with(|_| Ok(calls()))?.map_err(refusal)
}

/// The device's counters are reserved for as long as this lives.
pub(in crate::cuda) struct Reading<'a> {
    cupti: &'static Cupti,
    context: &'a Context,
    selection: &'a Selection,
    profiler: Object,
    /// CUPTI keeps a pointer to this.
    data: Vec<u8>,
    launches: usize,
    shutter: Arc<Shutter>,
    _session: Client,
}

impl<'a> Reading<'a> {
    /// # Safety
    /// The sweep's buffer must outlive this.
    pub unsafe fn new(stream: &'a Stream, plan: &'a Plan, counting: &Counting, sweep: Option<Sweep>) -> Result<Self> {
        let context = &stream.context;
        let (cupti, mut enable) = (cupti()?, Enable { context: context.raw, ..Enable::new() });
        let shutter = Arc::new(Shutter::new(cupti, stream.clone(), counting.window.clone(), sweep));
        let mut session = Client::alone(Some(shutter.clone()))?;
        for id in LAUNCHES {
            let _ = session.ask_for(Service::Callback { domain: DRIVER_CALLS, id });
        }
        // SAFETY: the context is valid. CUPTI may have been detached since the plan was made, so it is initialised again.
        within(context, || unsafe {
            cupti.cuptiProfilerInitialize(&mut Initialize::new())?;
            cupti.cuptiRangeProfilerEnable(&mut enable)
        })?;
        let (profiler, launches) = (Object { object: enable.profiler, ..Object::new() }, counting.launches);
        let mut reading = Self {
            cupti,
            context,
            selection: &plan.selection,
            profiler,
            data: Vec::new(),
            launches,
            shutter,
            _session: session,
        };
        // One to spare, so that a kernel too many is seen.
        within(context, || reading.configure(reading.shutter.most_ranges() + 1))?;
        Ok(reading)
    }

    fn configure(&mut self, ranges: usize) -> Result<(), Fault> {
        let (profiler, pointers) = (self.profiler.object, self.selection.pointers());
        let (names, count, nodes) = (pointers.as_ptr(), pointers.len(), ranges as u32);
        let mut size = DataSize { profiler, names, count, ranges, nodes, ..DataSize::new() };
        // SAFETY: the data has the size that CUPTI asked for. It and the plan outlive the profiler.
        unsafe {
            self.cupti.cuptiRangeProfilerGetCounterDataSize(&mut size)?;
            self.data = vec![0; size.data_bytes];
            let (data, data_bytes) = (self.data.as_mut_ptr(), self.data.len());
            let mut image = DataInitialize { profiler, data, data_bytes, ..DataInitialize::new() };
            self.cupti.cuptiRangeProfilerCounterDataImageInitialize(&mut image)?;
            self.cupti.cuptiRangeProfilerSetConfig(&mut SetConfig {
                profiler,
                config_bytes: self.selection.config.len(),
                config: self.selection.config.as_ptr(),
                data_bytes,
                data,
                range_kind: AUTO_RANGE,
                replay: USER_REPLAY,
                ranges,
                levels: 1,
                least_level: 1,
                level: 1,
                ..SetConfig::new()
            })
        }
    }

    /// A pass is one call of the work.
    pub fn begin_pass(&mut self) -> Result<()> {
        self.context.with(|_| {
            // SAFETY: the profiler is configured, dropping this ends the call first, and the buffer outlives it.
            unsafe { self.shutter.begin_call(self.profiler.object) };
            Ok(())
        })
    }

    /// Whether that was the last.
    pub fn end_pass(&mut self) -> Result<bool> {
        match self.context.with(|_| Ok(self.shutter.end_call()))? {
            Some(pass) if pass.launches == self.launches => pass.outcome,
            _ => bail!("the work's calls launch different kernels: give it a reset"),
        }
    }

    pub fn finish(self) -> Result<Counts> {
        let mut decode = Decode { profiler: self.profiler.object, ..Decode::new() };
        let mut info = DataInfo { data: self.data.as_ptr(), data_bytes: self.data.len(), ..DataInfo::new() };
        // SAFETY: all passes have ended, and the data is the profiler's.
        within(self.context, || unsafe {
            self.cupti.cuptiRangeProfilerDecodeData(&mut decode)?;
            self.cupti.cuptiRangeProfilerGetCounterDataInfo(&mut info)
        })?;
        if decode.dropped > 0 {
            bail!("the work launched more kernels while they were read than it did before");
        }
        let named = |values| {
            self.selection.strings().into_iter().zip(values).filter(|it: &(_, f64)| it.1.is_finite()).collect()
        };
        self.shutter.wanted(info.ranges).map(|range| self.selection.values(&self.data, range).map(named)).collect()
    }
}

impl Drop for Reading<'_> {
    fn drop(&mut self) {
        let _ = self.end_pass();
        // SAFETY: the profiler is ours, and in no pass.
        let _ = within(self.context, || unsafe { self.cupti.cuptiRangeProfilerDisable(&mut self.profiler) });
    }
}
