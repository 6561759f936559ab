//! wgpu runs the application's callbacks inside any poll or submission.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use gpu_timing::{Outcome, Profile, gpu_test, region};

use super::api::Wgpu;
use super::api::wgpu::Features;
use super::regions::profiled;
use super::rig::{Churn, own_device};

const FRAMES: u64 = 12;
/// Longer than a frame's work, and than regions wait between batches.
const PAUSE: Duration = Duration::from_millis(30);

/// An application may hold a lock that its callbacks need, anywhere but where it submits or polls.
#[gpu_test(requires = [TimestampQuery])]
fn callbacks_run_only_where_the_application_submits_or_polls(gpu: &Wgpu) -> Outcome {
    thread_local!(static MAY_RUN: Cell<bool> = const { Cell::new(false) });
    let (churn, folder) = (Churn::new(&own_device(gpu, Features::empty())?)?, tempfile::tempdir()?);
    let builder = Profile::builder().trace(folder.path().join("trace.json")).json(folder.path().join("profile.json"));
    let (heard, allowed) = std::sync::mpsc::channel();
    let report = profiled(&churn.gpu, builder, |profile| {
        for _ in 0..FRAMES {
            let (recorded, heard) = (churn.recorded_in("frame", 1), heard.clone());
            MAY_RUN.set(true);
            churn.submit(recorded);
            churn.gpu.queue().on_submitted_work_done(move || _ = heard.send(MAY_RUN.get()));
            MAY_RUN.set(false);
            std::thread::sleep(PAUSE);
            let _figures = (profile.last("frame"), profile.snapshot());
        }
        assert!(profile.last("frame").is_some(), "the application's own submissions bring the times in");
        MAY_RUN.set(true);
        Ok(churn.gpu.wait()?)
    })?;
    assert_eq!(Vec::from_iter(allowed.try_iter()), [true; FRAMES as usize]);
    assert_eq!(report.regions[0].timed_calls, FRAMES, "{report}");
    Ok(())
}

#[gpu_test(requires = [TimestampQuery])]
fn a_region_in_which_nothing_is_submitted_has_no_time(gpu: &Wgpu) -> Outcome {
    let churn = Churn::new(gpu)?;
    let report = profiled(gpu, Profile::builder(), |_| {
        for _ in 0..FRAMES {
            let unflushed = region!("unflushed", gpu);
            let kept = churn.recorded(1);
            std::thread::sleep(PAUSE);
            drop(unflushed);
            let _flushed = region!("flushed", gpu);
            churn.submit(kept);
        }
        Ok(())
    })?;
    assert_eq!(Vec::from_iter(report.regions.iter().map(|row| row.timed_calls)), [0, FRAMES], "{report}");
    assert!(report.to_string().contains("flush it before"), "{report}");
    Ok(())
}

/// Each case makes another submission the first to find the frame complete.
#[gpu_test(requires = [TimestampQuery], axes = (next = ["encoder", "queue"]))]
fn regions_in_a_callback_are_counted(gpu: &Wgpu, next: &str) -> Outcome {
    let (churn, folder) = (Arc::new(Churn::new(gpu)?), tempfile::tempdir()?);
    let report = profiled(gpu, Profile::builder().trace(folder.path().join("trace.json")), |_| {
        for _ in 0..FRAMES {
            churn.submit(churn.recorded_in("frame", 1));
            let shared = churn.clone();
            gpu.queue().on_submitted_work_done(move || shared.submit(shared.recorded_in("callback", 1)));
            std::thread::sleep(PAUSE);
            match next {
                "encoder" => churn.submit(churn.recorded_in("frame", 1)),
                _ => {
                    let _region = region!("queue", gpu);
                    churn.submit(churn.recorded(1));
                }
            }
        }
        Ok(gpu.wait()?)
    })?;
    let in_callbacks = report.regions.iter().filter(|row| row.path.last().is_some_and(|name| name == "callback"));
    assert_eq!(in_callbacks.map(|row| row.calls).sum::<u64>(), FRAMES, "{report}");
    assert!(report.regions.iter().all(|row| row.timed_calls == row.calls), "{report}");
    Ok(())
}

#[gpu_test(requires = [TimestampQuery])]
fn a_callbacks_panic_is_its_own_and_loses_no_device(gpu: &Wgpu) -> Outcome {
    let churn = Churn::new(&own_device(gpu, Features::empty())?)?;
    churn.submit(churn.recorded(1));
    let waited = catch_unwind(AssertUnwindSafe(|| {
        churn.gpu.queue().on_submitted_work_done(|| std::panic::resume_unwind(Box::new("the user's")));
        churn.gpu.wait()
    }));
    assert_eq!(waited.unwrap_err().downcast_ref(), Some(&"the user's"));
    let report = profiled(&churn.gpu, Profile::builder(), |_| {
        churn.submit(churn.recorded_in("later", 1));
        Ok(())
    })?;
    assert_eq!(report.regions[0].timed_calls, 1, "{report}");
    Ok(())
}
