//! Regions on CUDA.

use std::sync::{Arc, Barrier};
use std::time::Duration;

use end_to_end::regions::{Session, Trace, row};
use end_to_end::spin::Spin;
use gpu_timing::cudarc::driver::sys::{self, CUgraphInstantiate_flags, CUstreamCaptureMode};
use gpu_timing::cudarc::driver::{CudaStream, result};
use gpu_timing::{Cuda, Outcome, Target, gpu_region, gpu_test, region};

const MILLISECOND: u64 = 1_000_000;

#[gpu_region]
fn spin(stream: &Arc<CudaStream>, kernel: &Spin, ns: u64) -> Outcome {
    kernel.launch(stream, ns)
}

#[gpu_test]
fn only_finishing_waits(gpu: &Cuda) -> Outcome {
    let (kernel, folder) = (Spin::loaded(gpu)?, tempfile::tempdir()?);
    let profile = Session::with(|builder| builder.trace(folder.path().join("trace.json")))?;
    kernel.launch(gpu.stream(), 1000 * MILLISECOND)?;
    let blocker = gpu.stream().record_event(None)?;
    (0..100).try_for_each(|_| spin(gpu.stream(), &kernel, 100_000))?;
    let (early, last) = (profile.snapshot(), profile.last("spin"));
    assert!(!blocker.is_complete(), "something waited for the device");
    assert_eq!((early.regions[0].calls, early.regions[0].timed_calls, last), (100, 0, None));

    let report = profile.finish()?;
    let spin = row(&report, "spin");
    assert_eq!((spin.timed_calls, spin.device.clone()), (100, format!("cuda:{}", gpu.ordinal())));
    assert!(spin.overhead_ns.is_some_and(|ns| ns > 0.0), "{report}");
    assert!((99_000..105_000).contains(&spin.span_median_ns.unwrap()), "{report}");
    Ok(())
}

#[gpu_test]
fn streams_and_threads_that_end_first_lose_nothing(gpu: &Cuda) -> Outcome {
    let (kernel, profile) = (Spin::loaded(gpu)?, Session::start()?);
    std::thread::scope(|scope| {
        for index in 0..4 {
            let kernel = &kernel;
            scope.spawn(move || {
                let stream =
                    if index < 2 { gpu.context().new_stream().unwrap() } else { gpu.context().per_thread_stream() };
                (0..20).for_each(|_| spin(&stream, kernel, 5 * MILLISECOND).unwrap());
            });
        }
    });
    let report = profile.finish()?;
    let spin = row(&report, "spin");
    assert!(spin.timed_calls == 80 && spin.streams.len() >= 3 && spin.overlaps, "{report}");
    Ok(())
}

#[gpu_test]
fn streams_that_take_turns_do_not_overlap(gpu: &Cuda) -> Outcome {
    let (kernel, other, profile) = (Spin::loaded(gpu)?, gpu.context().new_stream()?, Session::start()?);
    for stream in [gpu.stream(), &other].repeat(20) {
        spin(stream, &kernel, 50_000)?;
        stream.synchronize()?;
    }
    assert!(profile.last("spin").is_some_and(|span| span >= Duration::from_micros(49)));
    assert!(!row(&profile.finish()?, "spin").overlaps);
    Ok(())
}

#[gpu_test]
fn the_current_context_and_a_saved_error_are_left_alone(gpu: &Cuda) -> Outcome {
    // SAFETY: the stream outlives the profile.
    let raw = unsafe { Target::from_raw_cuda_stream(gpu.stream().cu_stream()) }?;
    let profile = Session::start()?;
    gpu.context().record_err::<()>(sys::CUresult::CUDA_ERROR_INVALID_VALUE.result());
    let on_a_new_thread = || {
        (0..100).for_each(|_| drop((region!("safe", gpu.stream()), region!("raw", raw))));
        let _ = profile.snapshot();
        assert_eq!(result::ctx::get_current(), Ok(None));
    };
    std::thread::scope(|scope| scope.spawn(on_a_new_thread).join().unwrap());
    let report = profile.finish()?;
    assert!(gpu.context().check_err().is_err());
    assert!(report.regions.len() == 2 && report.regions.iter().all(|row| row.timed_calls == 100), "{report}");
    Ok(())
}

