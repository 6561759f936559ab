//! OpenCL work in each of its forms, right and wrong.

use std::time::Duration;

use gpu_timing::opencl3::command_queue::{
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE, CommandQueue,
};
use gpu_timing::opencl3::event::Event;
use gpu_timing::opencl3::kernel::{ExecuteKernel, Kernel};
use gpu_timing::opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use gpu_timing::{Bench, Command, OpenCl, Outcome, Target, gpu_benchmark};

const SOURCE: &str = "kernel void churn(global uint *out) {
    uint x = 1;
    for (int step = 0; step < 200000; step++) x = (x ^ (x >> 7)) * 2654435761u + 1;
    *out = x;
}";

struct Churn(Kernel, Buffer<u32>);

impl Churn {
    fn new(gpu: &OpenCl) -> Outcome<Self> {
        // SAFETY: there is no host pointer.
        let out = unsafe { Buffer::create(gpu.context(), CL_MEM_READ_WRITE, 1, std::ptr::null_mut()) }?;
        Ok(Self(Kernel::create(&*gpu.compile(SOURCE)?, "churn")?, out))
    }

    fn launch(&self, queue: &CommandQueue) -> Outcome<Event> {
        // SAFETY: the argument is the kernel's.
        Ok(unsafe { ExecuteKernel::new(&self.0).set_arg(&self.1).set_global_work_size(1).enqueue_nd_range(queue) }?)
    }
}

#[gpu_benchmark(axes = (how = ["event", "events", "markers", "finish", "slow-host", "raw-event"]))]
fn forms(bench: &mut Bench<OpenCl>, how: &str) -> Outcome {
    let gpu = bench.device();
    let (queue, churn) = (gpu.queue(), Churn::new(&gpu)?);
    match how {
        "event" => bench.run(|| churn.launch(queue)),
        "events" => bench.run(|| Ok(vec![churn.launch(queue)?, churn.launch(queue)?])),
        "markers" => bench.run(|| churn.launch(queue).map(drop)),
        "finish" => bench.run(|| churn.launch(queue).and_then(|_| Ok(queue.finish()?))),
        "slow-host" => bench.run(|| {
            let first = churn.launch(queue)?;
            std::thread::sleep(Duration::from_millis(100));
            Ok(vec![first, churn.launch(queue)?])
        }),
        // SAFETY: the event lives through the call.
        _ => bench.run(|| Ok(unsafe { Command::from_raw_opencl_event(churn.launch(queue)?.get()) }?)),
    }
}

#[gpu_benchmark(axes = (how = ["own", "raw", "out-of-order", "unprofiled", "forgotten"]))]
fn queues(bench: &mut Bench<OpenCl>, how: &str) -> Outcome {
    let gpu = bench.device();
    let properties = match how {
        "unprofiled" => 0,
        "out-of-order" => CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
        _ => CL_QUEUE_PROFILING_ENABLE,
    };
    let (queue, churn) = (CommandQueue::create_default(gpu.context(), properties)?, Churn::new(&gpu)?);
    match how {
        // SAFETY: the queue is valid.
        "raw" => drop(bench.on(unsafe { Target::from_raw_opencl_queue(queue.get()) }?)),
        "forgotten" => {}
        _ => drop(bench.on(&queue)),
    }
    let measured = bench.run(|| churn.launch(&queue));
    queue.finish()?;
    measured
}

#[gpu_benchmark(axes = (how = ["error", "panic", "syntax", "memory", "fine"]))]
fn broken(bench: &mut Bench<OpenCl>, how: &str) -> Outcome {
    let gpu = bench.device();
    match how {
        "syntax" => drop(gpu.compile("kernel void k() { undeclared_name = 1; }")?),
        // SAFETY: there is no host pointer, and the write blocks. Some runtimes allocate only at first use.
        "memory" => unsafe {
            let mut buffer = Buffer::<u8>::create(gpu.context(), CL_MEM_READ_WRITE, 1 << 50, std::ptr::null_mut())?;
            gpu.queue().enqueue_write_buffer(&mut buffer, gpu_timing::opencl3::types::CL_BLOCKING, 0, &[1], &[])?;
        },
        _ => {}
    }
    let (churn, mut calls) = (Churn::new(&gpu)?, 0);
    bench.run(|| {
        calls += 1;
        match (how, calls) {
            ("error", 4) => Err("the fourth call failed".into()),
            ("panic", 4) => panic!("the fourth call panicked"),
            _ => churn.launch(gpu.queue()).map(drop),
        }
    })
}

#[gpu_benchmark(name = "shared", on_request = true, timeout = 11)]
fn shared_on_opencl(bench: &mut Bench<OpenCl>) -> Outcome {
    bench.skip("only its settings matter")
}

#[gpu_benchmark(name = "shared", on_request = true, timeout = 12)]
fn shared_on_host(bench: &mut Bench<gpu_timing::Host>) -> Outcome {
    bench.skip("only its settings matter")
}

gpu_timing::main!();
