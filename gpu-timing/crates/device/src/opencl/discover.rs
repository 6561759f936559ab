//! Finds OpenCL devices and their facts.

use std::sync::LazyLock;

use base::{Capability, DeviceInfo, DeviceKind, make};
use opencl3::device::{
    CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE, CL_DEVICE_SVM_ATOMICS, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER,
    CL_DEVICE_SVM_FINE_GRAIN_BUFFER, CL_DEVICE_SVM_FINE_GRAIN_SYSTEM, CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU,
    CL_DEVICE_TYPE_GPU, Device,
};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};

use super::NAME;
use crate::api::Discovery;
use crate::host::Host;

const GET_A_RUNTIME: &str = "install your GPU's driver, or a CPU runtime such as PoCL (`pocl-opencl-icd` on Debian)";

/// A device's facts, with its index in [`FOUND`].
pub(super) fn listed(device: Device) -> base::Result<DeviceInfo> {
    let (devices, found) = &*FOUND;
    match devices.iter().position(|listed| listed.id() == device.id()) {
        Some(index) => Ok(found.devices[index].clone()),
        // A sub-device is in no platform's list.
        None => info(device).map_err(super::calls::failed("clGetDeviceInfo")),
    }
}

/// Every device, with its facts at the same index. Some runtimes break if two threads list them at once.
pub(super) static FOUND: LazyLock<(Vec<Device>, Discovery)> = LazyLock::new(|| {
    let platforms = match get_platforms() {
        Ok(platforms) if !platforms.is_empty() => platforms,
        result => {
            let cause = match result {
                Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => "no OpenCL loader was found (libOpenCL)".into(),
                Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) | Ok(_) => "no OpenCL platform is installed".into(),
                Err(error) => format!("the OpenCL loader failed with {error}"),
            };
            return (Vec::new(), Discovery::none(format!("{cause}: {GET_A_RUNTIME}")));
        }
    };
    let (mut devices, mut found) = (Vec::new(), Discovery::default());
    // One by one, so that a broken platform or device does not hide the others.
    for platform in platforms {
        let name = platform.name().unwrap_or_else(|_| "an unnamed platform".into());
        let ids = platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_else(|error| {
            found.problems.push(format!("{name} could not list its devices ({error}): reinstall or remove it"));
            Vec::new()
        });
        for device in ids.into_iter().map(Device::new) {
            match info(device) {
                Ok(info) => {
                    found.devices.push(make!(DeviceInfo { index: devices.len(), ..info }));
                    devices.push(device);
                }
                Err(error) => found.problems.push(format!("a device of {name} does not answer ({error})")),
            }
        }
    }
    if devices.is_empty() && found.problems.is_empty() {
        found.problems.push(format!("no OpenCL platform has a device: {GET_A_RUNTIME}"));
    }
    (devices, found)
});

pub(super) fn info(device: Device) -> Result<DeviceInfo, ClError> {
    let kind = match device.dev_type()? {
        bits if bits & CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
        bits if bits & CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
        _ => DeviceKind::Other,
    };
    let known = |value: Result<u64, ClError>| value.ok().filter(|&value| value > 0);
    // CL_DEVICE_GLOBAL_MEM_CACHE_SIZE is often an inner cache, so another view of the same processor
    // is asked instead.
    let twin = if kind == DeviceKind::Cpu { Some(Host.info().clone()) } else { cuda_twin(device) }.unwrap_or_default();
    Ok(make!(DeviceInfo {
        backend: NAME.into(),
        name: device.name()?.trim().to_owned(),
        kind,
        driver: format!("{} {}", Platform::new(device.platform()?).name()?, device.driver_version()?),
        compute_units: known(device.max_compute_units().map(u64::from)),
        clock_hz: known(device.max_clock_frequency().map(|mhz| u64::from(mhz) * 1_000_000)),
        memory_bytes: known(device.global_mem_size()),
        max_allocation_bytes: known(device.max_mem_alloc_size()),
        capabilities: capabilities(device),
        ..twin
    }))
}

#[cfg(feature = "cuda")]
fn cuda_twin(device: Device) -> Option<DeviceInfo> {
    const NVIDIA: u32 = 0x10de;
    device.vendor_id().ok().filter(|&vendor| vendor == NVIDIA)?;
    crate::cuda::info_by_uuid(device.uuid_khr().ok()?)
}

#[cfg(not(feature = "cuda"))]
fn cuda_twin(_: Device) -> Option<DeviceInfo> {
    None
}

fn capabilities(device: Device) -> Vec<Capability> {
    let svm = device.svm_mem_capability();
    // OpenCL 3 made device enqueue optional, and has a query for it. In 2.x it comes with a queue size.
    let enqueue = match device.device_enqueue_capabilities() {
        Ok(bits) => bits != 0,
        Err(_) => {
            device.get_data(CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE).is_ok_and(|size| size.iter().any(|&byte| byte != 0))
        }
    };
    let advertised = [
        (Capability::SvmCoarseGrainBuffer, svm & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER != 0),
        (Capability::SvmFineGrainBuffer, svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER != 0),
        (Capability::SvmFineGrainSystem, svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0),
        (Capability::SvmAtomics, svm & CL_DEVICE_SVM_ATOMICS != 0),
        (Capability::DeviceEnqueue, enqueue),
        (Capability::Fp64, device.double_fp_config().is_ok_and(|bits| bits != 0)),
    ];
    advertised.into_iter().filter_map(|(capability, present)| present.then_some(capability)).collect()
}
