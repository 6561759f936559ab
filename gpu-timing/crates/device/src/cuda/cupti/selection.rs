//! The metrics that a profiler is to read: the passes that they need, and their values.

use std::ffi::{CString, c_char};

use base::Result;

use super::metrics::{Chip, refusal};
use super::parameters::{AddMetrics, ConfigImage, ConfigSize, Evaluate, Passes};

pub(in crate::cuda) struct Selection {
    chip: Chip,
    pub(super) names: Vec<CString>,
    /// Tells a profiler which counters to read in each pass.
    pub(super) config: Vec<u8>,
}

impl Selection {
    pub(super) fn new(chip: Chip, names: Vec<CString>) -> Result<Self> {
        let mut selection = Self { chip, names, config: Vec::new() };
        let (Chip { cupti, host }, pointers) = (&selection.chip, selection.pointers());
        let mut add = AddMetrics { host: *host, names: pointers.as_ptr(), count: pointers.len(), ..AddMetrics::new() };
        let mut size = ConfigSize { host: *host, ..ConfigSize::new() };
        // SAFETY: the names outlive the calls, and the image has the size that CUPTI asked for.
        unsafe {
            cupti.cuptiProfilerHostConfigAddMetrics(&mut add).map_err(refusal)?;
            cupti.cuptiProfilerHostGetConfigImageSize(&mut size).map_err(refusal)?;
            selection.config = vec![0; size.config_bytes];
            let (config, config_bytes) = (selection.config.as_mut_ptr(), size.config_bytes);
            let mut image = ConfigImage { host: *host, config_bytes, config, ..ConfigImage::new() };
            cupti.cuptiProfilerHostGetConfigImage(&mut image).map_err(refusal)?;
        }
        Ok(selection)
    }

    /// The names as CUPTI takes a list of them.
    pub(super) fn pointers(&self) -> Vec<*const c_char> {
        self.names.iter().map(|name| name.as_ptr()).collect()
    }

    pub(super) fn strings(&self) -> Vec<String> {
        self.names.iter().map(|name| name.to_string_lossy().into_owned()).collect()
    }

    pub(super) fn passes(&self) -> Result<usize> {
        let mut asked = Passes { config_bytes: self.config.len(), config: self.config.as_ptr(), ..Passes::new() };
        // SAFETY: the image outlives the call.
        unsafe { self.chip.cupti.cuptiProfilerHostGetNumOfPasses(&mut asked) }.map_err(refusal)?;
        Ok(asked.passes)
    }

    /// The values of one kernel, or of one reading. CUPTI gives NaN for what it could not read.
    pub(super) fn values(&self, data: &[u8], range: usize) -> Result<Vec<f64>> {
        let (pointers, mut values) = (self.pointers(), vec![f64::NAN; self.names.len()]);
        let mut evaluate = Evaluate {
            host: self.chip.host,
            data: data.as_ptr(),
            data_bytes: data.len(),
            range,
            names: pointers.as_ptr(),
            count: pointers.len(),
            values: values.as_mut_ptr(),
            ..Evaluate::new()
        };
        // SAFETY: there is room for a value for each name.
        unsafe { self.chip.cupti.cuptiProfilerHostEvaluateToGpuValues(&mut evaluate) }.map_err(refusal)?;
        Ok(values)
    }
}
