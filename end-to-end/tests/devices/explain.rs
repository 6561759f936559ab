//! Explanations of real launches. The findings are tested from recorded counters, in the library.

use std::cell::Cell;

use end_to_end::regions::{Session, row};
use end_to_end::spin::{SOURCE, Spin};
use end_to_end::{program, run, states};
use gpu_timing::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use gpu_timing::cudarc::driver::{CudaGraph, DevicePtr, DevicePtrMut, LaunchConfig, PushKernelArg};
use gpu_timing::cudarc::nvrtc::Ptx;
use gpu_timing::{
    Bench, Cuda, DoubtKind, ExplainedKernel, Host, KernelFindingKind, Measurement, Measurer, OccupancyLimit, OpenCl,
    Outcome, Settings, Suite, Timing, gpu_test, region,
};

const BLOCKS: &str = "sm__ctas_launched.sum";

pub(crate) fn brief() -> Settings {
    let mut settings = Settings::default();
    settings.explain = true;
    settings.parameters.insert("max-time".into(), 0.02);
    settings
}

#[track_caller]
pub(crate) fn note(times: &Measurement, kind: DoubtKind) -> &str {
    &times.doubts.iter().find(|doubt| doubt.kind == kind).unwrap_or_else(|| panic!("{:?}", times.doubts)).message
}

#[track_caller]
fn assert_noted(times: &Measurement, kind: DoubtKind, words: &str) {
    assert!(note(times, kind).contains(words), "{:?}", times.doubts);
}

