//! The metrics that a chip has. None of this needs privileges.

use std::ffi::{CStr, CString, c_char};

use base::{Error, Result, bail, error, suggest};

use super::api::{Cupti, Fault, cupti, without_driver};
use super::parameters::{BaseMetrics, ChipName, Chips, HostInitialize, Initialize, Object, Properties, SubMetrics};
use crate::api::Metric;
use crate::cuda::library::{Handle, MISSING};

/// The values of `CUpti_MetricType`: counters, ratios and throughputs.
const METRIC_TYPES: std::ops::Range<u32> = 0..3;

/// Why a profiling call failed, and the remedy. The numbers are those of `cupti_result.h`.
pub(super) fn refusal(fault: Fault) -> Error {
    match fault.status {
        MISSING => error!(
            MissingLibrary,
            "this CUPTI is too old: install CUDA 12.6 or later, or `pip install -U nvidia-cuda-cupti`"
        ),
        35 => error!(
            "the driver keeps them for administrators: run as root (in a container, with `--cap-add SYS_ADMIN`), or load \
             the nvidia module with NVreg_RestrictProfilingToAdminUsers=0"
        ),
        40 => error!("this virtual GPU does not permit profiling: ask its administrator to enable that"),
        26 => error!("another program is using them, such as Nsight or DCGM: stop or pause it"),
        27 | 33 | 41..=45 => error!("CUPTI cannot profile this device (status {}): use another", fault.status),
        _ => error!(
            Driver,
            "{} failed with CUPTI's status {}: check that Nsight Compute can profile here, since a sandbox or a CUPTI \
             newer than the driver prevents it",
            fault.call,
            fault.status
        ),
    }
}

/// A `CUpti_ProfilerType`. Each has its own metrics.
#[derive(Clone, Copy)]
pub(super) enum Profiler {
    Ranges = 0,
    Periodic = 1,
}

pub(super) struct Chip {
    pub cupti: &'static Cupti,
    pub host: Handle,
}

impl Chip {
    /// The name of a device's chip, such as `GH100`.
    pub fn name_of(device: usize) -> Result<CString> {
        let (cupti, mut name) = (cupti()?, ChipName { device, ..ChipName::new() });
        // SAFETY: the structs are the calls' own, and on success the name is a static string.
        unsafe {
            let ready = cupti.cuptiProfilerInitialize(&mut Initialize::new());
            // The name may be known even where counters are not permitted.
            cupti.cuptiDeviceGetChipName(&mut name).map_err(|fault| refusal(ready.err().unwrap_or(fault)))?;
            Ok(CStr::from_ptr(name.chip).to_owned())
        }
    }

    /// `availability` says which counters a device has, where it may lack some of its chip's.
    pub fn new(cupti: &'static Cupti, profiler: Profiler, name: &CStr, availability: Option<&[u8]>) -> Result<Self> {
        let availability = availability.map_or(std::ptr::null(), <[u8]>::as_ptr);
        let mut made = HostInitialize {
            profiler_type: profiler as u32,
            chip: name.as_ptr(),
            availability,
            ..HostInitialize::new()
        };
        // SAFETY: the name and the image outlive the call.
        unsafe { cupti.cuptiProfilerHostInitialize(&mut made) }.map_err(refusal)?;
        Ok(Self { cupti, host: made.host })
    }

    fn properties(&self, name: &CStr) -> Option<Properties> {
        let mut properties = Properties { host: self.host, name: name.as_ptr(), ..Properties::new() };
        // SAFETY: the name outlives the call.
        unsafe { self.cupti.cuptiProfilerHostGetMetricProperties(&mut properties) }.ok().map(|()| properties)
    }

    pub fn has(&self, name: &CStr) -> bool {
        self.properties(name).is_some()
    }

    pub fn metrics(&self, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Metric>> {
        let mut metrics = Vec::new();
        for metric_type in METRIC_TYPES {
            let mut bases = BaseMetrics { host: self.host, metric_type, ..BaseMetrics::new() };
            // SAFETY: CUPTI points at that many strings, which last until its next such call.
            let names = unsafe {
                self.cupti.cuptiProfilerHostGetBaseMetrics(&mut bases).map_err(refusal)?;
                texts(bases.names, bases.count)
            };
            for name in names {
                let mut metric = Metric { name, suffixes: Vec::new(), description: String::new() };
                if wanted(&metric.name) {
                    self.describe(&mut metric, metric_type)?;
                }
                metrics.push(metric);
            }
        }
        Ok(metrics)
    }

    fn describe(&self, metric: &mut Metric, metric_type: u32) -> Result<()> {
        let name = CString::new(metric.name.as_str()).unwrap_or_default();
        let mut subs = SubMetrics { host: self.host, metric_type, name: name.as_ptr(), ..SubMetrics::new() };
        // SAFETY: the name outlives the calls, and CUPTI points at its own strings.
        unsafe {
            self.cupti.cuptiProfilerHostGetSubMetrics(&mut subs).map_err(refusal)?;
            metric.suffixes = texts(subs.suffixes, subs.count);
            let description = self.properties(&name).map(|it| it.description).filter(|text| !text.is_null());
            metric.description = description.map(|text| texts(&text, 1).concat()).unwrap_or_default();
        }
        Ok(())
    }
}

impl Drop for Chip {
    fn drop(&mut self) {
        // SAFETY: the object is ours.
        let _ = unsafe { self.cupti.cuptiProfilerHostDeinitialize(&mut Object { object: self.host, ..Object::new() }) };
    }
}

/// # Safety
/// `first` must point at `count` strings.
unsafe fn texts(first: *const *const c_char, count: usize) -> Vec<String> {
    // SAFETY: the caller promises that.
    (0..count).map(|index| unsafe { CStr::from_ptr(*first.add(index)) }.to_string_lossy().into_owned()).collect()
}

/// A chip that is named needs no GPU or driver.
pub(crate) fn list(chip: Option<&str>, device: usize, wanted: &dyn Fn(&str) -> bool) -> Result<(String, Vec<Metric>)> {
    let (cupti, name) = match chip {
        None => (cupti()?, Chip::name_of(device)?),
        Some(typed) => {
            let (cupti, mut chips) = (without_driver()?, Chips::new());
            // SAFETY: CUPTI points at that many static strings.
            let known = unsafe {
                // With no driver this fails, but only after it has loaded the tables of metrics.
                let _ = cupti.cuptiProfilerInitialize(&mut Initialize::new());
                cupti.cuptiProfilerHostGetSupportedChips(&mut chips).map_err(refusal)?;
                texts(chips.chips, chips.count)
            };
            let Some(name) = known.iter().find(|name| name.eq_ignore_ascii_case(typed)) else {
                bail!(InvalidInput, "CUPTI knows no chip `{typed}`: {}", suggest::nearest(typed, &known));
            };
            (cupti, CString::new(name.as_str()).unwrap_or_default())
        }
    };
    Ok((name.to_string_lossy().into_owned(), Chip::new(cupti, Profiler::Ranges, &name, None)?.metrics(wanted)?))
}
