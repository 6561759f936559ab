//! Finds wgpu's adapters and their facts.

use std::sync::LazyLock;

use base::{Capability, DeviceInfo, DeviceKind, make, sorted};

use super::{NAME, wgpu};
use crate::api::Discovery;

/// The best comes first.
const APIS: [(wgpu::Backend, &str); 4] = [
    (wgpu::Backend::Metal, "Metal"),
    (wgpu::Backend::Vulkan, "Vulkan"),
    (wgpu::Backend::Dx12, "DirectX 12"),
    (wgpu::Backend::Gl, "OpenGL"),
];

/// A device that is opened for a benchmark or a test has each of these that its adapter has.
pub(super) const CAPABILITIES: [(Capability, wgpu::Features); 4] = [
    (Capability::Fp64, wgpu::Features::SHADER_F64),
    (Capability::ShaderF16, wgpu::Features::SHADER_F16),
    (Capability::Subgroup, wgpu::Features::SUBGROUP),
    (Capability::TimestampQuery, wgpu::Features::TIMESTAMP_QUERY),
];

/// The adapters, and their facts in the same order.
pub(super) static FOUND: LazyLock<(Vec<wgpu::Adapter>, Discovery)> = LazyLock::new(|| {
    // A debug build's flags would turn on the API's validation layers, which slow the device too.
    let flags = wgpu::InstanceFlags::VALIDATION_INDIRECT_CALL;
    let descriptor = wgpu::InstanceDescriptor { flags, ..wgpu::InstanceDescriptor::new_without_display_handle() };
    if wgpu::Instance::enabled_backend_features().is_empty() {
        return (
            Vec::new(),
            Discovery::none("wgpu was built for no API: turn on its `vulkan`, `metal` or `dx12` feature"),
        );
    }
    let mut adapters =
        pollster::block_on(wgpu::Instance::new(descriptor.with_env()).enumerate_adapters(wgpu::Backends::all()));
    if adapters.is_empty() {
        let remedy =
            "install the GPU's Vulkan driver and loader, or Mesa's lavapipe for the CPU, and check WGPU_BACKEND";
        return (adapters, Discovery::none(format!("wgpu found no adapter: {remedy}")));
    }
    let mut problems = Vec::new();
    adapters.retain(|adapter| check_usable(adapter).map_err(|problem| problems.push(problem)).is_ok());
    tiny_sort::stable::sort_by_key(&mut adapters, |it| APIS.iter().position(|api| api.0 == it.get_info().backend));
    let all: Vec<_> = adapters.iter().map(wgpu::Adapter::get_info).collect();
    let describe = |(index, adapter): (usize, &wgpu::Adapter)| {
        let mut info = facts(index, &all[index], adapter.features(), &adapter.limits());
        let first = all[..index].iter().position(|other| is_same_card(other, &all[index]));
        info.details.extend(first.map(|first| (DeviceInfo::SAME_CARD_AS.into(), first as u64)));
        info
    };
    let devices = adapters.iter().enumerate().map(describe).collect();
    (adapters, Discovery { devices, problems })
});

/// The method's own tools are compute shaders. OpenGL may claim those by an extension, in a version whose language has
/// none, as NVIDIA's does in the 3.3 that wgpu asks for. That shows only when a device is opened.
fn check_usable(adapter: &wgpu::Adapter) -> Result<(), String> {
    let info = adapter.get_info();
    let opens = || {
        let descriptor = wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
        pollster::block_on(adapter.request_device(&descriptor)).is_ok()
    };
    let cause = if !adapter.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS) {
        "it has no compute shaders"
    } else if info.backend == wgpu::Backend::Gl && !opens() {
        "wgpu cannot open it, as is usual below OpenGL 4.3"
    } else {
        return Ok(());
    };
    Err(format!("{} is left out: {cause}. Its driver is {}", name(&info), driver(&info)))
}

fn name(adapter: &wgpu::AdapterInfo) -> String {
    let api = APIS.iter().find(|api| api.0 == adapter.backend).map_or("an unknown API", |api| api.1);
    format!("{} by {api}", adapter.name)
}

