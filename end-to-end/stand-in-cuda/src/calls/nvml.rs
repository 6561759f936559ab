//! NVML, for a card that never throttles and has neither MIG nor MPS.

use std::ffi::{c_uint, c_void};

use super::device::pci_bus_id;
use crate::driver::driver;
use crate::ffi::{Out, Text};
use crate::folder;
use crate::model::clock;
use crate::personality::PERSONALITY;
use crate::status::{Error, Result};
use crate::table::Handle;

const INVALID_ARGUMENT: Error = Error::new(2);
const NOT_FOUND: Error = Error::new(6);
const INSUFFICIENT_SIZE: Error = Error::new(7);

const WATTS: u64 = 300;
/// The energy counter moves ten times a second.
const ENERGY_STEP_MS: u64 = 100;

/// An `nvmlProcessInfo_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Process {
    id: c_uint,
    memory_bytes: u64,
    instances: [c_uint; 2],
}

fn ordinal(device: Handle) -> Result<usize> {
    device.checked_sub(1).filter(|&ordinal| ordinal < PERSONALITY.devices).ok_or(INVALID_ARGUMENT)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlInit_v2() -> Result {
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn nvmlSystemGetDriverVersion(version: Out<u8>, room: c_uint) -> Result {
    // SAFETY: the caller gives the room.
    unsafe { version.set_text(PERSONALITY.release, room as usize) }
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetHandleByPciBusId_v2(id: Text, device: Out<Handle>) -> Result {
    let id = id.read()?;
    device.set(1 + (0..PERSONALITY.devices).find(|&ordinal| pci_bus_id(ordinal) == id).ok_or(NOT_FOUND)?)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetComputeRunningProcesses_v3(
    device: Handle,
    count: &mut c_uint,
    processes: Out<Process>,
) -> Result {
    let device = ordinal(device)?;
    let mut ids = folder::processes(device);
    if ids.is_empty() && driver().announcements.contains_key(&device) {
        ids.push(std::process::id());
    }
    if (std::mem::replace(count, ids.len() as c_uint) as usize) < ids.len() {
        return Err(INSUFFICIENT_SIZE);
    }
    let list: Vec<_> = ids.into_iter().map(|id| Process { id, ..Process::default() }).collect();
    // SAFETY: the count gave enough room.
    if list.is_empty() { Ok(()) } else { unsafe { processes.fill(&list) } }
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetMPSComputeRunningProcesses_v3(
    device: Handle,
    count: Out<c_uint>,
    _processes: *mut c_void,
) -> Result {
    ordinal(device).and_then(|_| count.set(0))
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetMigMode(device: Handle, current: Out<c_uint>, pending: Out<c_uint>) -> Result {
    ordinal(device).and_then(|_| current.set(0)).and_then(|()| pending.set(0))
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetCurrentClocksThrottleReasons(device: Handle, reasons: Out<u64>) -> Result {
    ordinal(device).and_then(|_| reasons.set(0))
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetTotalEnergyConsumption(device: Handle, millijoules: Out<u64>) -> Result {
    let ms = clock::now_ns() / 1_000_000;
    ordinal(device).and_then(|_| millijoules.set(WATTS * (ms - ms % ENERGY_STEP_MS)))
}