/// Captures `work` in the strictest mode, and returns how many nodes the graph has.
fn nodes_of(stream: &Arc<CudaStream>, work: impl FnOnce() -> Outcome) -> Outcome<usize> {
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    let worked = work();
    let graph = stream.end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?;
    let (graph, mut nodes) = (graph.ok_or("there is no graph")?, 0);
    // SAFETY: with no list, it writes only the count.
    unsafe { sys::cuGraphGetNodes(graph.cu_graph(), std::ptr::null_mut(), &mut nodes) }.result()?;
    graph.launch()?;
    stream.synchronize()?;
    worked.map(|()| nodes)
}

#[gpu_test]
fn a_capture_is_the_same_with_regions(gpu: &Cuda) -> Outcome {
    let (kernel, stream, folder) = (Spin::loaded(gpu)?, gpu.stream(), tempfile::tempdir()?);
    let profile = Session::with(|builder| builder.trace(folder.path().join("trace.json")))?;
    assert_eq!(nodes_of(stream, || (0..3).try_for_each(|_| spin(stream, &kernel, 1000)))?, 3);
    let straddling = region!("straddling", stream);
    let close_inside = || {
        drop(straddling);
        kernel.launch(stream, 1000)
    };
    assert_eq!(nodes_of(stream, close_inside)?, 1);
    let report = profile.finish()?;
    for (name, calls) in [("spin", 3), ("straddling", 1)] {
        let row = row(&report, name);
        assert_eq!((row.calls, row.timed_calls, row.span_total_ns), (calls, 0, None));
        assert!(row.untimed.keys().all(|reason| reason.contains("captured")), "{report}");
    }
    Ok(())
}

#[gpu_test(hang_timeout = 30)]
fn collecting_and_finishing_do_not_break_another_threads_capture(gpu: &Cuda) -> Outcome {
    let (kernel, other, folder) = (Spin::loaded(gpu)?, gpu.context().new_stream()?, tempfile::tempdir()?);
    let (profile, barrier) =
        (Session::with(|builder| builder.trace(folder.path().join("trace.json")))?, Barrier::new(2));
    let capture = || {
        nodes_of(&other, || {
            barrier.wait();
            barrier.wait();
            kernel.launch(&other, 1000)
        })
    };
    let (nodes, report) = std::thread::scope(|scope| {
        let capturing = scope.spawn(capture);
        barrier.wait();
        let launched = (0..200).try_for_each(|_| spin(gpu.stream(), &kernel, 1000));
        let _ = profile.snapshot();
        let report = launched.and(profile.finish());
        barrier.wait();
        (capturing.join().unwrap(), report)
    });
    assert_eq!((nodes?, row(&report?, "spin").timed_calls), (1, 200));
    Ok(())
}

#[gpu_test]
fn the_trace_puts_device_work_where_the_host_waited_for_it(gpu: &Cuda) -> Outcome {
    let (kernel, folder) = (Spin::loaded(gpu)?, tempfile::tempdir()?);
    let path = folder.path().join("trace.json");
    let profile = Session::with(|builder| builder.trace(&path))?;
    for _ in 0..40 {
        let _wait = region!("wait");
        let step = region!("step", gpu.stream());
        (0..10).try_for_each(|_| spin(gpu.stream(), &kernel, MILLISECOND))?;
        drop(step);
        gpu.stream().synchronize()?;
    }
    profile.finish()?;
    let trace = Trace::read(&path)?;
    assert_eq!(trace.named("device", "spin").len(), 400);
    trace.assert_inside(("device", "step"), ("host", "wait"), 50.0);
    Ok(())
}
