//! Regions that take their times from CUPTI.

use std::ffi::{c_int, c_void};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use end_to_end::regions::{Session, Trace, row};
use end_to_end::spin::Spin;
use end_to_end::{program, run};
use gpu_timing::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use gpu_timing::cudarc::driver::{CudaGraph, CudaStream};
use gpu_timing::{
    Cuda, Host, Outcome, Profile, ProfileReport, RegionRow, Settings, Timing, gpu_region, gpu_test, region,
};

const MICROSECOND: u64 = 1000;

fn traced() -> Outcome<Session> {
    Session::with(|builder| builder.timer(Timing::Cupti))
}

fn launches(row: &RegionRow) -> Vec<(&str, u64)> {
    row.kernels.iter().map(|kernel| (kernel.name.as_str(), kernel.launches)).collect()
}

/// A spin runs for its argument by the device's clock, and about a microsecond more.
#[track_caller]
fn assert_busy(report: &ProfileReport, path: &str, spins: u64, micros: u64) {
    let busy_ns = row(report, path).busy_total_ns.unwrap_or(0);
    let least_ns = micros * MICROSECOND;
    assert!(
        (least_ns * 99 / 100..least_ns * 101 / 100 + spins * 3 * MICROSECOND).contains(&busy_ns),
        "{path}: {report}"
    );
}

fn captured(stream: &Arc<CudaStream>, work: impl FnOnce() -> Outcome) -> Outcome<CudaGraph> {
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    let worked = work();
    let graph = stream.end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?;
    worked.and(graph.ok_or("there is no graph".into()))
}

#[gpu_test]
fn work_belongs_to_the_region_that_was_open_on_its_thread(gpu: &Cuda) -> Outcome {
    let (kernel, profile) = (Spin::loaded(gpu)?, traced()?);
    let on_thread = |micros: u64| {
        let (stream, hidden) = (gpu.context().new_stream()?, gpu.context().new_stream()?);
        for _ in 0..300 {
            let step = region!("step", stream, label = micros);
            kernel.launch(&stream, micros * MICROSECOND)?;
            let library = region!("library", Host);
            (0..2).try_for_each(|_| kernel.launch(&hidden, 10 * MICROSECOND))?;
            drop((library, step));
            kernel.launch(&stream, 5 * MICROSECOND)?;
        }
        Outcome::Ok(())
    };
    std::thread::scope(|scope| {
        [20, 50].map(|micros| scope.spawn(move || on_thread(micros))).map(|it| it.join().unwrap())
    })
    .into_iter()
    .collect::<Outcome>()?;
    let report = profile.finish()?;
    for micros in [20, 50] {
        let (step, library) = (format!("step[{micros}]"), format!("step[{micros}]/library"));
        assert_eq!((launches(row(&report, &step)), row(&report, &step).timed_calls), (vec![("spin", 300)], 300));
        assert_eq!(launches(row(&report, &library)), [("spin", 600)]);
        assert_busy(&report, &step, 900, 300 * (micros + 20));
        assert_busy(&report, &library, 600, 600 * 10);
        assert!(row(&report, &step).streams.len() == 2 && row(&report, &step).overhead_ns.is_none(), "{report}");
    }
    assert_eq!(launches(row(&report, RegionRow::OUTSIDE)), [("spin", 600)]);
    assert_eq!((report.dropped_records, &report.notes[..], report.devices.len()), (0, &[][..], 1));
    Ok(())
}

#[gpu_test]
fn a_graph_belongs_to_its_launch_and_copies_have_names(gpu: &Cuda) -> Outcome {
    let (kernel, stream) = (Spin::loaded(gpu)?, gpu.stream());
    let (mut buffer, profile) = (stream.alloc_zeros::<u8>(1 << 20)?, traced()?);
    let graph = captured(stream, || {
        let _capture = region!("capture", stream);
        (0..500).try_for_each(|_| kernel.launch(stream, 10 * MICROSECOND))
    })?;
    for _ in 0..10 {
        let _replay = region!("replay", stream);
        graph.launch()?;
    }
    let transfers = region!("transfers", stream);
    stream.memset_zeros(&mut buffer)?;
    stream.memcpy_htod(&vec![1u8; 1 << 20], &mut buffer)?;
    stream.clone_dtoh(&buffer)?;
    drop(transfers);
    let report = profile.finish()?;
    let (capture, replay, mut transfers) =
        (row(&report, "capture"), row(&report, "replay"), launches(row(&report, "transfers")));
    assert!(
        capture.kernels.is_empty() && capture.timed_calls == 0 && report.to_string().contains("captured"),
        "{report}"
    );
    assert_eq!((launches(replay), replay.timed_calls), (vec![("spin", 5000)], 10));
    assert!(replay.span_min_ns > Some(5000 * MICROSECOND) && replay.idle_share < Some(0.2), "{report}");
    transfers.sort_unstable();
    assert_eq!(transfers, [("copy to the device", 1), ("copy to the host", 1), ("memset", 1)]);
    assert_eq!(report.dropped_records, 0);
    Ok(())
}

