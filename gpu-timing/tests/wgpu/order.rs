//! Encoders need not run in the order in which their regions opened.

use gpu_timing::{Outcome, Profile, gpu_test, region};

use super::api::{EncoderRegion, PassRegion, Wgpu};
use super::regions::{assert_untimed, frames_of_many, profiled, row};
use super::rig::Churn;

#[gpu_test(requires = [TimestampQuery], axes = (inner = ["pass", "encoder", "late"]))]
fn a_region_that_ran_outside_its_parent_leaves_it_no_self_time(gpu: &Wgpu, inner: &str) -> Outcome {
    let churn = Churn::new(gpu)?;
    let report = profiled(gpu, Profile::builder(), |_| {
        let mut encoder = churn.encoder();
        let other = match inner {
            "pass" => {
                let first = PassRegion::new("outer", &encoder);
                churn.pass(&mut encoder, 3, first.compute());
                let second = PassRegion::new("inner", &encoder);
                churn.pass(&mut encoder, 2, second.compute());
                None
            }
            "encoder" => {
                let mut outer = EncoderRegion::new("outer", &mut encoder);
                churn.pass(&mut outer, 3, None);
                Some(churn.recorded_in("inner", 2))
            }
            _ => {
                let _outer = region!("outer", gpu);
                churn.submit(churn.recorded(1));
                Some(churn.recorded_in("inner", 2))
            }
        };
        gpu.queue().submit(other.into_iter().chain([encoder.finish()]));
        Ok(())
    })?;
    let (outer, inner) = (row(&report, "outer"), row(&report, "outer/inner"));
    assert!(outer.span_total_ns.is_some() && outer.span_self_ns.is_none() && inner.span_self_ns.is_some(), "{report}");
    assert!(report.notes.iter().any(|note| note.starts_with("`outer` has no self time")), "{report}");
    Ok(())
}

#[gpu_test(requires = [TimestampQuery])]
fn the_trace_has_spans_where_they_ran(gpu: &Wgpu) -> Outcome {
    let (churn, folder) = (Churn::new(gpu)?, tempfile::tempdir()?);
    let trace = folder.path().join("trace.json");
    let report = profiled(gpu, Profile::builder().trace(&trace), |_| {
        let [second, first] = ["second", "first"].map(|name| churn.recorded_in(name, 4));
        gpu.queue().submit([first, second]);
        Ok(())
    })?;
    let trace: serde_json::Value = serde_json::from_slice(&std::fs::read(trace)?)?;
    let events = trace.get("traceEvents").unwrap_or(&trace).as_array().ok_or("there are no events")?;
    let [first, second] = ["first", "second"].map(|name| {
        let slice = events.iter().find(|event| event["name"] == name && event["cat"] == "device").unwrap();
        let [start_us, length_us] = ["ts", "dur"].map(|key| slice[key].as_f64().unwrap());
        assert!(length_us * 1e3 + 1.0 >= row(&report, name).span_total_ns.unwrap() as f64, "{slice}");
        start_us
    });
    assert!(first < second);
    Ok(())
}

#[gpu_test(requires = [TimestampQuery])]
fn an_encoder_that_is_kept_does_not_cost_later_regions_their_times(gpu: &Wgpu) -> Outcome {
    let (churn, mut kept) = (Churn::new(gpu)?, None);
    let report = profiled(gpu, Profile::builder(), |profile| {
        kept = Some(churn.recorded_in("kept", 1));
        frames_of_many(&churn, 120)?;
        assert!(profile.last("many").is_some());
        Ok(())
    })?;
    assert_untimed(&report, "kept", 1, "when 4096 later spans had run");
    assert_eq!(row(&report, "many").timed_calls, 12_000, "{report}");
    Ok(())
}