#[gpu_test]
fn each_kernel_has_its_own_facts_and_counters_and_the_reset_has_none(gpu: &Cuda) -> Outcome {
    let (mut suite, ordinal) = (Suite::new(), gpu.ordinal());
    let mut benchmark = suite.add("several", move |bench: &mut Bench<Cuda>, _| {
        let gpu = bench.device();
        if gpu.ordinal() != ordinal {
            return bench.skip("it is another case's device");
        }
        let (stream, spin, copy) = (gpu.stream(), Spin::new(&gpu)?, gpu.compile(SOURCE)?.load_function("copy")?);
        let (from, mut to) = (stream.alloc_zeros::<u8>(16 << 20)?, stream.alloc_zeros::<u8>(16 << 20)?);
        let shape = LaunchConfig { grid_dim: (4096, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 512 };
        bench.run_with_reset(
            &mut to,
            |_| spin.launch(stream, 300_000),
            |to| {
                stream.memset_zeros(to)?;
                spin.launch(stream, 40_000)?;
                // SAFETY: the arguments are the kernel's, and both buffers hold that many elements.
                unsafe { stream.launch_builder(&copy).arg(&from).arg(to).arg(&(1u64 << 20)).launch(shape) }?;
                spin.launch(stream, 60_000)
            },
        )?;
        let local_bytes = bench.measurement().ok_or("there are no times")?.kernels[1].local_bytes;
        assert_eq!(local_bytes, Some(copy.local_size_bytes()? as u64));
        Ok(())
    });
    benchmark.settings(brief());
    let run = suite.run()?;
    let times = run.states().find_map(|state| state.measurement()).ok_or_else(|| format!("{run:?}"))?;
    let [spin, copy]: &[ExplainedKernel; 2] = times.kernels[..].try_into().map_err(|_| format!("{run:?}"))?;

    assert_eq!((&*spin.name, spin.launches, spin.grid), ("spin", Some(2), Some([1; 3])));
    assert!((100e-6..106e-6).contains(&spin.time_s.unwrap()), "{spin:?}");
    assert_eq!(spin.findings[0].kind, KernelFindingKind::SmallGrid);
    assert_eq!((&*copy.name, copy.block, copy.shared_bytes), ("copy", Some([256, 1, 1]), Some(512)));
    assert_eq!((copy.occupancy, copy.occupancy_limit), (Some(1.0), None));
    assert!((0.7..1.0).contains(&(spin.share.unwrap() + copy.share.unwrap())), "the memset has a share too");
    assert_eq!([spin, copy].map(|it| it.counters.get(BLOCKS).copied()), [Some(1.0), Some(4096.0)], "{run:?}");
    Ok(())
}

#[gpu_test]
fn occupancy_is_the_drivers_where_barriers_limit_it(gpu: &Cuda) -> Outcome {
    const THREADS: u32 = 160;
    let source = r#"extern "C" __global__ void ten_barriers() { asm volatile("bar.sync 9;"); }"#;
    let (stream, kernel) = (gpu.stream(), gpu.compile(source)?.load_function("ten_barriers")?);
    let shape = LaunchConfig { grid_dim: (4096, 1, 1), block_dim: (THREADS, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: it has no arguments.
    let times =
        gpu_timing::measure_with(stream, &brief(), || Ok(unsafe { stream.launch_builder(&kernel).launch(shape) }?))?;

    let (blocks, details) =
        (kernel.occupancy_max_active_blocks_per_multiprocessor(THREADS, 0, None)?, &gpu.info().details);
    assert_eq!(times.kernels[0].occupancy, Some(f64::from(blocks * THREADS) / details["max_threads_per_sm"] as f64));
    assert_eq!(times.kernels[0].occupancy_limit == Some(OccupancyLimit::Barriers), details["sm_version"] >= 900);
    Ok(())
}

#[gpu_test]
fn a_filter_chooses_kernels_and_one_that_matches_none_gets_the_nearest(gpu: &Cuda) -> Outcome {
    let (stream, spin, copy) = (gpu.stream(), Spin::new(gpu)?, gpu.compile(SOURCE)?.load_function("copy")?);
    let (from, mut to) = (stream.alloc_zeros::<u8>(1 << 20)?, stream.alloc_zeros::<u8>(1 << 20)?);
    let mut with = |filter: &str| {
        let mut settings = brief();
        (settings.explain, settings.kernel) = (false, filter.into());
        gpu_timing::measure_with(stream, &settings, || {
            let shape = LaunchConfig::for_num_elems(1 << 16);
            // SAFETY: the arguments are the kernel's, and both buffers hold that many elements.
            unsafe { stream.launch_builder(&copy).arg(&from).arg(&mut to).arg(&(1u64 << 16)).launch(shape) }?;
            spin.launch(stream, 40_000)
        })
    };
    let chosen = with("cop")?.kernels;
    assert!(chosen.len() == 1 && chosen[0].name == "copy" && chosen[0].share < Some(0.5), "{chosen:?}");
    assert_noted(&with("spim")?, DoubtKind::Unexplained, "none has `spim` in its name: did you mean `spin`.");
    Ok(())
}

#[gpu_test]
fn a_counter_is_read_by_name_and_a_wrong_name_gets_the_nearest(gpu: &Cuda) -> Outcome {
    let (spin, calls) = (Spin::new(gpu)?, Cell::new(0));
    let with = |names: &str| {
        let mut settings = brief();
        (settings.explain, settings.counters) = (false, names.into());
        gpu_timing::measure_with(gpu.stream(), &settings, || {
            calls.set(calls.get() + 1);
            spin.launch(gpu.stream(), 5_000)
        })
    };
    for (wrong, remedy) in [
        ("dram__bytes_raed.sum", "did you mean `dram__bytes_read.sum`"),
        ("dram__bytes_read", "such as `dram__bytes_read.sum`"),
        ("dram__bytes_read.summ", "did you mean `.sum`"),
    ] {
        let error = with(&format!("{BLOCKS},{wrong}")).unwrap_err().to_string();
        assert!(error.contains(&format!("no counter `{wrong}`")) && error.contains(remedy), "{error}");
    }
    assert_eq!(calls.get(), 0, "it is refused before any time is spent");
    let name = "dram__bytes_read.avg.pct_of_peak_sustained_elapsed";
    assert!(with(&format!(" {name} ,"))?.kernels[0].counters.contains_key(name));
    Ok(())
}

#[gpu_test]
fn each_kernel_of_a_long_call_has_its_own_counters(gpu: &Cuda) -> Outcome {
    let (stream, spin) = (gpu.stream(), Spin::new(gpu)?);
    let launch = |blocks, ns| spin.launch_blocks(stream, blocks, ns);
    let times = gpu_timing::measure_with(stream, &brief(), || {
        launch(4, 5_000)?;
        (0..150).try_for_each(|_| launch(1, 4_000).and(launch(2, 2_000)))?;
        launch(3, 100_000)
    })?;
    let rows =
        Vec::from_iter(times.kernels.iter().map(|it| (it.launches, it.counters.get(BLOCKS).map(|it| it.round()))));
    let expected =
        [(150, 1.0), (150, 2.0), (1, 3.0), (1, 4.0)].map(|(launches, blocks)| (Some(launches), Some(blocks)));
    assert_eq!(rows, expected, "{:?}", times.doubts);
    Ok(())
}

#[gpu_test]
fn work_that_cannot_be_counted_keeps_its_times_and_facts(gpu: &Cuda) -> Outcome {
    let (stream, spin, calls) = (gpu.stream(), Spin::loaded(gpu)?, Cell::new(0));
    let mut measurer = Measurer::with_settings(stream, brief())?;
    let spins = |count: u32| (0..count).try_for_each(|_| spin.launch(stream, 2_000));

    let varied = measurer.explain(|| spins(20 + calls.replace(calls.get() + 1) % 2))?;
    assert_noted(&varied, DoubtKind::NoCounters, "different kernels");
    assert!(varied.kernels[0].launches == Some(21) && varied.kernels[0].counters.is_empty());

    let mut buffer = stream.alloc_zeros::<u8>(16 << 20)?;
    let filled = measurer.explain(|| Ok(stream.memset_zeros(&mut buffer)?))?;
    assert!(filled.kernels.is_empty(), "{filled:?}");
    assert_noted(&filled, DoubtKind::Unexplained, "launches none");
    Ok(())
}

fn captured(gpu: &Cuda, launch: Launch) -> Outcome<CudaGraph> {
    gpu.stream().begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    launch()?;
    let graph = gpu.stream().end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?;
    Ok(graph.ok_or("there is no graph")?)
}

#[gpu_test(axes = (has_memset = [false, true]))]
fn each_of_a_graphs_kernels_has_its_own_counters(gpu: &Cuda, has_memset: bool) -> Outcome {
    let (stream, spin) = (gpu.stream(), Spin::new(gpu)?);
    let graph = captured(gpu, &mut || {
        let spins = [(1, 40_000), (3, 10_000), (1, 40_000), (2, 5_000)];
        spins.into_iter().try_for_each(|(blocks, ns)| spin.launch_blocks(stream, blocks, ns))
    })?;
    let mut buffer = stream.alloc_zeros::<u8>(16 << 20)?;
    let times = gpu_timing::measure_with(stream, &brief(), || {
        if has_memset {
            stream.memset_zeros(&mut buffer)?;
        }
        Ok(graph.launch()?)
    })?;
    let rows = Vec::from_iter(times.kernels.iter().map(|it| (it.launches, it.counters.get(BLOCKS).copied())));
    assert_eq!(rows, [(2, 1.0), (1, 3.0), (1, 2.0)].map(|it| (Some(it.0), Some(it.1))), "{:?}", times.doubts);
    for (kernel, spun_ns) in times.kernels.iter().zip([40e3, 10e3, 5e3]) {
        assert!((spun_ns..spun_ns + 3e3).contains(&kernel.counters["gpu__time_duration.sum"]), "{kernel:?}");
        // These are read in different passes.
        let read = ["dram__bytes_read.sum", "sm__issue_active.avg.pct_of_peak_sustained_elapsed"];
        assert!(read.iter().all(|metric| kernel.counters.contains_key(*metric)), "{kernel:?}");
    }
    assert_noted(&times, DoubtKind::NoCounters, "a graph's kernels have no L1, L2, SM, stalls or operations:");
    assert_eq!(times.peak_bytes, None);
    Ok(())
}

/// Explains a kernel whose third line reads from all over 256 MiB.
pub(crate) fn gathered(gpu: &Cuda) -> Outcome<Measurement> {
    with_gather(gpu, &|launch| Ok(gpu_timing::measure_with(gpu.stream(), &brief(), launch)?))
}

type Launch<'a> = &'a mut dyn FnMut() -> Outcome;

fn with_gather<T>(gpu: &Cuda, using: &dyn Fn(Launch) -> Outcome<T>) -> Outcome<T> {
    const WORDS: usize = 64 << 20;
    let (stream, source) = (gpu.stream(), include_str!("../../stand-in-cuda/src/gather.cu"));
    let (gather, shape) = (gpu.compile_kernel(source, "gather")?, LaunchConfig::for_num_elems(1 << 20));
    // SAFETY: the values do not matter.
    let (x, mut y) = unsafe { (stream.alloc::<f32>(WORDS)?, stream.alloc::<f32>(1 << 20)?) };
    // A capture cannot wait for the events that track the buffers.
    let ((x, _read), (y, _written)) = (x.device_ptr(stream), y.device_ptr_mut(stream));
    using(&mut || {
        // SAFETY: the arguments are the kernel's, and its reads stay within the mask.
        unsafe { stream.launch_builder(&gather).arg(&x).arg(&y).arg(&(WORDS - 1)).launch(shape) }?;
        Ok(())
    })
}

#[gpu_test(axes = (launches_before = [0, 30, 100]))]
fn a_kernel_is_not_charged_for_what_the_profiler_wrote(gpu: &Cuda, launches_before: usize) -> Outcome {
    let (stream, spin) = (gpu.stream(), Spin::new(gpu)?);
    let times = with_gather(gpu, &|launch| {
        let work = || (0..launches_before).try_for_each(|_| spin.launch(stream, 1_000)).and_then(|()| launch());
        Ok(gpu_timing::measure_with(stream, &brief(), work)?)
    })?;
    let gather = times.kernels.iter().find(|kernel| kernel.name == "gather").ok_or("it is missing")?;
    assert!(gather.counters["dram__bytes_write.sum"] < 4.5e6, "its output has 4 MiB: {gather:?}");
    Ok(())
}

#[gpu_test]
fn a_graphs_kernel_has_its_lines_and_is_still_traced_afterwards(gpu: &Cuda) -> Outcome {
    with_gather(gpu, &|launch| {
        let stream = gpu.stream();
        let graph = captured(gpu, launch)?;
        for _ in 0..2 {
            let times = gpu_timing::measure_with(stream, &brief(), || Ok(graph.launch()?))?;
            assert_eq!(times.kernels[0].lines.first().map(|it| it.line), Some(3), "{times:?}");
        }
        let profile = Session::with(|builder| builder.timer(Timing::Cupti))?;
        for _ in 0..3 {
            let direct = region!("direct", stream);
            launch()?;
            drop(direct);
            let _replayed = region!("replayed", stream);
            graph.launch()?;
        }
        let report = profile.finish()?;
        assert_eq!(["direct", "replayed"].map(|name| row(&report, name).kernels[0].launches), [3, 3]);
        Ok(())
    })
}

#[gpu_test]
fn a_wait_for_memory_is_charged_to_the_line_of_the_load(gpu: &Cuda) -> Outcome {
    // The second time shows that the first has left the hardware free.
    for _ in 0..2 {
        let times = gathered(gpu)?;
        let (kernel, all) = (&times.kernels[0], times.kernels[0].lines.iter().map(|line| line.share).sum::<f64>());
        let first = kernel.lines.first().ok_or_else(|| format!("{:?}", times.doubts))?;
        assert_eq!((&*first.file, first.line), ("kernel.cu", 3), "{kernel:?}");
        assert_eq!(first.text.as_deref(), Some("float far = x[i * 2654435761u & mask];"));
        assert!(first.share > 0.6 && (0.97..1.001).contains(&all) && first.stall.is_some(), "{kernel:?}");
        assert!(kernel.findings[0].message.ends_with(" kernel.cu:3."), "{kernel:?}");
    }
    Ok(())
}

#[gpu_test]
fn a_kernel_with_no_line_table_gets_the_remedy(gpu: &Cuda) -> Outcome {
    let ptx = ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry chase() { ret; }";
    let (stream, kernel) = (gpu.stream(), gpu.context().load_module(Ptx::from_src(ptx))?.load_function("chase")?);
    // SAFETY: it has no arguments.
    let launch = || Ok(unsafe { stream.launch_builder(&kernel).launch(LaunchConfig::for_num_elems(1 << 20)) }?);
    let times = gpu_timing::measure_with(stream, &brief(), launch)?;
    assert_noted(&times, DoubtKind::NoLines, "build it with `-lineinfo`");
    assert!(times.kernels[0].lines.is_empty() && !times.kernels[0].counters.is_empty());
    Ok(())
}

#[gpu_test]
fn the_peak_is_the_most_that_a_call_holds_at_once(gpu: &Cuda) -> Outcome {
    let (stream, spin) = (gpu.stream(), Spin::loaded(gpu)?);
    // SAFETY: nothing reads it.
    let allocate = |mebibytes: usize| unsafe { stream.alloc::<u8>(mebibytes << 20) };
    let (mut measurer, _before) = (Measurer::with_settings(stream, brief())?, allocate(64)?);
    let times = measurer.explain(|| {
        let output = allocate(1)?;
        drop(allocate(4)?);
        drop(allocate(2)?);
        spin.launch(stream, 20_000).map(|_| output)
    })?;
    assert_eq!(times.peak_bytes, Some(5 << 20));
    assert_eq!(measurer.explain(|| spin.launch(stream, 20_000))?.peak_bytes, Some(0));
    Ok(())
}

#[gpu_test]
fn a_traced_profile_is_left_undisturbed(gpu: &Cuda) -> Outcome {
    let (spin, profile) = (Spin::loaded(gpu)?, Session::with(|builder| builder.timer(Timing::Cupti))?);
    let mut measurer = Measurer::with_settings(gpu.stream(), brief())?;
    let launch = || spin.launch(gpu.stream(), 20_000);
    let times = measurer.explain(launch)?;
    assert!(times.kernels[0].name == "spin" && note(&times, DoubtKind::NoCounters).contains("a profile is tracing"));
    let after = region!("after", gpu.stream());
    launch()?;
    drop(after);
    assert_eq!(row(&profile.finish()?, "after").kernels[0].launches, 1);
    assert_eq!(measurer.explain(launch)?.kernels[0].counters.get(BLOCKS), Some(&1.0));
    Ok(())
}

#[gpu_test]
fn a_repeated_run_has_one_explanation_in_the_file_and_under_nvbenchs_tags(_: &Cuda) {
    let flags = ["--explain", "--repeats", "2", "--json", "stdout", "-b", "awkward", "-a", "how=plain"];
    let state = &states(&run(program!("cuda-scenarios").args(flags), 0).stdout)[0];
    let [kernel] = &state.json["gpu_timing"]["kernels"].as_array().unwrap()[..] else { panic!("{}", state.json) };
    assert!(
        kernel["name"] == "spin"
            && kernel["registers"].as_u64() >= Some(16)
            && kernel["occupancy"].as_f64() > Some(0.0)
    );
    assert_eq!(kernel["findings"][0]["kind"], "small-grid");
    let metric = "dram__throughput.avg.pct_of_peak_sustained_elapsed";
    let (share, percent) = (state.number(&format!("nv/cupti/{metric}")).unwrap(), &kernel["counters"][metric]);
    assert!((100.0 * share - percent.as_f64().unwrap()).abs() < 1e-9);
}

#[gpu_test]
fn opencl_tells_of_the_kernels_that_the_state_compiled(gpu: &OpenCl) -> Outcome {
    use gpu_timing::opencl3::kernel::{ExecuteKernel, Kernel};
    use gpu_timing::opencl3::memory::{Buffer, CL_MEM_READ_WRITE};

    let (mut suite, index) = (Suite::new(), gpu.info().index);
    let mut benchmark = suite.add("turn", |bench: &mut Bench<OpenCl>, state| {
        let (gpu, words) = (bench.device(), state.get::<u32>("words")?);
        let source = "kernel void turn(global uint *all) {
            local uint tile[WORDS];
            for (int i = get_local_id(0); i < WORDS; i += get_local_size(0)) tile[i] = all[i];
            barrier(CLK_LOCAL_MEM_FENCE);
            all[get_global_id(0)] = tile[all[get_global_id(0)] % WORDS];
        }";
        let kernel = Kernel::create(&*gpu.compile_with(source, format!("-DWORDS={words}"))?, "turn")?;
        // SAFETY: there is no host pointer.
        let all = unsafe { Buffer::<u32>::create(gpu.context(), CL_MEM_READ_WRITE, 2048, std::ptr::null_mut()) }?;
        bench.run(|| {
            // SAFETY: the buffer has a word for each work-item, and for all of the tile.
            Ok(unsafe {
                ExecuteKernel::new(&kernel).set_arg(&all).set_global_work_size(64).enqueue_nd_range(gpu.queue())
            }?)
        })
    });
    benchmark.axis("words", [256, 2048]).settings(brief());
    let run = suite.run()?;
    let own = run.states().filter(|state| state.device().index == index || run.states().count() == 2);
    let kernels: Vec<_> = own.flat_map(|state| &state.measurement().expect("it was measured").kernels).collect();
    assert_eq!(kernels.len(), 2, "each state has only its own program: {run:?}");
    for (kernel, bytes) in kernels.into_iter().zip([1024, 8192]) {
        assert!(
            (bytes..bytes + 256).contains(&kernel.shared_bytes.unwrap()) && kernel.most_threads >= Some(64),
            "{run:?}"
        );
    }
    Ok(())
}

#[gpu_test]
fn the_host_says_that_it_has_no_kernels(_: &Host) -> Outcome {
    let times = Measurer::with_settings(Host, brief())?.explain(|| Ok("text".repeat(100)))?;
    assert_eq!(note(&times, DoubtKind::Unexplained), "No kernel is explained: the host runs no kernels.");
    Ok(())
}
