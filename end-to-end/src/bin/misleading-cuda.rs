//! CUDA work whose samples alone would give a wrong time.

use std::ffi::c_void;
use std::time::Duration;

use end_to_end::spin::{ONE_THREAD, SOURCE, Spin, second_context};
use gpu_timing::cudarc::driver::{DevicePtr, DeviceRepr, PushKernelArg, sys};
use gpu_timing::{Bench, Cuda, Outcome, gpu_benchmark};

const MICROSECOND: u64 = 1000;

/// Each costs 100 µs a call and a little more, as a log that is flushed now and then does.
#[gpu_benchmark(axes = (every = [1, 15, 50]), baseline = (every = 1))]
fn deferred(bench: &mut Bench<Cuda>, every: u64) -> Outcome {
    let (gpu, mut calls) = (bench.device(), 0);
    let spin = Spin::new(&gpu)?;
    bench.run(|| {
        calls += 1;
        spin.launch(gpu.stream(), if calls % every == 0 { 100 * every } else { 2 } * MICROSECOND)
    })
}

/// Each is 5 µs and then 100, which all but `nothing` launch out of the span's sight.
#[gpu_benchmark(axes = (by = ["nothing", "thread", "context"]), baseline = (by = "nothing"))]
fn hidden(bench: &mut Bench<Cuda>, by: &str) -> Outcome {
    let gpu = bench.device();
    let (stream, spin) = (gpu.stream(), &Spin::new(&gpu)?);
    let first = || spin.launch(stream, 5 * MICROSECOND);
    match by {
        "thread" => std::thread::scope(|scope| {
            let (ask, asked) = std::sync::mpsc::channel();
            scope.spawn(move || asked.iter().try_for_each(|()| spin.launch(stream, 100 * MICROSECOND)));
            bench.run(move || first().and_then(|()| Ok(ask.send(())?)))
        }),
        "context" => {
            let context = second_context(&gpu)?;
            let module = context.load_module(gpu_timing::cudarc::nvrtc::compile_ptx(SOURCE)?)?;
            let (other, theirs) = (context.new_stream()?, module.load_function("spin")?);
            bench.run(|| {
                first()?;
                // SAFETY: that is the kernel's one argument.
                Ok(unsafe { other.launch_builder(&theirs).arg(&(100 * MICROSECOND)).launch(ONE_THREAD) }?)
            })
        }
        _ => bench.run(|| first().and_then(|()| spin.launch(stream, 100 * MICROSECOND))),
    }
}

/// The device needs 50 µs a call, and the host 500.
#[gpu_benchmark]
fn slow_host(bench: &mut Bench<Cuda>) -> Outcome {
    let gpu = bench.device();
    let spin = Spin::new(&gpu)?;
    bench.run(|| {
        end_to_end::keep_busy(Duration::from_micros(500));
        spin.launch(gpu.stream(), 50 * MICROSECOND)
    })
}

#[gpu_benchmark(sustained = 1.2)]
fn sustained(bench: &mut Bench<Cuda>) -> Outcome {
    let gpu = bench.device();
    let spin = Spin::new(&gpu)?;
    bench.run(|| spin.launch(gpu.stream(), 500 * MICROSECOND))
}

/// The host runs a function for 200 µs in the stream's turn.
#[gpu_benchmark]
fn callback(bench: &mut Bench<Cuda>) -> Outcome {
    unsafe extern "C" fn nap(_: *mut c_void) {
        std::thread::sleep(Duration::from_micros(200));
    }
    let gpu = bench.device();
    let spin = Spin::new(&gpu)?;
    bench.run(|| {
        spin.launch(gpu.stream(), 5 * MICROSECOND)?;
        // SAFETY: the function reads no data.
        Ok(unsafe { sys::cuLaunchHostFunc(gpu.stream().cu_stream(), Some(nap), std::ptr::null_mut()) }.result()?)
    })
}

#[repr(C)]
struct Bytes([u8; 4000]);

// SAFETY: it is plain bytes. A kernel with a shorter argument takes their start.
unsafe impl DeviceRepr for Bytes {}