fn driver(adapter: &wgpu::AdapterInfo) -> String {
    format!("{} {}", adapter.driver, adapter.driver_info).trim().to_owned()
}

/// OpenGL has no number for the model, and may have none for the vendor. Its name is then the other's, with more.
fn is_same_card(a: &wgpu::AdapterInfo, b: &wgpu::AdapterInfo) -> bool {
    let is_alike = match (a.device, b.device) {
        (0, _) | (_, 0) => {
            (a.vendor == b.vendor && a.vendor != 0) || a.name.contains(&b.name) || b.name.contains(&a.name)
        }
        _ => (a.vendor, a.device) == (b.vendor, b.device),
    };
    a.backend != b.backend && is_alike
}

/// The facts of a device that the user has made. It has the index of its adapter in our list, or else the next one.
pub(super) fn of_device(device: &wgpu::Device) -> DeviceInfo {
    let (own, adapters) = (device.adapter_info(), &FOUND.0);
    let place = |it: &wgpu::AdapterInfo| (it.backend, it.name.clone(), it.device_pci_bus_id.clone());
    let index = adapters.iter().position(|adapter| place(&adapter.get_info()) == place(&own));
    facts(index.unwrap_or(adapters.len()), &own, device.features(), &device.limits())
}

fn facts(index: usize, adapter: &wgpu::AdapterInfo, features: wgpu::Features, limits: &wgpu::Limits) -> DeviceInfo {
    let details = [
        ("is_integrated", u64::from(adapter.device_type == wgpu::DeviceType::IntegratedGpu)),
        ("max_threads_per_workgroup", limits.max_compute_invocations_per_workgroup.into()),
        ("max_workgroup_storage_bytes", limits.max_compute_workgroup_storage_size.into()),
        ("subgroup_min_size", adapter.subgroup_min_size.into()),
        ("subgroup_max_size", adapter.subgroup_max_size.into()),
    ];
    make!(DeviceInfo {
        backend: NAME.into(),
        index,
        name: name(adapter),
        kind: if adapter.device_type == wgpu::DeviceType::Cpu { DeviceKind::Cpu } else { DeviceKind::Gpu },
        driver: driver(adapter),
        max_allocation_bytes: Some(limits.max_buffer_size.min(limits.max_storage_buffer_binding_size)),
        capabilities: CAPABILITIES.iter().filter(|it| features.contains(it.1)).map(|it| it.0).collect(),
        details: sorted::map(details.map(|(name, value)| (name.to_owned(), value))),
        ..cuda_twin(adapter).unwrap_or_default()
    })
}

/// wgpu tells nothing of a card's memory, cache or clocks. CUDA does, for NVIDIA's.
#[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
fn cuda_twin(adapter: &wgpu::AdapterInfo) -> Option<DeviceInfo> {
    cfg_select! {
        feature = "cuda" => {
            const NVIDIA: u32 = 0x10de;
            let twins = (adapter.vendor == NVIDIA).then(crate::cuda::discover)?;
            // Cards of one model have the same facts.
            twins.devices.into_iter().find(|twin| twin.name == adapter.name)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use wgpu::Backend::{Dx12, Gl, Vulkan};

    use super::*;

    #[test]
    fn a_card_is_known_under_each_api_and_told_from_its_twin() {
        let adapter = |backend, vendor, device, name: &str| wgpu::AdapterInfo {
            vendor,
            device,
            name: name.into(),
            ..wgpu::AdapterInfo::new(wgpu::DeviceType::DiscreteGpu, backend)
        };
        let card = adapter(Vulkan, 0x10de, 0x2684, "RTX 4090");
        for (other, is_same) in [
            (adapter(Dx12, 0x10de, 0x2684, "GeForce RTX 4090"), true),
            (adapter(Gl, 0x10de, 0, "GeForce/PCIe/SSE2"), true),
            (adapter(Gl, 0, 0, "zink (RTX 4090)"), true),
            (card.clone(), false),
            (adapter(Dx12, 0x10de, 0x2504, "RTX 3060"), false),
            (adapter(Gl, 0x8086, 0, "Mesa Intel(R) Xe"), false),
        ] {
            assert_eq!(is_same_card(&card, &other), is_same, "{other:?}");
        }
    }
}
