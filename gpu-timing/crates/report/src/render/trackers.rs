//! Times for the services that chart them from commit to commit: Bencher and github-action-benchmark.
//!
//! Only the command writes these, so the functions are `#[inline]`, which keeps them out of users' builds.

use std::collections::HashMap;
use std::io;

use base::sorted;
use results::{Interval, Times};
use serde_json::{Value, json};

use super::{Document, tree};
use crate::State;

/// A state or a region, under a name that is the same in every run.
struct Tracked {
    name: String,
    /// The first is the main one.
    times: Vec<Time>,
    items_per_second: Option<f64>,
    remarks: Vec<String>,
}

struct Time {
    kind: &'static str,
    ns: f64,
    interval_ns: Option<[f64; 2]>,
}

/// To a picosecond, which hides the error of the multiplication.
fn nanoseconds(seconds: f64) -> f64 {
    (seconds * 1e12).round() / 1e3
}

fn tracked(document: &Document) -> Vec<Tracked> {
    let mut all = Vec::new();
    for (_, run) in &document.runs {
        for (benchmark, state) in run.benchmarks.iter().flat_map(|it| it.states.iter().map(move |state| (it, state))) {
            let (Some(measurement), Some(device)) = (state.report.measurement(), run.device(state.device)) else {
                continue;
            };
            let time = |(kind, times): (_, &Times)| Time {
                kind,
                ns: nanoseconds(times.quoted_s()),
                interval_ns: times
                    .quoted_interval()
                    .map(|Interval { low_s, high_s, .. }| [low_s, high_s].map(nanoseconds)),
            };
            let parts = [benchmark.name.clone(), State::label(&state.point), device.lasting_name()];
            all.push(Tracked {
                name: parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" / "),
                // A plain loop moves with the host's load, and would raise false alarms.
                times: measurement.named_times().filter(|(kind, _)| *kind != "loop").map(time).collect(),
                items_per_second: state.report.rates.items_per_second,
                remarks: measurement.doubts.iter().map(ToString::to_string).collect(),
            });
        }
    }
    for row in document.profiles.iter().flat_map(|(_, profile)| &profile.regions) {
        let times = [("span", row.span_per_call_ns()), ("busy", row.busy_per_call_ns())];
        let times = times.into_iter().filter_map(|(kind, ns)| Some(Time { kind, ns: ns?, interval_ns: None }));
        let name = format!("{} / {}", tree::path(&row.path), row.device);
        all.push(Tracked { name, times: times.collect(), items_per_second: None, remarks: Vec::new() });
    }
    for row in document.ranks.iter().flat_map(|ranks| &ranks.regions_by_rank) {
        let times = row.balance.iter().flat_map(|it| [("rank-max", it.max_ns as f64), ("rank-mean", it.mean_ns)]);
        let times = times.map(|(kind, ns)| Time { kind, ns, interval_ns: None });
        let name = format!("{} / {}", tree::path(&row.path), row.backend);
        all.push(Tracked { name, times: times.collect(), items_per_second: None, remarks: Vec::new() });
    }
    all.retain(|tracked| !tracked.times.is_empty());
    let mut counts = HashMap::new();
    for tracked in &mut all {
        let count = counts.entry(tracked.name.clone()).and_modify(|count| *count += 1).or_insert(1);
        if *count > 1 {
            tracked.name += &format!(" #{count}");
        }
    }
    all
}

/// Bencher Metric Format. `latency` and `throughput` are its built-in measures, and it creates the others.
pub fn bencher(document: &Document, to: &mut dyn io::Write) -> io::Result<()> {
    let measures = |tracked: &Tracked| {
        let mut measures = json!({});
        for time in &tracked.times {
            let is_main = matches!(time.kind, "cold" | "host" | "span");
            measures[if is_main { "latency".into() } else { format!("{}-latency", time.kind) }] = match time.interval_ns
            {
                Some([low, high]) => json!({ "value": time.ns, "lower_value": low, "upper_value": high }),
                None => json!({ "value": time.ns }),
            };
        }
        if let Some(rate) = tracked.items_per_second {
            measures["throughput"] = json!({ "value": rate });
        }
        measures
    };
    write(&json!(sorted::map(tracked(document).iter().map(|tracked| (tracked.name.clone(), measures(tracked))))), to)
}

/// For `tool: customSmallerIsBetter`. The unit never changes, since the action compares bare values.
pub fn github_action_benchmark(document: &Document, to: &mut dyn io::Write) -> io::Result<()> {
    let mut entries = Vec::new();
    for tracked in tracked(document) {
        for time in &tracked.times {
            let mut entry =
                json!({ "name": format!("{} / {}", tracked.name, time.kind), "unit": "ns", "value": time.ns });
            if let Some([low, high]) = time.interval_ns {
                entry["range"] = format!("± {:.3}", (high - time.ns).max(time.ns - low)).into();
            }
            if !tracked.remarks.is_empty() {
                entry["extra"] = tracked.remarks.join("\n").into();
            }
            entries.push(entry);
        }
    }
    write(&entries.into(), to)
}

fn write(value: &Value, to: &mut dyn io::Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *to, value)?;
    writeln!(to)
}
