//! Writes each launch down, on the thread that makes it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use super::launches::{Entry, Origin};
use super::session::Session;
use super::thread;
use crate::device::tracer::LaunchListener;

/// cubecl, and so burn, hands each launch to a thread whose name begins so.
const CUBECL_THREADS: &str = "DSD-";

pub(super) struct Listener(pub Arc<Session>);

fn is_proxy() -> bool {
    thread_local! {
        static IS_PROXY: bool = std::thread::current().name().is_some_and(|name| name.starts_with(CUBECL_THREADS));
    }
    IS_PROXY.with(|&is_proxy| is_proxy)
}

impl LaunchListener for Listener {
    fn launching(&self, launch: u32, is_single: bool) {
        let Some(launches) = &self.0.launches else { return };
        let (thread, track) = thread::launching_in(&self.0).map_or((None, 0), |(thread, track)| (Some(thread), track));
        let (epoch, at_ns) = (self.0.epoch.load(Ordering::Acquire), self.0.ns_at(Instant::now()));
        let is_late = launches.is_finishing.load(Ordering::SeqCst);
        let origin = Origin { epoch, track, at_ns, is_single, is_by_proxy: is_proxy(), is_late };
        launches.write(Entry::Launching { thread, launch, origin });
    }

    fn launched(&self, launch: u32, position: u64) {
        let Some(launches) = &self.0.launches else { return };
        // Only a timeline shows it.
        let at_ns = if self.0.trace.is_some() { self.0.ns_at(Instant::now()) } else { 0 };
        launches.write(Entry::Launched { launch, position, at_ns });
    }
}
