//! Regions on OpenCL.

use end_to_end::regions::{Session, Trace, row};
use gpu_timing::opencl3::command_queue::{
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE, CommandQueue,
};
use gpu_timing::opencl3::event::{CL_COMPLETE, Event, create_user_event, set_user_event_status};
use gpu_timing::opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use gpu_timing::{Command, OpenCl, Outcome, Target, gpu_region, gpu_test, queue_properties, region, track};

const WORDS: usize = 1 << 16;

fn buffer(gpu: &OpenCl) -> Outcome<Buffer<u32>> {
    // SAFETY: there is no host pointer.
    Ok(unsafe { Buffer::create(gpu.context(), CL_MEM_READ_WRITE, WORDS, std::ptr::null_mut()) }?)
}

fn enqueue_fill(queue: &CommandQueue, buffer: &mut Buffer<u32>) -> Outcome<Event> {
    // SAFETY: the fill covers the buffer exactly.
    Ok(unsafe { queue.enqueue_fill_buffer(buffer, &[7], 0, 4 * WORDS, &[]) }?)
}

#[gpu_region]
fn fill(queue: &CommandQueue, buffer: &mut Buffer<u32>) -> Outcome {
    track(&enqueue_fill(queue, buffer)?);
    Ok(())
}

fn user_event(gpu: &OpenCl) -> Outcome<Event> {
    Ok(Event::new(create_user_event(gpu.context().get()).map_err(|status| format!("status {status}"))?))
}

#[gpu_test(hang_timeout = 30)]
fn only_finishing_waits(gpu: &OpenCl) -> Outcome {
    let (mut buffer, hold, folder) = (buffer(gpu)?, user_event(gpu)?, tempfile::tempdir()?);
    enqueue_fill(gpu.queue(), &mut buffer)?.wait()?;
    let profile = Session::with(|builder| builder.trace(folder.path().join("trace.json")))?;
    // SAFETY: the event is valid.
    unsafe { gpu.queue().enqueue_barrier_with_wait_list(&[hold.get()]) }?;
    let filled = (0..100).try_for_each(|_| fill(gpu.queue(), &mut buffer));
    let (early, last) = (profile.snapshot(), profile.last("fill"));
    set_user_event_status(hold.get(), CL_COMPLETE).unwrap();
    filled?;
    assert_eq!((early.regions[0].calls, early.regions[0].timed_calls, last), (100, 0, None));
    let report = profile.finish()?;
    assert_eq!(row(&report, "fill").timed_calls, 100, "{report}");
    assert_eq!((&report.notes[..], &row(&report, "fill").device_name), (&[][..], &gpu.info().name));
    Ok(())
}

#[gpu_test]
fn busy_time_is_the_sum_of_the_commands_own(gpu: &OpenCl) -> Outcome {
    let (mut buffer, profile) = (buffer(gpu)?, Session::start()?);
    // SAFETY: the queue is valid.
    let region = region!("many", unsafe { Target::from_raw_opencl_queue(gpu.queue().get()) }?);
    let events = (0..50).map(|_| enqueue_fill(gpu.queue(), &mut buffer)).collect::<Outcome<Vec<_>>>()?;
    events[1..].iter().for_each(track);
    // SAFETY: the event is valid.
    track(&unsafe { Command::from_raw_opencl_event(events[0].get()) }?);
    drop(region);
    let report = profile.finish()?;
    let own = |event: &Event| {
        let end = event.profiling_command_end()?.max(event.profiling_command_complete().unwrap_or(0));
        Outcome::Ok(end - event.profiling_command_start()?)
    };
    let many = row(&report, "many");
    assert_eq!(many.busy_total_ns, Some(events.iter().map(own).sum::<Outcome<u64>>()?));
    assert!(many.busy_total_ns <= many.span_total_ns, "{report}");
    Ok(())
}

#[gpu_test]
fn a_queue_that_would_give_a_wrong_time_gives_a_reason(gpu: &OpenCl) -> Outcome {
    let out_of_order = CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    for (properties, cause, has_busy_time) in [(0, "queue_properties()", false), (out_of_order, "out of order", true)] {
        let (queue, mut buffer) = (CommandQueue::create_default(gpu.context(), properties)?, buffer(gpu)?);
        let profile = Session::start()?;
        fill(&queue, &mut buffer)?;
        let report = profile.finish()?;
        let fill = row(&report, "fill");
        assert_eq!((fill.calls, fill.timed_calls, fill.span_total_ns), (1, 0, None));
        assert_eq!(fill.busy_total_ns.is_some(), has_busy_time);
        assert!(
            fill.untimed.keys().any(|reason| reason.contains(cause)) && report.to_string().contains(cause),
            "{report}"
        );
    }
    Ok(())
}

#[gpu_test(hang_timeout = 30)]
fn a_tracked_user_event_is_not_waited_for(gpu: &OpenCl) -> Outcome {
    let (event, profile) = (user_event(gpu)?, Session::start()?);
    let region = region!("user", gpu);
    track(&event);
    drop(region);
    let report = profile.finish()?;
    set_user_event_status(event.get(), CL_COMPLETE).unwrap();
    assert!(row(&report, "user").busy_total_ns.is_none() && report.notes[0].contains("user event"), "{report}");
    Ok(())
}

#[gpu_test]
fn queues_and_threads_that_end_first_lose_nothing(gpu: &OpenCl) -> Outcome {
    let profile = Session::start()?;
    assert_eq!(queue_properties(), CL_QUEUE_PROFILING_ENABLE);
    let on_thread = || {
        let (queue, mut buffer) = (CommandQueue::create_default(gpu.context(), queue_properties())?, buffer(gpu)?);
        (0..25).try_for_each(|_| fill(&queue, &mut buffer))
    };
    std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(on_thread)).into_iter().try_for_each(|thread| thread.join().unwrap())
    })?;
    assert_eq!(row(&profile.finish()?, "fill").timed_calls, 100);
    Ok(())
}

#[gpu_test]
fn the_trace_puts_device_work_where_the_host_waited_for_it(gpu: &OpenCl) -> Outcome {
    let (mut buffer, folder) = (buffer(gpu)?, tempfile::tempdir()?);
    let path = folder.path().join("trace.json");
    let profile = Session::with(|builder| builder.trace(&path))?;
    for _ in 0..30 {
        let _wait = region!("wait");
        let step = region!("step", gpu.queue());
        (0..10).try_for_each(|_| fill(gpu.queue(), &mut buffer))?;
        drop(step);
        gpu.queue().finish()?;
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    profile.finish()?;
    let trace = Trace::read(&path)?;
    assert_eq!(trace.named("device", "fill").len(), 300);
    trace.assert_inside(("device", "step"), ("host", "wait"), 50.0);
    Ok(())
}
