//! Differences between the two sides that are not the code's, and may explain a change.

use base::{Cache, sorted};
use results::{DoubtKind, Method, Settings, Timing};

use super::matching::{Found, Matched, StatePair};
use super::{SIDES, TimeKind};

/// Measured clocks further apart than this share are worth a warning.
const CLOCK_TOLERANCE: f64 = 0.01;

/// Doubts that change what a time means, when only one side has them.
const DOUBTS: [(DoubtKind, &str); 10] = [
    (DoubtKind::Unaccounted, "has work that its time misses"),
    (DoubtKind::Uneven, "is uneven, so means were compared"),
    (DoubtKind::PowerLimited, "is power-limited in a long loop"),
    (DoubtKind::SharedDevice, "shared the device with another process"),
    (DoubtKind::SlowClock, "ran with a throttled clock"),
    (DoubtKind::IncludesHostTime, "includes host time"),
    (DoubtKind::Traced, "was timed by tracing"),
    (DoubtKind::Handover, "includes a handover to a copy engine"),
    (DoubtKind::Markers, "was timed by markers"),
    (DoubtKind::Unoptimised, "was built without optimisation"),
];

pub(super) fn differences(matched: &Matched) -> Vec<String> {
    let on_both = |state: &&StatePair| state.sides.iter().all(|side| side.iter().any(|it| it.measurement().is_some()));
    let states: Vec<_> = matched.states.iter().filter(on_both).collect();
    let mut warnings = Vec::new();
    let mut differ = |what: &str, fact: &dyn Fn(&Found) -> Option<String>| {
        let facts = |side: &Vec<Found>| sorted::distinct(side.iter().filter_map(fact));
        let pairs = sorted::distinct(states.iter().map(|state| state.sides.each_ref().map(facts)));
        for pair in pairs.into_iter().filter(|[old, new]| !old.is_empty() && !new.is_empty()) {
            if pair[0] != pair[1] || pair[0].len() > 1 {
                let [old, new] = pair.map(|facts| facts.join(" and "));
                warnings.push(format!("The {what} differ: {old} on the old side, {new} on the new."));
            }
        }
    };
    let megahertz = |hertz: Option<u64>| hertz.filter(|&hertz| hertz > 0).map(|it| format!("{} MHz", it / 1_000_000));
    differ("programs", &|found| found.benchmark.program.clone());
    differ("devices", &|found| Some(found.device.name.clone()));
    differ("drivers", &|found| Some(found.device.driver.clone()).filter(|driver| !driver.is_empty()));
    differ("rated clocks", &|found| megahertz(found.device.clock_hz));
    differ("memory clocks", &|found| megahertz(found.device.memory_clock_hz));
    differ("methods", &|found| (!found.measurement()?.on_host).then(|| method(found.settings())));
    // A backend that cannot trace ignores the setting.
    differ("timers", &|found| {
        let (measured, timer) = (found.measurement()?, found.settings().map_or(Timing::Events, |it| it.timer));
        let timer = if timer == Timing::Auto { Timing::Events } else { timer };
        let is_ignored = measured.activities.is_empty() && measured.has_doubt(DoubtKind::IgnoredSetting);
        (!is_ignored).then(|| format!("`--timer {timer:?}`").to_lowercase())
    });
    warnings.extend(TimeKind::OF_STATES.into_iter().filter_map(|kind| clocks(&states, kind)));

    for (side, name) in SIDES.into_iter().enumerate() {
        for (kind, what) in DOUBTS {
            let has = |side: &[Found]| side.iter().filter_map(Found::measurement).any(|it| it.has_doubt(kind));
            let count = states.iter().filter(|it| has(&it.sides[side]) && !has(&it.sides[1 - side])).count();
            if count > 0 {
                warnings.push(format!("In {count} of {} states, only the {name} side {what}.", states.len()));
            }
        }
    }
    warnings
}

/// What decides the meaning of a cold time. nvbench's own files have no settings.
fn method(settings: Option<&Settings>) -> String {
    let (method, cache) = settings.map_or((Method::Nvbench, None), |settings| (settings.method, settings.cache));
    let (name, usual) = match method {
        Method::Nvbench => ("`--method nvbench` (nothing subtracted)", Cache::Dirty),
        _ => ("`--method corrected`", Cache::Clean),
    };
    match cache.filter(|&cache| cache != usual) {
        Some(cache) => format!("{name} with `--cache {}`", format!("{cache:?}").to_lowercase()),
        None => name.to_owned(),
    }
}

fn clocks(states: &[&StatePair], kind: TimeKind) -> Option<String> {
    let mean = |side: &[Found]| {
        let clocks: Vec<_> = side.iter().filter_map(|found| kind.of(found.measurement()?)?.clock_hz).collect();
        (!clocks.is_empty()).then(|| clocks.iter().sum::<f64>() / clocks.len() as f64)
    };
    let gap = |(old, new): &(f64, f64)| (new / old - 1.0).abs();
    let pairs = states.iter().filter_map(|state| mean(&state.sides[0]).zip(mean(&state.sides[1])));
    let apart: Vec<_> = pairs.filter(|pair| gap(pair) > CLOCK_TOLERANCE).collect();
    let (old, new) = apart.iter().max_by(|a, b| gap(a).total_cmp(&gap(b)))?;
    Some(format!(
        "The measured clocks differ in {} of {} states' {} times, at most by {:.0} MHz on the old side against {:.0} MHz on the new.",
        apart.len(),
        states.len(),
        kind.name(),
        old / 1e6,
        new / 1e6
    ))
}

/// A warning unless all of these releases of gpu-timing take times alike, as those do that differ only in their last number.
pub(super) fn releases<'a>(sides: [impl Iterator<Item = &'a str>; 2]) -> Option<String> {
    let method = |release: &'a str| release.rsplit_once('.').map_or(release, |(series, _)| series);
    let [old, new] = sides.map(|side| sorted::distinct(side.map(method)).join(" and "));
    (old != new && !old.is_empty() && !new.is_empty()).then(|| {
        format!(
            "The releases of gpu-timing differ, and may time differently: {old} on the old side, {new} on the new. \
             Measure both with one."
        )
    })
}
