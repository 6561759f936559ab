//! Reads times from OpenCL events, and refuses those that cannot be right.

use std::time::Duration;

use base::{Result, bail};
use opencl3::error_codes::{CL_PROFILING_INFO_NOT_AVAILABLE, ClError};
use opencl3::event::{CL_COMPLETE, Event};

use super::calls::{NO_PROFILING, failed};

pub(super) fn stamp(reading: Result<u64, ClError>) -> Result<u64> {
    match reading {
        Ok(0) => bail!("the OpenCL runtime gave a timestamp of zero, so it does not time this kind of command"),
        Err(ClError(CL_PROFILING_INFO_NOT_AVAILABLE)) => bail!("{NO_PROFILING}"),
        reading => reading.map_err(failed("clGetEventProfilingInfo")),
    }
}

/// When a finished command started and when it completed, in the driver's own unit.
pub(super) fn raw_span(event: &Event) -> Result<(u64, u64)> {
    let (end, start) = (raw_end(event)?, stamp(event.profiling_command_start())?);
    // OpenCL 1.2 has no COMPLETE, and some runtimes leave it zero on commands other than kernels.
    let complete = event.profiling_command_complete().unwrap_or(0).max(end);
    between(start, end)?;
    Ok((start, complete))
}

/// When a finished command ended, in the driver's own unit.
pub(super) fn raw_end(event: &Event) -> Result<u64> {
    // NVIDIA's runtime profiles an unfinished event as zero, with no error.
    if !is_finished(event)? {
        bail!("an OpenCL command had not finished when its queue had");
    }
    stamp(event.profiling_command_end())
}

pub(super) fn between(start_ns: u64, end_ns: u64) -> Result<Duration> {
    match end_ns.checked_sub(start_ns) {
        Some(ns) => Ok(Duration::from_nanos(ns)),
        None => bail!("the OpenCL runtime's timestamps run backward"),
    }
}

pub(super) fn is_finished(event: &Event) -> Result<bool> {
    match event.command_execution_status().map_err(failed("clGetEventInfo"))?.0 {
        status if status < 0 => bail!("an OpenCL command failed with {}", ClError(status)),
        status => Ok(status == CL_COMPLETE),
    }
}

pub(super) fn wait(event: &Event) -> Result<()> {
    event.wait().map_err(failed("clWaitForEvents"))
}
