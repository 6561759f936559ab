//! `Timer` and `TimerGroup` on each backend.

use std::time::Duration;

use gpu_timing::cudarc::driver::LaunchConfig;
use gpu_timing::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use gpu_timing::opencl3::command_queue::{
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE, CommandQueue,
};
use gpu_timing::opencl3::event::{CL_COMPLETE, Event, create_user_event, set_user_event_status};
use gpu_timing::{Cuda, Host, OpenCl, Outcome, Target, Timer, TimerGroup, gpu_test};

const PAUSE: Duration = Duration::from_millis(20);

/// What holds on every target.
fn check_vocabulary(target: Target) -> Outcome {
    let mut timer = Timer::new(target)?;
    assert_eq!((timer.started(), timer.stopped(), timer.ready()?), (false, false, false));
    assert!(timer.elapsed().unwrap_err().to_string().contains("not been started"));
    assert!(timer.stop().is_err());

    timer.start()?;
    let at_first = timer.elapsed()?;
    std::thread::sleep(PAUSE);
    assert!(timer.elapsed()? >= at_first + PAUSE / 2, "a running timer gives the time so far");
    assert_eq!((timer.started(), timer.stopped(), timer.ready()?), (true, false, false));

    timer.stop()?;
    let total = timer.elapsed()?;
    assert_eq!((timer.started(), timer.stopped(), timer.ready()?), (true, true, true));
    assert_eq!(timer.elapsed()?, total);

    timer.start()?;
    assert_eq!((timer.stopped(), timer.ready()?), (false, false), "a start clears the stop");
    timer.reset();
    assert!(!timer.started() && timer.elapsed().is_err());
    Ok(())
}

#[gpu_test]
fn vocabulary_on_the_host(host: &Host) -> Outcome {
    check_vocabulary(host.into())
}

#[gpu_test]
fn vocabulary_on_opencl(gpu: &OpenCl) -> Outcome {
    check_vocabulary(gpu.queue().into())
}

#[gpu_test]
fn vocabulary_on_cuda(gpu: &Cuda) -> Outcome {
    check_vocabulary(gpu.stream().into())
}

/// Holds a queue until it is dropped.
struct Hold(Event);

impl Hold {
    fn new(gpu: &OpenCl, queue: &CommandQueue) -> Outcome<Self> {
        let event = Event::new(create_user_event(gpu.context().get()).map_err(|status| format!("status {status}"))?);
        // SAFETY: the event is valid.
        unsafe { queue.enqueue_barrier_with_wait_list(&[event.get()]) }?;
        Ok(Self(event))
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        set_user_event_status(self.0.get(), CL_COMPLETE).unwrap();
    }
}

#[gpu_test(hang_timeout = 30)]
fn only_elapsed_waits_and_only_for_its_own_stop(gpu: &OpenCl) -> Outcome {
    let mut timer = Timer::new(gpu.queue())?;
    let before = Hold::new(gpu, gpu.queue())?;
    timer.start()?;
    timer.stop()?;
    let _after = Hold::new(gpu, gpu.queue())?;
    assert!(timer.stopped() && !timer.ready()?);
    drop(before);
    timer.elapsed()?;
    assert!(timer.ready()?);
    Ok(())
}

#[gpu_test]
fn queues_that_would_give_a_wrong_time_are_refused(gpu: &OpenCl) -> Outcome {
    let out_of_order = CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    for (properties, cause) in [(0, "no profiling"), (out_of_order, "out of order")] {
        let queue = CommandQueue::create_default(gpu.context(), properties)?;
        assert!(Timer::new(&queue).unwrap_err().to_string().contains(cause));
    }
    Ok(())
}

#[gpu_test]
fn a_group_gives_each_time_and_the_longest(gpu: &OpenCl) -> Outcome {
    let held = CommandQueue::create_default(gpu.context(), CL_QUEUE_PROFILING_ENABLE)?;
    let mut timers = TimerGroup::new([Target::from(Host), Target::from(&held), Target::from(gpu.queue())])?;
    timers.start()?;
    held.finish()?;
    let hold = Hold::new(gpu, &held)?;
    timers.stop()?;
    assert!(timers.started() && timers.stopped() && !timers.ready()?);
    std::thread::sleep(PAUSE);
    drop(hold);
    let each = timers.elapsed_each()?;
    assert!(each.len() == 3 && each[1] >= PAUSE / 2);
    assert_eq!(Some(timers.elapsed()?), each.into_iter().max());
    assert!(TimerGroup::new(Vec::<Target>::new()).is_err());
    Ok(())
}

#[gpu_test]
fn a_cuda_timer_spans_its_kernel_without_waiting(gpu: &Cuda) -> Outcome {
    let source = r#"extern "C" __global__ void nap() { for (int i = 0; i < 400; i++) __nanosleep(1000000); }"#;
    let kernel = gpu.compile(source)?.load_function("nap")?;
    let mut timer = Timer::new(gpu.stream())?;
    timer.start()?;
    // SAFETY: the kernel has no arguments.
    unsafe { gpu.stream().launch_builder(&kernel).launch(LaunchConfig::for_num_elems(1)) }?;
    timer.stop()?;
    assert!(!timer.ready()?);
    assert!(timer.elapsed()? >= PAUSE);
    Ok(())
}

#[gpu_test]
fn a_cuda_timer_refuses_a_capture_and_another_threads_stream(gpu: &Cuda) -> Outcome {
    let mut timer = Timer::new(&gpu.context().per_thread_stream())?;
    timer.start()?;
    let stopped = std::thread::scope(|scope| scope.spawn(|| timer.stop()).join().unwrap());
    assert!(stopped.unwrap_err().to_string().contains("per-thread"));

    gpu.stream().begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    let started = Timer::new(gpu.stream())?.start();
    gpu.stream().end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?;
    assert!(started.unwrap_err().to_string().contains("captured"));
    Ok(())
}
