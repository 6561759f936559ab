//! Reads the whole device's counters at short intervals, by CUPTI's PM sampling.
//!
//! The range profiler cannot count a graph's kernels: it fails, or finds none. This does not know of kernels at all. It takes
//! only metrics that fit in one pass, so each set of them has a call of the work to itself.

use std::ffi::CString;

use base::{Result, bail};

use super::api::{Cupti, Fault, cupti};
use super::counters::within;
use super::metrics::{Chip, Profiler};
use super::parameters::{
    DataInitialize, Initialize, Object, PeriodicConfig, PeriodicDecode, PeriodicEnable, PeriodicInfo, PeriodicSize,
};
use super::selection::Selection;
use super::session::Client;
use crate::api::Readings;
use crate::cuda::discover::Device;
use crate::cuda::stream::Context;

/// `CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL`.
const BY_TIME: u32 = 1;
/// Room for what all of the device's units write at one reading.
const RAW_BYTES: usize = 32 << 10;

/// The metrics in sets that each fit in a pass, and begin with `markers`. One that cannot be read beside those is left out.
pub(in crate::cuda) fn sets(context: &Context, markers: &[&str], metrics: &[String]) -> Result<Vec<Selection>> {
    let (cupti, chip) = (cupti()?, Chip::name_of(Device::of(context)?.ordinal())?);
    let text = |name: &str| CString::new(name).unwrap_or_default();
    let with = |names: &[CString], name: &str| {
        let chip = Chip::new(cupti, Profiler::Periodic, &chip, None).ok()?;
        let set = Selection::new(chip, [names, &[text(name)]].concat()).ok()?;
        (set.passes().ok()? == 1).then_some(set)
    };
    let (markers, mut sets) = (Vec::from_iter(markers.iter().map(|name| text(name))), Vec::<Selection>::new());
    for name in metrics {
        let Some(alone) = with(&markers, name) else { continue };
        match sets.iter_mut().find_map(|set| Some((with(&set.names, name)?, set))) {
            Some((larger, set)) => *set = larger,
            None => sets.push(alone),
        }
    }
    if sets.is_empty() {
        bail!("this CUPTI cannot read any for a graph on this device: explain the calls that were captured");
    }
    Ok(sets)
}

/// CUPTI is set up for passes for as long as this lives.
pub(in crate::cuda) struct Watcher<'a> {
    context: &'a Context,
    /// It is large, so it is kept from one pass to the next.
    data: Vec<u8>,
    client: Client,
}

impl<'a> Watcher<'a> {
    pub fn new(context: &'a Context) -> Result<Self> {
        let client = Client::alone(None)?;
        // SAFETY: the struct is the call's own.
        within(context, || unsafe { client.cupti.cuptiProfilerInitialize(&mut Initialize::new()) })?;
        Ok(Self { context, data: Vec::new(), client })
    }

    /// It has room for `most` readings. Each needs a new sampler, since one that is configured again reads nothing.
    pub fn pass<'p>(&'p mut self, set: &'p Selection, interval_ns: u64, most: usize) -> Result<Pass<'p>> {
        let (cupti, context) = (self.client.cupti, self.context);
        let mut enable = PeriodicEnable { device: Device::of(context)?.ordinal(), ..PeriodicEnable::new() };
        // SAFETY: the struct is the call's own.
        within(context, || unsafe { cupti.cuptiPmSamplingEnable(&mut enable) })?;
        let sampler = Object { object: enable.sampler, ..Object::new() };
        let mut pass = Pass { cupti, context, set, interval_ns, sampler, data: &mut self.data, is_started: false };
        within(context, || pass.configure(most))?;
        Ok(pass)
    }
}

impl Drop for Watcher<'_> {
    /// Without this, a later trace has no times.
    fn drop(&mut self) {
        // SAFETY: no pass is left.
        let _ = within(self.context, || unsafe { self.client.cupti.cuptiProfilerDeInitialize(&mut Initialize::new()) });
    }
}

/// The device's counters are reserved for as long as this lives.
pub(in crate::cuda) struct Pass<'a> {
    cupti: &'static Cupti,
    context: &'a Context,
    set: &'a Selection,
    interval_ns: u64,
    sampler: Object,
    data: &'a mut Vec<u8>,
    is_started: bool,
}

impl Pass<'_> {
    fn configure(&mut self, most: usize) -> Result<(), Fault> {
        let (sampler, pointers) = (self.sampler.object, self.set.pointers());
        let (names, count) = (pointers.as_ptr(), pointers.len());
        let mut size = PeriodicSize { sampler, names, count, readings: most as u32, ..PeriodicSize::new() };
        // SAFETY: the data has the size that CUPTI asked for, and the rest outlives the calls.
        unsafe {
            self.cupti.cuptiPmSamplingSetConfig(&mut PeriodicConfig {
                sampler,
                config_bytes: self.set.config.len(),
                config: self.set.config.as_ptr(),
                raw_bytes: (most * RAW_BYTES).next_multiple_of(1 << 20),
                interval_ns: self.interval_ns,
                trigger: BY_TIME,
                ..PeriodicConfig::new()
            })?;
            self.cupti.cuptiPmSamplingGetCounterDataSize(&mut size)?;
            self.data.clear();
            self.data.resize(size.data_bytes, 0);
            let (data, data_bytes) = (self.data.as_mut_ptr(), self.data.len());
            let mut image = DataInitialize { profiler: sampler, data, data_bytes, ..DataInitialize::new() };
            self.cupti.cuptiPmSamplingCounterDataImageInitialize(&mut image)
        }
    }

    pub fn start(&mut self) -> Result<()> {
        // SAFETY: the sampler is ours.
        within(self.context, || unsafe { self.cupti.cuptiPmSamplingStart(&mut self.sampler) })?;
        self.is_started = true;
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.is_started) {
            return Ok(());
        }
        // SAFETY: the sampler is ours.
        within(self.context, || unsafe { self.cupti.cuptiPmSamplingStop(&mut self.sampler) })
    }

    /// `None` if the hardware could not keep up, and so lost or merged some readings.
    pub fn finish(mut self) -> Result<Option<Readings>> {
        self.stop()?;
        let (data, data_bytes) = (self.data.as_mut_ptr(), self.data.len());
        let mut decode = PeriodicDecode { sampler: self.sampler.object, data, data_bytes, ..PeriodicDecode::new() };
        let mut info = PeriodicInfo { data, data_bytes, ..PeriodicInfo::new() };
        // SAFETY: the data is the sampler's.
        let decoded = within(self.context, || unsafe {
            self.cupti.cuptiPmSamplingDecodeData(&mut decode)?;
            self.cupti.cuptiPmSamplingGetCounterDataInfo(&mut info)
        });
        if decode.has_overflowed != 0 {
            return Ok(None);
        }
        decoded?;
        // The first has all that ran between the configuring and the start.
        let rows = (1..info.complete).map(|at| self.set.values(self.data, at)).collect::<Result<Vec<_>>>()?;
        let is_whole = rows.iter().flatten().all(|value| value.is_finite());
        Ok(is_whole.then(|| Readings { interval_s: self.interval_ns as f64 / 1e9, metrics: self.set.strings(), rows }))
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        let _ = self.stop();
        // SAFETY: the sampler is ours, and has stopped.
        let _ = within(self.context, || unsafe { self.cupti.cuptiPmSamplingDisable(&mut self.sampler) });
    }
}
