//! Captures work as a CUDA graph, and replays it.

use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use base::{Result, bail};
use cudarc::driver::sys::CUmemorytype;

use super::driver::Driver;
use super::library::Handle;
use super::stream::{Context, Owned, RELAXED_CAPTURE, Stream};

pub(super) struct Graph(Owned);

impl Graph {
    /// Records what `work` queues on `stream`. Returns the graph beside the work's own result, since
    /// a failure of the work explains a failure of the capture.
    pub fn capture<T>(stream: &Stream, work: impl FnOnce() -> T) -> Result<(Result<Self>, T)> {
        let context = &stream.context;
        // SAFETY: the stream is valid, and the capture is ended below even after a panic.
        context.with(|driver| unsafe { driver.cuStreamBeginCapture_v2(stream.raw, RELAXED_CAPTURE) })?;
        let output = catch_unwind(AssertUnwindSafe(work));
        // SAFETY: ending the capture makes a graph.
        let graph = unsafe {
            Owned::new(context, |driver, raw| driver.cuStreamEndCapture(stream.raw, raw), Driver::cuGraphDestroy)
        };
        let output = output.unwrap_or_else(|panic| resume_unwind(panic));
        Ok((graph.and_then(|graph| Self::instantiate(context, &graph)), output))
    }

    fn instantiate(context: &Context, graph: &Owned) -> Result<Self> {
        const FREE_ALLOCATIONS_ON_LAUNCH: u64 = 1;
        if copies_pageable_memory(context, graph.raw)? {
            bail!("it copies pageable host memory, which may be gone by the time of a replay");
        }
        // SAFETY: the graph is valid, and the executable does not depend on it afterwards.
        let executable = unsafe {
            let create =
                |driver: &Driver, raw| driver.cuGraphInstantiateWithFlags(raw, graph.raw, FREE_ALLOCATIONS_ON_LAUNCH);
            Owned::new(context, create, Driver::cuGraphExecDestroy)
        };
        executable.map(Self)
    }

    pub fn launch(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both handles are valid.
        stream.context.with(|driver| unsafe { driver.cuGraphLaunch(self.0.raw, stream.raw) })
    }
}

fn copies_pageable_memory(context: &Context, graph: Handle) -> Result<bool> {
    const COPY_NODE: i32 = 1;
    const MEMORY_TYPE: i32 = 2;
    // SAFETY: the list has room for `count` nodes, and a copy's parameters are read only once the
    // driver has filled them in.
    context.with(|driver| unsafe {
        let mut count = 0;
        driver.cuGraphGetNodes(graph, std::ptr::null_mut(), &mut count)?;
        let mut nodes = vec![Handle::NULL; count];
        if count > 0 {
            driver.cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count)?;
        }
        for node in nodes {
            let mut kind = 0;
            driver.cuGraphNodeGetType(node, &mut kind)?;
            if kind != COPY_NODE {
                continue;
            }
            let mut copy = MaybeUninit::zeroed();
            driver.cuGraphMemcpyNodeGetParams(node, copy.as_mut_ptr())?;
            let copy = copy.assume_init();
            for (memory, host, device) in [
                (copy.srcMemoryType, copy.srcHost.addr(), copy.srcDevice),
                (copy.dstMemoryType, copy.dstHost.addr(), copy.dstDevice),
            ] {
                let address = match memory {
                    CUmemorytype::CU_MEMORYTYPE_HOST => host as u64,
                    CUmemorytype::CU_MEMORYTYPE_UNIFIED => device,
                    _ => continue,
                };
                // The driver knows every pointer but those to pageable memory.
                if driver.cuPointerGetAttribute((&raw mut kind).cast(), MEMORY_TYPE, address).is_err() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    })
}
