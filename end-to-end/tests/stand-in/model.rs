//! The stand-in has the quirks that the method must deal with. Without them, other tests would pass for no reason.

use std::sync::atomic::{AtomicU32, Ordering};

use end_to_end::spin::{Spin, second_context};
use gpu_timing::cudarc::driver::sys::{self, CUevent_flags, CUgraphInstantiate_flags, CUstreamCaptureMode};
use gpu_timing::cudarc::driver::{CudaEvent, CudaStream, result};
use gpu_timing::cudarc::nvrtc::compile_ptx;
use gpu_timing::{Cuda, Outcome, gpu_test};

pub fn stamp(stream: &CudaStream) -> Outcome<CudaEvent> {
    Ok(stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT))?)
}

/// Holds `stream` while `queue` runs.
fn gated<T>(stream: &CudaStream, queue: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    // SAFETY: the word is pinned, and freeing it waits for the stream.
    unsafe {
        let word = result::malloc_host(4, 0)?;
        word.cast::<u32>().write(0);
        sys::cuStreamWaitValue32_v2(stream.cu_stream(), word as u64, 1, 0).result()?;
        let queued = queue();
        AtomicU32::from_ptr(word.cast()).store(1, Ordering::SeqCst);
        stream.context().bind_to_thread()?;
        result::free_host(word)?;
        queued
    }
}

#[track_caller]
fn assert_apart((start, end): &(CudaEvent, CudaEvent), micros: f32) {
    let read = start.elapsed_ms(end).unwrap() * 1000.0;
    assert!((read - micros).abs() < 0.033, "{read} µs is not within a tick of {micros}");
}

#[gpu_test]
fn events_read_what_an_h100s_do(gpu: &Cuda) -> Outcome {
    let (spin, stream) = (Spin::new(gpu)?, gpu.stream());
    let sample = |(launches, micros)| {
        let start = stamp(stream)?;
        (0..launches).try_for_each(|_| spin.launch(stream, 0))?;
        Ok(((start, stamp(stream)?), micros))
    };
    // The launches that have many commands queued behind them are late.
    let round = [(0, 1.2), (1, 3.7), (14, 27.1), (2, 4.8), (1, 3.0)];
    let samples = gated(stream, || round.into_iter().map(sample).collect::<Outcome<Vec<_>>>())?;
    samples.iter().for_each(|(events, micros)| assert_apart(events, *micros));
    Ok(())
}

#[gpu_test]
fn streams_overlap_and_contexts_take_turns(gpu: &Cuda) -> Outcome {
    let (spin, stream) = (Spin::new(gpu)?, gpu.stream());
    let second = second_context(gpu)?;
    for (context, micros) in [(gpu.context(), 54.2), (&second, 103.8)] {
        let other = context.new_stream()?;
        let theirs = Spin::load(&context.load_module(compile_ptx(end_to_end::spin::SOURCE)?)?)?;
        gpu.context().bind_to_thread()?;
        let events = gated(stream, || {
            let start = stamp(stream)?;
            other.context().bind_to_thread()?;
            // SAFETY: both handles are valid. cudarc's own call refuses another context's event.
            unsafe { sys::cuStreamWaitEvent(other.cu_stream(), start.cu_event(), 0) }.result()?;
            theirs.launch(&other, 50_000)?;
            // This starts the other stream's kernel first.
            stamp(stream)?;
            spin.launch(stream, 50_000)?;
            Ok((start, stamp(stream)?))
        })?;
        assert_apart(&events, micros);
    }
    Ok(())
}

#[gpu_test]
fn a_query_spoils_another_threads_capture(gpu: &Cuda) -> Outcome {
    let (stream, event) = (gpu.stream(), stamp(gpu.stream())?);
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    assert!(std::thread::scope(|scope| scope.spawn(|| event.try_is_complete()).join().unwrap()).is_err());
    assert!(stream.end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH).is_err());
    Ok(())
}

#[gpu_test]
fn a_wait_lasts_as_long_as_the_work(gpu: &Cuda) -> Outcome {
    let (spin, began) = (Spin::new(gpu)?, std::time::Instant::now());
    spin.launch(gpu.stream(), 20_000_000)?;
    gpu.stream().synchronize()?;
    assert!(began.elapsed().as_millis() >= 20);
    Ok(())
}

#[gpu_test]
fn plain_measurements_in_a_primary_context_share_their_tools(gpu: &Cuda) -> gpu_timing::Outcome {
    let spin = end_to_end::spin::Spin::new(gpu)?;
    let measure = || {
        let stream = gpu.context().new_stream()?;
        gpu_timing::measure_with(&stream, &crate::leaks::brief(), || spin.launch(&stream, 20_000))?;
        end_to_end::stand_in::holdings().map(|held| held["modules"])
    };
    let before = end_to_end::stand_in::holdings()?["modules"];
    assert_eq!([measure()?, measure()?], [before + 1; 2]);
    Ok(())
}
