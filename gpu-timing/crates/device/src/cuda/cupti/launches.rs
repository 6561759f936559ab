//! Traces an application's work for its regions.
//!
//! CUPTI calls back on the launching thread with the correlation id that the call's records will carry. Only the
//! driver's launches, copies and memsets are called back, and the runtime and its libraries go through those.

use std::ffi::{CStr, c_char, c_void};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Instant;

use base::{DeviceInfo, Result, error};

use super::api::{CallData, Cupti, DRIVER_CALLS, ON_ENTRY, cupti};
use super::buffers;
use super::records::{self, Record};
use super::session::{Client, Listener, Service};
use crate::api::{Batch, Executed, Flush, LaunchListener, Tracer, TracerKind};
use crate::cuda::discover::Device;
use crate::cuda::library::Handle;
use crate::cuda::stream::Context;
use crate::cuda::{NAME, link};

pub(crate) const CUPTI_TRACER: TracerKind = TracerKind { backend: NAME, start, describe };

// Values of `CUpti_CallbackDomain` and `CUpti_CallbackIdResource`.
const RESOURCES: u32 = 3;
const CONTEXT_ENDING: u32 = 2;

/// CUDA 13.0 has 807 driver calls.
const MOST_CALLS: u32 = 2048;
/// Seconds of records at the highest rate, which a graph of empty kernels gives.
const MOST_WAITING: usize = 1 << 21;
/// CUPTI's clock is the time of day. A change of this much means that it has been set.
const CLOCK_STEP_NS: i64 = 50_000_000;

#[derive(Clone, Copy, PartialEq, Debug)]
enum Queues {
    OneKernel,
    /// A graph or a batch is several pieces of work, and the driver may split a copy.
    AnyNumber,
}

/// By name, so that a later CUDA's new forms are found too.
fn what_it_queues(call: &str) -> Option<Queues> {
    match call {
        _ if call.starts_with("cuLaunchHostFunc") => None,
        _ if call.starts_with("cuLaunchKernel") => Some(Queues::OneKernel),
        _ => ["cuLaunch", "cuGraphLaunch", "cuMemcpy", "cuMemset"]
            .iter()
            .any(|prefix| call.starts_with(prefix))
            .then_some(Queues::AnyNumber),
    }
}

struct Hook {
    /// By the call's id.
    calls: Vec<Option<Queues>>,
    listener: Arc<dyn LaunchListener>,
    /// The live contexts that have had work. Holding the lock keeps them from being destroyed.
    contexts: RwLock<Vec<Handle>>,
}

impl Hook {
    fn note_context(&self, context: Handle) {
        let is_known = self.contexts.read().unwrap_or_else(PoisonError::into_inner).contains(&context);
        if !is_known && context != Handle::NULL {
            self.contexts.write().unwrap_or_else(PoisonError::into_inner).push(context);
        }
    }
}

impl Listener for Hook {
    unsafe fn hear(&self, domain: u32, id: u32, data: *const c_void) {
        if (domain, id) == (RESOURCES, CONTEXT_ENDING) {
            // SAFETY: a `CUpti_ResourceData` begins with its context.
            let ending = unsafe { data.cast::<Handle>().read() };
            self.contexts.write().unwrap_or_else(PoisonError::into_inner).retain(|&context| context != ending);
        } else if let (DRIVER_CALLS, Some(&Some(queues))) = (domain, self.calls.get(id as usize)) {
            // SAFETY: that is this domain's data.
            let call = unsafe { &*data.cast::<CallData>() };
            if call.site == ON_ENTRY {
                self.note_context(call.context);
                self.listener.launching(call.correlation, queues == Queues::OneKernel);
            } else {
                self.listener.launched(call.correlation, buffers::lent());
            }
        }
    }
}

struct LaunchTracer {
    client: Client,
    hook: Arc<Hook>,
    origin: Instant,
    /// The origin by CUPTI's clock.
    origin_ns: i64,
}

