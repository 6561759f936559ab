//! The driver's calls that queue something. The runtime and its libraries go through them.

use std::ffi::{CStr, c_char, c_void};

use base::Result;

use super::api::{CallData, Cupti, DRIVER_CALLS};
use super::session::{Client, Service};

/// CUDA 13.0 has 807 driver calls.
const MOST_CALLS: u32 = 2048;

#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Queues {
    OneKernel,
    /// A graph or a batch is several pieces of work, and the driver may split a copy.
    AnyNumber,
    /// CUPTI has no record of its run.
    HostFunction,
}

/// By name, so that a later CUDA's new forms are found too.
fn what_it_queues(call: &str) -> Option<Queues> {
    let is_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| call.starts_with(prefix));
    if is_any(&["cuLaunchHostFunc", "cuStreamAddCallback"]) {
        Some(Queues::HostFunction)
    } else if is_any(&["cuLaunchKernel"]) {
        Some(Queues::OneKernel)
    } else {
        is_any(&["cuLaunch", "cuGraphLaunch", "cuMemcpy", "cuMemset"]).then_some(Queues::AnyNumber)
    }
}

/// What each call queues, by its id.
pub(super) struct Calls(Vec<Option<Queues>>);

impl Calls {
    pub fn of(cupti: &Cupti) -> Self {
        let queues = |id| {
            let mut name: *const c_char = std::ptr::null();
            // SAFETY: on success it points at a static string.
            unsafe {
                cupti.cuptiGetCallbackName(DRIVER_CALLS, id, &mut name).ok().filter(|()| !name.is_null())?;
                what_it_queues(CStr::from_ptr(name).to_str().ok()?)
            }
        };
        Self((0..MOST_CALLS).map(queues).collect())
    }

    /// Has the client's listener called back for each.
    pub fn subscribe(&self, client: &mut Client) -> Result<()> {
        let mut ids = (0..).zip(&self.0).filter(|(_, queues)| queues.is_some());
        ids.try_for_each(|(id, _)| client.ask_for(Service::Callback { domain: DRIVER_CALLS, id }))
    }

    /// The call, if a callback is for one of these.
    ///
    /// # Safety
    /// The arguments must be those of a callback that is under way.
    pub unsafe fn heard<'a>(&self, domain: u32, id: u32, data: *const c_void) -> Option<(&'a CallData, Queues)> {
        let queues = self.0.get(id as usize).copied().flatten().filter(|_| domain == DRIVER_CALLS)?;
        // SAFETY: that is this domain's data.
        Some((unsafe { &*data.cast::<CallData>() }, queues))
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
            ("cuLaunchHostFunc_v2", Some(Queues::HostFunction)),
            ("cuGraphAddMemcpyNode", None),
        ] {
            assert_eq!(what_it_queues(call), queues, "{call}");
        }
    }
}