/// A spin of 10 µs with this many bytes of arguments that it does not read.
#[gpu_benchmark(axes = (bytes = [512, 1024, 2048, 4000]))]
fn large_arguments(bench: &mut Bench<Cuda>, bytes: usize) -> Outcome {
    const SPIN: &str = r#"struct Bytes { char at[BYTES]; };
    extern "C" __global__ void bulky_spin(unsigned long long ns, Bytes unused) {
        unsigned long long start, now;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
        do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < ns);
    }"#;
    let (gpu, unused) = (bench.device(), Bytes([0; 4000]));
    if bytes > size_of::<Bytes>() {
        return bench.skip("the argument is at most 4000 bytes");
    }
    let kernel = gpu.compile_with(SPIN, format!("-DBYTES={bytes}"))?.load_function("bulky_spin")?;
    let ns = 10 * MICROSECOND;
    // SAFETY: the arguments are the kernel's.
    bench.run(|| Ok(unsafe { gpu.stream().launch_builder(&kernel).arg(&ns).arg(&unused).launch(ONE_THREAD) }?))
}

/// A thousand dependent loads, which take about twice as long from memory as from the cache. All of these are cold.
#[gpu_benchmark(axes = (kept_by = ["nothing", "evict-last", "window", "nothing again"]))]
fn kept_in_cache(bench: &mut Bench<Cuda>, kept_by: &str) -> Outcome {
    const CHASE: &str = r#"extern "C" __global__ void chase(unsigned *lines, int keeps) {
        unsigned long long policy;
        asm volatile("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
        unsigned zero = 0;
        for (int i = 0; i < 1000; i++) {
            unsigned *line = lines + i * 64 + zero;
            if (keeps) asm volatile("ld.global.cg.L2::cache_hint.u32 %0, [%1], %2;" : "=r"(zero) : "l"(line), "l"(policy));
            else asm volatile("ld.global.cg.u32 %0, [%1];" : "=r"(zero) : "l"(line));
        }
        if (zero) *lines = zero;
    }"#;
    const PERSISTING: sys::CUlimit = sys::CUlimit::CU_LIMIT_PERSISTING_L2_CACHE_SIZE;
    const WINDOW: sys::CUstreamAttrID = sys::CUstreamAttrID::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW;
    let gpu = bench.device();
    if gpu.info().details["sm_version"] < 800 {
        return bench.skip("no line persists before Ampere");
    }
    let (stream, keeps) = (gpu.stream(), i32::from(kept_by == "evict-last"));
    let (kernel, lines) = (gpu.compile(CHASE)?.load_function("chase")?, stream.alloc_zeros::<u32>(64_000)?);
    // SAFETY: the union is plain data, and the window covers the buffer.
    unsafe {
        let (mut limit, mut value) = (0, std::mem::zeroed::<sys::CUstreamAttrValue>());
        sys::cuCtxGetLimit(&mut limit, PERSISTING).result()?;
        sys::cuStreamGetAttribute(stream.cu_stream(), WINDOW, &mut value).result()?;
        bench.column("limit found", limit).column("window found", value.accessPolicyWindow.num_bytes);
        if kept_by == "window" {
            value.accessPolicyWindow = sys::CUaccessPolicyWindow {
                base_ptr: lines.device_ptr(stream).0 as *mut c_void,
                num_bytes: lines.num_bytes(),
                hitRatio: 1.0,
                hitProp: sys::CUaccessProperty::CU_ACCESS_PROPERTY_PERSISTING,
                missProp: sys::CUaccessProperty::CU_ACCESS_PROPERTY_STREAMING,
            };
            sys::cuCtxSetLimit(PERSISTING, gpu.info().cache_bytes.unwrap_or(0) as usize / 2).result()?;
            sys::cuStreamSetAttribute(stream.cu_stream(), WINDOW, &value).result()?;
        }
    }
    // SAFETY: the arguments are the kernel's, and it writes nothing while the lines hold zeros.
    bench.run(|| Ok(unsafe { stream.launch_builder(&kernel).arg(&lines).arg(&keeps).launch(ONE_THREAD) }?))
}

gpu_timing::main!();
