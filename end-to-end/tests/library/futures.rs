//! Regions in futures, names that are made at run time, and the layer for `tracing`.
#![deny(unused, clippy::pedantic)]

use std::fmt::Display;
use std::time::Duration;

use end_to_end::regions::{Session, Trace, calls, row, take_turn};
use gpu_timing::{Host, Outcome, RegionLayer, gpu_region, in_region, region};
use tokio::runtime::Builder;
use tokio::task::{LocalSet, yield_now};
use tracing::{Instrument, info_span};
use tracing_subscriber::layer::SubscriberExt;

fn counts<const N: usize>(rows: [(&str, u64); N]) -> [(String, u64); N] {
    rows.map(|(path, calls)| (path.into(), calls))
}

#[gpu_region]
fn launch() {
    std::thread::sleep(Duration::from_millis(1));
}

#[gpu_region]
async fn layer() {
    launch();
    yield_now().await;
    launch();
}

#[gpu_region(label = model)]
async fn request(model: &str) -> Outcome<Box<dyn Display + Send>> {
    layer().await;
    tokio::spawn(in_region!(layer(), "spawned")).await?;
    if model.is_empty() {
        return Err("no model".into());
    }
    Ok(Box::new(model.len()))
}

#[test]
fn a_future_is_one_call_and_keeps_its_parent_across_threads() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("trace.json");
    let (profile, runtime) =
        (Session::with(|it| it.trace(&path))?, Builder::new_multi_thread().worker_threads(4).build()?);
    for task in (0..20).map(|_| runtime.spawn(request("a"))).collect::<Vec<_>>() {
        assert_eq!(runtime.block_on(task)??.to_string(), "1");
    }
    let report = profile.finish()?;
    let expected = counts([
        ("request[a]", 20),
        ("request[a]/layer", 20),
        ("request[a]/layer/launch", 40),
        ("request[a]/spawned", 20),
        ("request[a]/spawned/layer", 20),
        ("request[a]/spawned/layer/launch", 40),
    ]);
    assert_eq!((calls(&report), &report.notes[..]), (expected.to_vec(), &[][..]));
    let [request, layer, launch] = [0, 1, 2].map(|index| &report.regions[index]);
    assert!(layer.timed_calls == 20 && layer.span_min_ns >= Some(2_000_000));
    for (outer, inner) in [(request, layer), (layer, launch)] {
        assert_eq!(outer.span_self_ns, Some(outer.span_total_ns.unwrap() - inner.span_total_ns.unwrap()));
    }
    assert_eq!(Trace::read(&path)?.named("host", "layer").len(), 80);
    Ok(())
}

/// Polls once, with nothing to wake.
fn is_ready(future: std::pin::Pin<&mut (impl Future + ?Sized)>) -> bool {
    future.poll(&mut std::task::Context::from_waker(std::task::Waker::noop())).is_ready()
}

#[test]
fn the_time_between_polls_on_two_threads_is_in_no_span() -> Outcome {
    let profile = Session::start()?;
    let mut future = Box::pin(layer());
    let began = std::time::Instant::now();
    assert!(!is_ready(future.as_mut()));
    assert_eq!(row(&profile.snapshot(), "layer").calls, 0);
    std::thread::sleep(Duration::from_millis(50));
    assert!(std::thread::spawn(move || is_ready(future.as_mut())).join().unwrap());
    let (elapsed, report) = (began.elapsed(), profile.finish()?);
    assert_eq!(calls(&report), counts([("layer", 1), ("layer/launch", 2)]));
    assert!(Duration::from_nanos(report.regions[0].span_total_ns.unwrap()) + Duration::from_millis(50) <= elapsed);
    Ok(())
}

async fn holds_a_guard(name: &str) {
    let _held = region!(name);
    yield_now().await;
    launch();
    yield_now().await;
}

#[test]
fn a_guard_across_an_await_is_no_parent_to_other_tasks() -> Outcome {
    let (profile, runtime, tasks) = (Session::start()?, Builder::new_current_thread().build()?, LocalSet::new());
    for name in ["a", "b"] {
        tasks.spawn_local(in_region!(holds_a_guard(name), "task"));
    }
    tasks.spawn_local(async { launch() });
    runtime.block_on(tasks);
    let report = profile.finish()?;
    let expected =
        [("task", 2), ("task/a", 1), ("task/a/launch", 1), ("task/b", 1), ("task/b/launch", 1), ("launch", 1)];
    assert_eq!((calls(&report), &report.notes[..]), (counts(expected).to_vec(), &[][..]));
    Ok(())
}

