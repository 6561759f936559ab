//! Finds CUDA devices and their facts, without creating a context.

use std::ffi::{CStr, c_char, c_int};
use std::sync::Mutex;

use base::{Capability, DeviceInfo, DeviceKind, Result, lock, make, sorted};
use litemap::LiteMap;

use super::driver::{Fault, cuda_version, driver};
use super::{NAME, nvml};
use crate::api::Discovery;

// Values of `CUdevice_attribute`.
const CLOCK_KHZ: c_int = 13;
pub(super) const MULTIPROCESSORS: c_int = 16;
const INTEGRATED: c_int = 18;
const MEMORY_CLOCK_KHZ: c_int = 36;
const BUS_BITS: c_int = 37;
pub(super) const L2_BYTES: c_int = 38;
pub(super) const THREADS_PER_MULTIPROCESSOR: c_int = 39;
const MAJOR: c_int = 75;
const MINOR: c_int = 76;
pub(super) const SHARED_BYTES_PER_MULTIPROCESSOR: c_int = 81;
pub(super) const REGISTERS_PER_MULTIPROCESSOR: c_int = 82;
pub(super) const BLOCKS_PER_MULTIPROCESSOR: c_int = 106;
pub(super) const RESERVED_SHARED_BYTES: c_int = 111;
const DETAILS: [(&str, c_int); 9] = [
    ("max_threads_per_block", 1),
    ("shared_memory_per_block", 8),
    ("registers_per_block", 12),
    ("ecc", 32),
    ("bus_bits", BUS_BITS),
    ("max_threads_per_sm", THREADS_PER_MULTIPROCESSOR),
    ("shared_memory_per_sm", SHARED_BYTES_PER_MULTIPROCESSOR),
    ("registers_per_sm", REGISTERS_PER_MULTIPROCESSOR),
    ("max_blocks_per_sm", BLOCKS_PER_MULTIPROCESSOR),
];

pub(crate) fn discover() -> Discovery {
    let mut found = Discovery::default();
    match Device::all() {
        Ok(devices) => {
            for device in devices {
                match device.info() {
                    Ok(info) => found.devices.push(info),
                    Err(error) => found.problems.push(format!("device {}: {error}", device.0)),
                }
            }
            found
        }
        Err(error) => Discovery::none(error),
    }
}

/// The facts of the CUDA device with this UUID. NVIDIA's OpenCL knows fewer about the same GPU.
#[cfg(feature = "opencl")]
pub(crate) fn info_by_uuid(wanted: [u8; 16]) -> Option<DeviceInfo> {
    let driver = driver().ok()?;
    let has_uuid = |device: &Device| {
        let mut uuid = [0; 16];
        // SAFETY: a `CUuuid` is 16 bytes.
        unsafe { driver.cuDeviceGetUuid(&mut uuid, device.0) }.is_ok() && uuid == wanted
    };
    Device::all().ok()?.into_iter().find(has_uuid)?.info().ok()
}

/// A `CUdevice`, whose value is its ordinal.
#[derive(Clone, Copy)]
pub(super) struct Device(c_int);

impl Device {
    pub fn all() -> Result<Vec<Self>> {
        let (driver, mut count) = (driver()?, 0);
        // SAFETY: it writes one integer.
        unsafe { driver.cuDeviceGetCount(&mut count) }?;
        let get = |ordinal| {
            let mut device = 0;
            // SAFETY: it writes one integer.
            unsafe { driver.cuDeviceGet(&mut device, ordinal) }?;
            Ok(Self(device))
        };
        (0..count).map(get).collect()
    }

    pub fn ordinal(self) -> usize {
        self.0 as usize
    }

    pub fn of(context: &super::stream::Context) -> Result<Self> {
        let mut device = 0;
        // SAFETY: it writes one integer.
        context.with(|driver| unsafe { driver.cuCtxGetDevice(&mut device) })?;
        Ok(Self(device))
    }

    pub fn pci_bus_id(self) -> Result<String> {
        let driver = driver()?;
        // SAFETY: it writes at most `length` bytes.
        text(|buffer, length| unsafe { driver.cuDeviceGetPCIBusId(buffer, length, self.0) })
    }

    pub fn attribute(self, attribute: c_int) -> Result<u64> {
        let mut value = 0;
        // SAFETY: it writes one integer.
        unsafe { driver()?.cuDeviceGetAttribute(&mut value, attribute, self.0) }?;
        Ok(value.max(0) as u64)
    }

    /// The compute capability as a compiler names it: 90 for 9.0.
    pub fn architecture(self) -> Result<u64> {
        Ok(self.attribute(MAJOR)? * 10 + self.attribute(MINOR)?)
    }

    /// The driver takes milliseconds over some of these facts, so they are kept.
    pub fn info(self) -> Result<DeviceInfo> {
        static KNOWN: Mutex<LiteMap<c_int, DeviceInfo>> = Mutex::new(LiteMap::new());
        let mut known = lock(&KNOWN);
        if let Some(info) = known.get(&self.0) {
            return Ok(info.clone());
        }
        self.ask_for_info().inspect(|info| drop(known.insert(self.0, info.clone())))
    }

    fn ask_for_info(self) -> Result<DeviceInfo> {
        let driver = driver()?;
        let (mut memory, (major, minor)) = (0, cuda_version()?);
        // SAFETY: the first writes one integer, and the second at most `length` bytes.
        let name = unsafe {
            driver.cuDeviceTotalMem_v2(&mut memory, self.0)?;
            text(|buffer, length| driver.cuDeviceGetName(buffer, length, self.0))?
        };
        let known = |attribute| self.attribute(attribute).ok().filter(|&value| value > 0);
        // Jetson's driver misreports the clock of the memory that it shares with the host, and on Orin its bus too.
        let memory_clock_hz = known(MEMORY_CLOCK_KHZ).filter(|_| known(INTEGRATED).is_none()).map(|khz| khz * 1000);
        let details = DETAILS.iter().filter_map(|&(name, id)| Some((name.to_owned(), self.attribute(id).ok()?)));
        let release = nvml::driver_release().map(|release| format!("NVIDIA {release}, ")).unwrap_or_default();
        Ok(make!(DeviceInfo {
            backend: NAME.into(),
            index: self.0 as usize,
            name,
            kind: DeviceKind::Gpu,
            driver: format!("{release}CUDA {major}.{minor}"),
            compute_units: known(MULTIPROCESSORS),
            clock_hz: known(CLOCK_KHZ).map(|khz| khz * 1000),
            memory_clock_hz,
            memory_bytes: Some(memory as u64),
            max_allocation_bytes: Some(memory as u64),
            cache_bytes: known(L2_BYTES),
            peak_bytes_per_second: memory_clock_hz.zip(known(BUS_BITS)).map(|(hz, bits)| 2 * hz * bits / 8),
            // Every GPU that a current driver supports has both.
            capabilities: vec![Capability::DeviceEnqueue, Capability::Fp64],
            details: sorted::map(details.chain([("sm_version".to_owned(), self.architecture()? * 10)])),
        }))
    }
}

fn text(fill: impl FnOnce(*mut c_char, c_int) -> Result<(), Fault>) -> Result<String> {
    let mut buffer = [0u8; 257];
    fill(buffer.as_mut_ptr().cast(), 256)?;
    Ok(CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_string_lossy().into_owned())
}