fn start(origin: Instant, listener: Arc<dyn LaunchListener>) -> Result<Box<dyn Tracer>> {
    let cupti = cupti()?;
    let queues = |id| {
        let mut name: *const c_char = std::ptr::null();
        // SAFETY: on success it points at a static string.
        unsafe {
            cupti.cuptiGetCallbackName(DRIVER_CALLS, id, &mut name).ok().filter(|()| !name.is_null())?;
            what_it_queues(CStr::from_ptr(name).to_str().ok()?)
        }
    };
    let hook = Arc::new(Hook { calls: (0..MOST_CALLS).map(queues).collect(), listener, contexts: RwLock::default() });
    let mut client = Client::new(MOST_WAITING, |record| matches!(record, Record::Work(_)), Some(hook.clone()))?;
    // Callbacks first, so that no record comes without its launch.
    client.ask_for(Service::Callback { domain: RESOURCES, id: CONTEXT_ENDING })?;
    for id in (0..MOST_CALLS).filter(|&id| hook.calls[id as usize].is_some()) {
        client.ask_for(Service::Callback { domain: DRIVER_CALLS, id })?;
    }
    records::WORK_KINDS.into_iter().try_for_each(|kind| client.ask_for(Service::Records(kind)))?;
    Ok(Box::new(LaunchTracer { origin_ns: origin_ns(cupti, origin)?, client, hook, origin }))
}

fn describe(ordinal: usize) -> Result<DeviceInfo> {
    Device::all()?.get(ordinal).ok_or_else(|| error!("there is no CUDA device {ordinal}"))?.info()
}

/// The thread may be held up between reading the two clocks, which makes the origin seem later. So it takes the least.
fn origin_ns(cupti: &Cupti, origin: Instant) -> Result<i64> {
    (0..3).try_fold(i64::MAX, |least, _| {
        let (since_ns, mut now_ns) = (origin.elapsed().as_nanos() as i64, 0);
        // SAFETY: it writes one integer.
        unsafe { cupti.cuptiGetTimestamp(&mut now_ns) }?;
        Ok(least.min(now_ns as i64 - since_ns))
    })
}

impl Tracer for LaunchTracer {
    fn take(&mut self, flush: Flush) -> Batch {
        // A failure here leaves launches with no records, and the report counts those.
        match flush {
            Flush::No => {}
            Flush::Complete => drop(self.client.flush()),
            Flush::Everything => {
                for &raw in self.hook.contexts.read().unwrap_or_else(PoisonError::into_inner).iter() {
                    // SAFETY: the context is live and current.
                    let _ = Context { raw, owner: None }.beside_captures(|driver| unsafe { driver.cuCtxSynchronize() });
                }
                let _ = self.client.flush_all();
            }
        }
        let delivery = self.client.take();
        let moved = origin_ns(self.client.cupti, self.origin).ok();
        self.origin_ns = moved.filter(|ns| (ns - self.origin_ns).abs() > CLOCK_STEP_NS).unwrap_or(self.origin_ns);
        let executed = |work: records::Work| Executed {
            times_ns: work.times_ns().map(|times| times.map(|ns| ns as i64 - self.origin_ns)),
            launch: work.correlation,
            device: work.device as usize,
            stream: work.stream,
            name: work.name,
        };
        let work = delivery.records.into_iter().filter_map(Record::into_work).map(executed).collect();
        Batch { work, delivered: delivery.returned, dropped: delivery.dropped }
    }

    fn caution(&self, symbol: &str) -> Option<&'static str> {
        link::may_launch_kernels(symbol).then_some(super::api::DEVICE_LAUNCHES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_that_queue_work_are_told_from_those_that_describe_it() {
        for (call, queues) in [
            ("cuLaunchKernelEx_ptsz", Some(Queues::OneKernel)),
            ("cuLaunchCooperativeKernelMultiDevice", Some(Queues::AnyNumber)),
            ("cuGraphLaunch_ptsz", Some(Queues::AnyNumber)),
            ("cuMemcpyBatchAsync_v2", Some(Queues::AnyNumber)),
            ("cuLaunchHostFunc", None),
            ("cuGraphAddMemcpyNode", None),
        ] {
            assert_eq!(what_it_queues(call), queues, "{call}");
        }
    }
}