#[gpu_test]
fn only_finishing_waits_and_a_reset_forgets_work_in_flight(gpu: &Cuda) -> Outcome {
    let (kernel, stream, profile) = (Spin::loaded(gpu)?, gpu.stream(), traced()?);
    // Longer than finishing polls for.
    kernel.launch(stream, 3_500_000 * MICROSECOND)?;
    let blocker = stream.record_event(None)?;
    profile.reset();
    for _ in 0..100 {
        let _step = region!("step", stream);
        kernel.launch(stream, 100 * MICROSECOND)?;
    }
    std::thread::sleep(Duration::from_millis(600));
    let (early, last) = (profile.snapshot(), profile.last("step"));
    assert!(!blocker.is_complete(), "something waited for the device");
    assert_eq!((early.regions[0].calls, early.regions[0].timed_calls, last), (100, 0, None));
    let report = profile.finish()?;
    assert_eq!((report.regions.len(), report.regions[0].timed_calls), (1, 100), "{report}");
    assert!((99_000..104_000).contains(&report.regions[0].span_median_ns.unwrap()), "{report}");
    assert!(!report.to_string().contains("waited for the host"), "{report}");
    Ok(())
}

#[gpu_test]
fn a_device_that_waits_for_the_host_is_named_and_the_trace_links_each_kernel(gpu: &Cuda) -> Outcome {
    let (kernel, stream, folder) = (Spin::loaded(gpu)?, gpu.stream(), tempfile::tempdir()?);
    let path = folder.path().join("trace.json");
    let profile = Session::with(|builder| builder.timer(Timing::Cupti).trace(&path))?;
    for _ in 0..20 {
        let _block = region!("block", stream);
        for _ in 0..3 {
            kernel.launch(stream, 20 * MICROSECOND)?;
            stream.synchronize()?;
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    assert!(profile.last("block") > Some(Duration::from_millis(2)));
    let report = profile.finish()?;
    assert_busy(&report, "block", 60, 60 * 20);
    assert!(row(&report, "block").idle_share > Some(0.95), "{report}");
    assert!(report.to_string().contains("mostly waited for the host"), "{report}");
    assert!(report.to_string().lines().all(|line| line.chars().count() <= 120), "{report}");

    let trace = Trace::read(&path)?;
    trace.assert_inside(("device", "block"), ("host", "block"), 0.0);
    let ends =
        |phase| trace.0.iter().filter(move |event| event["ph"] == phase).map(|event| event["ts"].as_f64().unwrap());
    let starts = |category, name| trace.named(category, name).into_iter().map(|(start, _)| start);
    assert_eq!(starts("kernel", "spin").len(), 60);
    assert!(ends("s").eq(starts("launch", "launch")) && ends("f").eq(starts("kernel", "spin")));
    Ok(())
}

#[gpu_test(hang_timeout = 30)]
fn collecting_and_finishing_do_not_break_another_threads_capture(gpu: &Cuda) -> Outcome {
    let (kernel, other, profile, barrier) =
        (Spin::loaded(gpu)?, gpu.context().new_stream()?, traced()?, Barrier::new(2));
    let capture = || {
        let graph = captured(&other, || {
            let launched = kernel.launch(&other, MICROSECOND);
            barrier.wait();
            barrier.wait();
            launched
        });
        graph?.launch()?;
        Outcome::Ok(other.synchronize()?)
    };
    let (replayed, report) = std::thread::scope(|scope| {
        let capturing = scope.spawn(capture);
        barrier.wait();
        let launched = (0..200).try_for_each(|_| kernel.launch(gpu.stream(), 100 * MICROSECOND));
        let report = launched.and(profile.finish());
        barrier.wait();
        (capturing.join().unwrap(), report)
    });
    replayed?;
    assert_eq!(launches(row(&report?, RegionRow::OUTSIDE)), [("spin", 200)]);
    Ok(())
}

#[gpu_region(label = micros)]
async fn request(stream: Arc<CudaStream>, kernel: Arc<Spin>, micros: u64) -> Outcome {
    for _ in 0..5 {
        stream.context().bind_to_thread()?;
        kernel.launch(&stream, micros * MICROSECOND)?;
        tokio::task::yield_now().await;
    }
    Ok(())
}

#[gpu_test]
fn tasks_that_share_a_stream_each_get_their_own_work(gpu: &Cuda) -> Outcome {
    let (kernel, runtime) = (Arc::new(Spin::loaded(gpu)?), tokio::runtime::Builder::new_current_thread().build()?);
    for timer in [Timing::Cupti, Timing::Events] {
        let profile = Session::with(|builder| builder.timer(timer))?;
        // With this ahead of them, no span includes a wait for the host.
        kernel.launch(gpu.stream(), 300_000 * MICROSECOND)?;
        let tasks = [200, 1000].repeat(4).into_iter();
        let tasks: Vec<_> =
            tasks.map(|micros| runtime.spawn(request(gpu.stream().clone(), kernel.clone(), micros))).collect();
        tasks.into_iter().try_for_each(|task| runtime.block_on(task)?)?;
        let report = profile.finish()?;
        for micros in [200, 1000] {
            let (path, call_ns) = (format!("request[{micros}]"), 5 * micros * MICROSECOND);
            assert_eq!(row(&report, &path).timed_calls, 4, "{report}");
            match timer {
                Timing::Cupti => assert_busy(&report, &path, 20, 20 * micros),
                _ => {
                    assert!((call_ns..call_ns + 40_000).contains(&row(&report, &path).span_min_ns.unwrap()), "{report}")
                }
            }
        }
    }
    Ok(())
}

#[gpu_test]
fn only_cubecls_thread_launches_for_another(gpu: &Cuda) -> Outcome {
    let (kernel, profile) = (Spin::loaded(gpu)?, traced()?);
    let block = region!("block");
    for (name, micros) in [("DSD-0-0", 100), ("loader", 300)] {
        let (thread, launch) =
            (std::thread::Builder::new().name(name.into()), || kernel.launch(gpu.stream(), micros * MICROSECOND));
        std::thread::scope(|scope| thread.spawn_scoped(scope, launch)?.join().unwrap())?;
    }
    drop(block);
    let report = profile.finish()?;
    assert_busy(&report, "block", 1, 100);
    assert_busy(&report, RegionRow::OUTSIDE, 1, 300);
    assert!(report.notes[0].contains("cubecl"));
    Ok(())
}

#[gpu_test]
fn a_measurement_shares_the_session(gpu: &Cuda) -> Outcome {
    let (kernel, profile, mut settings, mut calls) = (Spin::loaded(gpu)?, traced()?, Settings::default(), 0);
    settings.timer = Timing::Cupti;
    let times = gpu_timing::measure_with(gpu, &settings, || {
        let _work = region!("work");
        calls += 1;
        kernel.launch(gpu.stream(), 100 * MICROSECOND)
    })?;
    assert!((100e-6..103e-6).contains(&times.cold.median_s), "{}", times.cold.median_s);
    let after = region!("after");
    kernel.launch(gpu.stream(), MICROSECOND)?;
    drop(after);
    let report = profile.finish()?;
    assert_eq!([row(&report, "work"), row(&report, "after")].map(launches), [[("spin", calls)], [("spin", 1)]]);
    Ok(())
}

#[gpu_test]
fn another_tool_is_named_at_the_start_and_no_file_is_harmed(_: &Cuda) -> Outcome {
    extern "C" fn ignore() {}
    traced()?.finish()?;
    let (file, mut subscriber) = (tempfile::NamedTempFile::new()?, 0);
    std::fs::write(&file, "kept")?;
    // SAFETY: it is CUPTI, which is loaded by now, and those are its signatures.
    let refused = unsafe {
        let cupti =
            libloading::Library::new("libcupti.so.13").or_else(|_| libloading::Library::new("libcupti.so.12"))?;
        let subscribe =
            cupti.get::<unsafe extern "C" fn(*mut usize, extern "C" fn(), *mut c_void) -> c_int>("cuptiSubscribe")?;
        assert_eq!(subscribe(&mut subscriber, ignore, std::ptr::null_mut()), 0);
        let refused = Profile::builder().timer(Timing::Cupti).trace(file.path()).start();
        assert_eq!(cupti.get::<unsafe extern "C" fn(usize) -> c_int>("cuptiUnsubscribe")?(subscriber), 0);
        refused.unwrap_err().to_string()
    };
    assert!(refused.contains("already has a subscriber") && refused.contains("GPU_TIMING_TIMER=events"), "{refused}");
    assert_eq!(std::fs::read_to_string(file)?, "kept");
    traced()?.finish().map(drop)
}

#[gpu_test]
fn an_exit_waits_for_work_in_flight(_: &Cuda) -> Outcome {
    for timer in ["events", "cupti"] {
        let file = tempfile::NamedTempFile::new()?;
        run(
            program!("ending-program")
                .arg("exit-on-cuda")
                .env("GPU_TIMING_TIMER", timer)
                .env("GPU_TIMING_JSON", file.path()),
            3,
        );
        let report: ProfileReport = serde_json::from_slice(&std::fs::read(file)?)?;
        assert_eq!((report.unfinished, row(&report, "step").timed_calls), (false, 100), "{report}");
        assert!((1_990_000..2_020_000).contains(&row(&report, "step").span_median_ns.unwrap()), "{report}");
    }
    Ok(())
}
