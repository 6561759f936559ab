//! wgpu runs the application's callbacks inside our polls and submissions.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use gpu_timing::{Outcome, Profile, gpu_test, region};

use super::api::Wgpu;
use super::api::wgpu::Features;
use super::regions::profiled;
use super::rig::{Churn, own_device};

const FRAMES: u64 = 12;
/// Longer than a frame's work, and than regions wait between polls.
const PAUSE: Duration = Duration::from_millis(30);

/// Each case makes another of our calls the first to find the frame complete.
#[gpu_test(requires = [TimestampQuery], axes = (next = ["last", "snapshot", "encoder", "queue"]))]
fn regions_in_a_callback_are_counted(gpu: &Wgpu, next: &str) -> Outcome {
    let (churn, folder) = (Arc::new(Churn::new(gpu)?), tempfile::tempdir()?);
    let report = profiled(gpu, Profile::builder().trace(folder.path().join("trace.json")), |profile| {
        for _ in 0..FRAMES {
            churn.submit(churn.recorded_in("frame", 1));
            let shared = churn.clone();
            gpu.queue().on_submitted_work_done(move || shared.submit(shared.recorded_in("callback", 1)));
            std::thread::sleep(PAUSE);
            match next {
                "last" => drop(profile.last("frame")),
                "snapshot" => drop(profile.snapshot()),
                "encoder" => churn.submit(churn.recorded_in("frame", 1)),
                _ => drop(region!("queue", gpu)),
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
