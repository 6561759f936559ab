//! Traces an application's work for its regions.
//!
//! CUPTI calls back on the launching thread with the correlation id that the call's records will carry.

use std::ffi::c_void;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use base::{DeviceInfo, Result, error};

use super::api::{Cupti, ON_ENTRY, cupti};
use super::calls::{Calls, Queues};
use super::session::{Client, Listener, Service};
use super::{buffers, records};
use crate::api::{Batch, Executed, Flush, LaunchListener, Tracer, TracerKind, process};
use crate::cuda::discover::Device;
use crate::cuda::library::Handle;
use crate::cuda::stream::{Context, IS_CALLING};
use crate::cuda::{NAME, link};

pub(crate) const CUPTI_TRACER: TracerKind = TracerKind { backend: NAME, start, describe };

// Values of `CUpti_CallbackDomain` and `CUpti_CallbackIdResource`.
const RESOURCES: u32 = 3;
const CONTEXT_ENDING: u32 = 2;

/// Seconds of records at the highest rate, which a graph of empty kernels gives.
const MOST_WAITING: usize = 1 << 21;
/// CUPTI's clock is the time of day. A change of this much means that it has been set.
const CLOCK_STEP_NS: i64 = 50_000_000;
/// Work that has not ended after this long is given up, and counted as lost.
const LONGEST_WAIT: Duration = Duration::from_secs(8);

struct Hook {
    calls: Calls,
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
        }
        // SAFETY: the arguments are the callback's.
        let heard = unsafe { self.calls.heard(domain, id, data) };
        if let Some((call, queues @ (Queues::OneKernel | Queues::AnyNumber))) = heard {
            if call.site == ON_ENTRY {
                self.note_context(call.context);
                self.listener.launching(call.correlation, queues == Queues::OneKernel, IS_CALLING.get());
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
    let hook = Arc::new(Hook { calls: Calls::of(cupti), listener, contexts: RwLock::default() });
    let mut client = Client::new(MOST_WAITING, Some(hook.clone()))?;
    // Callbacks first, so that no record comes without its launch.
    client.ask_for(Service::Callback { domain: RESOURCES, id: CONTEXT_ENDING })?;
    hook.calls.subscribe(&mut client)?;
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
                let hook = self.hook.clone();
                let wait = move || {
                    for &raw in hook.contexts.read().unwrap_or_else(PoisonError::into_inner).iter() {
                        // SAFETY: the context is live and current.
                        let _ =
                            Context { raw, owner: None }.beside_captures(|driver| unsafe { driver.cuCtxSynchronize() });
                    }
                };
                process::within(LONGEST_WAIT, Box::new(wait));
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
        let work = delivery.records.into_iter().map(executed).collect();
        Batch { work, delivered: delivery.returned, dropped: delivery.dropped }
    }

    fn caution(&self, symbol: &str) -> Option<&'static str> {
        link::may_launch_kernels(symbol).then_some(super::api::DEVICE_LAUNCHES)
    }
}
