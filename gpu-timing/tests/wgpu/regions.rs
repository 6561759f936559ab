//! Regions on encoders, passes and queues.

use gpu_timing::{Outcome, Profile, ProfileBuilder, ProfileReport, RegionRow, gpu_region, gpu_test, region};

use super::api::wgpu::{self, CommandEncoder, Features};
use super::api::{EncoderRegion, PassRegion, Wgpu};
use super::rig::{Churn, both_kinds, own_device};

pub fn profiled(
    gpu: &Wgpu,
    builder: ProfileBuilder,
    frames: impl FnOnce(&Profile) -> Outcome,
) -> Outcome<ProfileReport> {
    gpu.make_current();
    let profile = builder.table(false).start()?;
    frames(&profile)?;
    Ok(profile.finish()?)
}

#[track_caller]
pub fn row<'a>(report: &'a ProfileReport, path: &str) -> &'a RegionRow {
    report.regions.iter().find(|row| row.path.join("/") == path).unwrap_or_else(|| panic!("{report}"))
}

#[track_caller]
pub fn assert_untimed(report: &ProfileReport, path: &str, calls: u64, words: &str) {
    let row = row(report, path);
    assert!(row.untimed.iter().any(|(reason, &count)| count == calls && reason.contains(words)), "{row:?}");
    assert_eq!(row.calls - row.timed_calls, calls);
}

/// Each frame has a hundred empty regions named `many`, and is waited for.
pub fn frames_of_many(churn: &Churn, frames: usize) -> Outcome {
    for _ in 0..frames {
        let mut encoder = churn.encoder();
        (0..100).for_each(|_| drop(EncoderRegion::new("many", &mut encoder)));
        churn.submit(encoder.finish());
        churn.gpu.wait()?;
    }
    Ok(())
}

#[gpu_region(label = rounds)]
fn outer(encoder: &mut CommandEncoder, queue: &wgpu::Queue, churn: &Churn, rounds: usize) -> Option<()> {
    let _ = queue;
    drop(region!("on the host"));
    churn.pass(&mut EncoderRegion::new("inner", encoder), rounds, None);
    let region = PassRegion::new("pass", encoder);
    churn.pass(encoder, 2 * rounds, region.compute());
    None?
}

#[gpu_test(requires = [TimestampQuery])]
fn encoders_passes_and_queues_nest_in_one_table_and_trace(gpu: &Wgpu) -> Outcome {
    for churn in both_kinds(gpu)? {
        let folder = tempfile::tempdir()?;
        let trace = folder.path().join("trace.json");
        let report = profiled(&churn.gpu, Profile::builder().trace(&trace), |_| {
            for _ in 0..20 {
                let (_frame, mut encoder) = (region!("frame", &churn.gpu), churn.encoder());
                outer(&mut encoder, churn.gpu.queue(), &churn, 4);
                churn.submit(encoder.finish());
            }
            Ok(())
        })?;
        for (path, rounds) in [("frame/outer[4]", 12), ("frame/outer[4]/inner", 4), ("frame/outer[4]/pass", 8)] {
            let row = row(&report, path);
            assert!(row.timed_calls == 20 && row.device.starts_with("wgpu:") && row.overhead_ns.is_some(), "{report}");
            churn.assert_rounds(row.span_min_ns.unwrap() as f64 / 1e9, rounds);
        }
        let (frame, whole) = (row(&report, "frame"), row(&report, "frame/outer[4]"));
        assert!(frame.span_total_ns > whole.span_total_ns && whole.span_self_ns < whole.span_total_ns, "{report}");
        assert!(frame.span_self_ns.is_some() && whole.span_self_ns.is_some(), "{report}");
        assert_eq!(row(&report, "frame/outer[4]/on the host").device, "host");
        // Once on the host's track, and once on the device's.
        assert_eq!(std::fs::read_to_string(trace)?.matches("\"inner\"").count(), 2 * 20);
    }
    Ok(())
}

#[gpu_test(requires = [TimestampQuery])]
fn what_never_ran_is_counted_with_its_reason_and_holds_nothing_up(gpu: &Wgpu) -> Outcome {
    let (churn, mut kept) = (Churn::new(gpu)?, Vec::new());
    let report = profiled(gpu, Profile::builder(), |_| {
        for name in ["dropped", "kept", "submitted"].repeat(3) {
            let mut encoder = churn.encoder();
            churn.pass(&mut EncoderRegion::new(name, &mut encoder), 1, None);
            drop(PassRegion::new(format_args!("unused, {name}"), &encoder));
            match name {
                "kept" => kept.push(encoder.finish()),
                "submitted" => churn.submit(encoder.finish()),
                _ => {}
            }
        }
        Ok(())
    })?;
    assert_untimed(&report, "dropped", 3, "dropped without being submitted");
    assert_untimed(&report, "kept", 3, "had not been submitted");
    assert_untimed(&report, "unused, submitted", 3, "not given it");
    assert_eq!(row(&report, "submitted").timed_calls, 3);
    Ok(())
}

#[gpu_test(requires = [TimestampQuery])]
fn far_more_spans_than_there_are_queries_are_read_as_frames_go_by(gpu: &Wgpu) -> Outcome {
    let churn = Churn::new(gpu)?;
    let report = profiled(gpu, Profile::builder(), |profile| {
        frames_of_many(&churn, 300)?;
        assert!(profile.last("many").is_some());
        Ok(())
    })?;
    assert_eq!(row(&report, "many").timed_calls, 30_000, "{report}");
    Ok(())
}

#[gpu_test(requires = [TimestampQuery])]
fn timestamps_that_are_never_submitted_have_a_limit(gpu: &Wgpu) -> Outcome {
    let (churn, mut timers) = (Churn::new(&own_device(gpu, Features::empty())?)?, Vec::new());
    let (encoder, mut timer) = (churn.encoder(), gpu_timing::Timer::new(&churn.gpu)?);
    let refusal = (0..20_000)
        .find_map(|_| super::api::TimerExt::around_pass(&mut timer, &encoder).map(|it| timers.push(it)).err());
    assert!(refusal.is_some_and(|error| error.to_string().contains("20480 timestamps")));
    drop(encoder);
    Ok(timer.start()?)
}

#[gpu_test]
fn a_device_that_is_unknown_or_has_no_timestamps_leaves_the_encoder_alone(gpu: &Wgpu) -> Outcome {
    let churn = Churn::new(&own_device(gpu, Features::all())?)?;
    let frame = |name| churn.submit(churn.recorded_in(name, 1));
    let report = profiled(&churn.gpu, Profile::builder(), |_| {
        frame("without");
        std::thread::scope(|scope| drop(scope.spawn(|| frame("ambiguous"))));
        Ok(())
    })?;
    assert_untimed(&report, "without", 1, "no timestamps");
    assert_untimed(&report, "ambiguous", 1, "several wgpu devices");
    Ok(())
}