#[test]
fn guards_that_cross_in_plain_tasks_get_a_note() -> Outcome {
    let (profile, runtime, tasks) = (Session::start()?, Builder::new_current_thread().build()?, LocalSet::new());
    drop(["a", "b"].map(|name| tasks.spawn_local(holds_a_guard(name))));
    runtime.block_on(tasks);
    let notes = profile.finish()?.notes;
    assert!(notes[0].contains("`a` closed before `b`") && notes[0].contains("in_region!"), "{notes:?}");
    Ok(())
}

#[test]
fn a_future_that_is_cancelled_or_panics_is_counted_and_one_never_polled_is_not() -> Outcome {
    let profile = Session::start()?;
    assert!(!is_ready(Box::pin(in_region!(holds_a_guard("held"), "cancelled")).as_mut()));
    drop(in_region!(async {}, "never polled"));
    let fails = async {
        yield_now().await;
        panic!("on purpose");
    };
    let runtime = Builder::new_current_thread().build()?;
    assert!(runtime.block_on(runtime.spawn(in_region!(fails, "panics", Host))).is_err());
    launch();
    assert_eq!(
        calls(&profile.finish()?),
        counts([("cancelled", 1), ("cancelled/held", 1), ("panics", 1), ("launch", 1)])
    );
    Ok(())
}

#[test]
fn a_future_may_outlive_a_reset_and_its_profile() -> Outcome {
    let first = Session::start()?;
    let (mut reset, mut outliving) = (Box::pin(layer()), Box::pin(layer()));
    assert!(!is_ready(reset.as_mut()) && !is_ready(outliving.as_mut()));
    first.reset();
    assert!(is_ready(reset.as_mut()));
    let report = first.finish()?;
    assert_eq!((report.regions[0].calls, report.regions[0].timed_calls), (1, 0));
    let second = Session::start()?;
    assert!(is_ready(outliving.as_mut()));
    assert_eq!(calls(&second.finish()?), counts([("launch", 1)]));
    Ok(())
}

struct Model(String);

impl Model {
    const KIND: &str = "model";

    #[gpu_region(name = self.0)]
    async fn forward(&mut self, stream: Host, mut inputs: Vec<u8>) -> Outcome<impl Iterator<Item = u8>> {
        let _kind = region!(Self::KIND, stream);
        inputs.push(self.0.len().try_into()?);
        Ok(inputs.into_iter())
    }
}

#[test]
fn a_name_may_be_made_at_run_time_and_is_made_only_while_regions_are_on() -> Outcome {
    {
        let (_turn, never) = (take_turn(), || -> String { panic!("evaluated") });
        drop((region!(never()), in_region!(async {}, never())));
    }
    let profile = Session::start()?;
    assert!(is_ready(Box::pin(Model("bert".into()).forward(Host, vec![])).as_mut()));
    for index in [0, 1, 0] {
        let _block = region!(format_args!("block {index}"), label = "x");
    }
    let report = profile.finish()?;
    assert_eq!(calls(&report), counts([("bert", 1), ("bert/model", 1), ("block 0[x]", 2), ("block 1[x]", 1)]));
    assert!(report.never_ran.contains(&"layer".into()) && !report.never_ran.contains(&String::new()));
    Ok(())
}

#[test]
fn spans_are_regions_however_they_are_entered() -> Outcome {
    let dispatch = tracing::Dispatch::new(tracing_subscriber::registry().with(RegionLayer::new()));
    let _default = tracing::dispatcher::set_default(&dispatch);
    // As candle does: made once with the model, before any profile, and entered for each pass.
    let (block, attention) = (info_span!("block"), info_span!("attention"));
    let profile = Session::start()?;
    for _ in 0..3 {
        let _pass = region!("pass");
        block.in_scope(|| attention.in_scope(launch));
    }
    let task = info_span!("request").in_scope(|| async { launch() }.instrument(info_span!("task")));
    assert!(std::thread::spawn(|| is_ready(Box::pin(task).as_mut())).join().unwrap());
    let report = profile.finish()?;
    assert_eq!(row(&report, "pass/block/attention/launch").calls, 3);
    assert_eq!([row(&report, "pass/block").calls, row(&report, "request/task/launch").calls], [3, 1]);
    assert_eq!((report.regions.len(), report.notes.len()), (7, 0));
    Ok(())
}
