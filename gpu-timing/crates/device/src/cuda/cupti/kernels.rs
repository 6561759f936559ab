//! Traces single calls of some work, for each kernel's shape and resources.

use std::ffi::{c_int, c_void};
use std::sync::{Arc, Mutex};

use base::{Result, bail, lock};
use litemap::LiteMap;

use super::api::{CallData, DRIVER_CALLS, ON_ENTRY};
use super::records;
use super::session::{Client, Listener, Service};
use crate::api::{LaunchedKernel, TracedCall};
use crate::cuda::discover::Device;
use crate::cuda::driver::driver;
use crate::cuda::library::Handle;
use crate::cuda::occupancy::{Block, Multiprocessors};

/// The calls that launch a kernel, by their ids in `cupti_driver_cbid.h`, and which of their arguments it is.
const LAUNCHES: [(u32, usize); 6] = [(307, 0), (442, 0), (477, 0), (478, 0), (652, 1), (653, 1)];
/// `CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES`.
const LOCAL_BYTES: c_int = 3;

/// Each launch's local memory, by its correlation id, as the driver gives it for the kernel.
struct LocalMemory {
    device: c_int,
    bytes: Mutex<LiteMap<u32, Option<u64>>>,
}

impl Listener for LocalMemory {
    unsafe fn hear(&self, domain: u32, id: u32, data: *const c_void) {
        let launch = LAUNCHES.iter().find(|launch| (DRIVER_CALLS, launch.0) == (domain, id));
        let (Some(&(_, position)), Ok(driver), mut bytes) = (launch, driver(), 0) else { return };
        // SAFETY: that is this domain's data, and the launch that has just succeeded had a valid kernel.
        unsafe {
            let call = &*data.cast::<CallData>();
            if call.site != ON_ENTRY && *call.status == 0 {
                let kernel = *call.arguments.cast::<Handle>().add(position);
                // A launch takes a function of one context, or a kernel of all.
                let asked = driver.cuFuncGetAttribute(&mut bytes, LOCAL_BYTES, kernel);
                let asked =
                    asked.or_else(|_| driver.cuKernelGetAttribute(&mut bytes, LOCAL_BYTES, kernel, self.device));
                lock(&self.bytes).insert(call.correlation, asked.ok().map(|_| bytes as u64));
            }
        }
    }
}

/// Tracing is on for as long as this lives.
pub(in crate::cuda) struct KernelTracer {
    client: Client,
    local: Arc<LocalMemory>,
    multiprocessors: Multiprocessors,
}

impl KernelTracer {
    pub fn new(device: Device) -> Result<Self> {
        let local = Arc::new(LocalMemory { device: device.ordinal() as c_int, bytes: Mutex::default() });
        let mut client = Client::new(usize::MAX, Some(local.clone()))?;
        for (id, _) in LAUNCHES {
            // A CUPTI of CUDA 11 lacks the last two.
            let _ = client.ask_for(Service::Callback { domain: DRIVER_CALLS, id });
        }
        records::WORK_KINDS.into_iter().try_for_each(|kind| client.ask_for(Service::Records(kind)))?;
        Ok(Self { client, local, multiprocessors: Multiprocessors::of(device)? })
    }

    /// The work since the last time. It must all have run.
    pub fn take(&mut self) -> Result<TracedCall> {
        self.client.flush_all()?;
        let (delivery, local) = (self.client.take(), std::mem::take(&mut *lock(&self.local.bytes)));
        if delivery.dropped > 0 {
            bail!("CUPTI dropped {} records: give a call less to do", delivery.dropped);
        }
        let is_ours = |work: &records::Work| work.device == self.local.device as u32;
        let mut all: Vec<_> = delivery.records.into_iter().filter(is_ours).collect();
        tiny_sort::stable::sort_by_key(&mut all, |work| (work.correlation, work.start_ns));
        let mut call = TracedCall::default();
        for work in all {
            let Some([start_ns, end_ns]) = work.times_ns() else { bail!("CUPTI has no times for `{}`", work.name) };
            let seconds = (end_ns - start_ns) as f64 / 1e9;
            let Some(shape) = work.shape else {
                call.transfers_s += seconds;
                continue;
            };
            let (block, registers, shared_bytes) =
                (shape.block.map(u32::from), shape.registers.into(), shape.shared_bytes.into());
            let carve_out = shape.carve_out.map(|bytes| bytes.get().into());
            let fit =
                self.multiprocessors.fit(Block { threads: block.iter().product(), registers, shared_bytes }, carve_out);
            let blocks: f64 = shape.grid.map(f64::from).iter().product();
            let heard = local.get(&work.correlation);
            call.has_indirect_launch |= heard.is_none();
            let kernel = LaunchedKernel {
                symbol: work.name,
                grid: shape.grid,
                block,
                registers,
                shared_bytes,
                local_bytes: heard.copied().flatten(),
                occupancy: fit.occupancy,
                limit: fit.limit,
                waves: blocks / fit.blocks_at_once as f64,
            };
            call.kernels.push((kernel, seconds));
        }
        Ok(call)
    }
}
