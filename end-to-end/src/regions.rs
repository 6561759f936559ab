//! Runs profiles one at a time, and reads what they wrote.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use gpu_timing::{Outcome, Profile, ProfileBuilder, ProfileReport, RegionRow};
use serde_json::Value;

/// A process has one profile at a time, and regions on any thread count in it, so tests take turns.
pub fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A profile that prints no table, with its turn.
#[derive(Debug)]
pub struct Session {
    profile: Profile,
    _turn: MutexGuard<'static, ()>,
}

impl Session {
    /// With no outputs.
    pub fn start() -> Outcome<Self> {
        Self::with(|builder| builder)
    }

    /// With more settings.
    pub fn with(set_up: impl FnOnce(ProfileBuilder) -> ProfileBuilder) -> Outcome<Self> {
        let _turn = take_turn();
        Ok(Self { profile: set_up(Profile::builder().table(false)).start()?, _turn })
    }

    /// Finishes the profile, and checks that every call is accounted for.
    pub fn finish(self) -> Outcome<ProfileReport> {
        let report = self.profile.finish()?;
        for row in &report.regions {
            assert_eq!(row.calls, row.timed_calls + row.untimed.values().sum::<u64>(), "{row:?}");
        }
        Ok(report)
    }
}

impl std::ops::Deref for Session {
    type Target = Profile;

    fn deref(&self) -> &Profile {
        &self.profile
    }
}

/// The row whose path, joined by slashes, is `path`.
#[must_use]
#[track_caller]
pub fn row<'a>(report: &'a ProfileReport, path: &str) -> &'a RegionRow {
    report.regions.iter().find(|row| row.path.join("/") == path).unwrap_or_else(|| panic!("no {path} in {report}"))
}

/// Each row's path, joined by slashes, and its calls.
#[must_use]
pub fn calls(report: &ProfileReport) -> Vec<(String, u64)> {
    report.regions.iter().map(|row| (row.path.join("/"), row.calls)).collect()
}

/// A trace's events.
#[derive(Debug)]
pub struct Trace(pub Vec<Value>);

fn ends_us(slice: &Value) -> (f64, f64) {
    let start = slice["ts"].as_f64().unwrap();
    (start, start + slice["dur"].as_f64().unwrap())
}

impl Trace {
    /// Reads a trace, and checks that each track has a name and slices that nest.
    pub fn read(path: &Path) -> Outcome<Self> {
        let mut file: Value = serde_json::from_slice(&std::fs::read(path)?)?;
        let events: Vec<Value> = serde_json::from_value(file["traceEvents"].take())?;
        let mut tracks = BTreeMap::<_, Vec<_>>::new();
        for slice in events.iter().filter(|event| event["ph"] == "X") {
            tracks.entry(slice["tid"].as_u64().unwrap()).or_default().push(ends_us(slice));
        }
        for (track, mut slices) in tracks {
            assert!(events.iter().any(|event| event["name"] == "thread_name" && event["tid"] == track));
            slices.sort_by(|one, other| one.0.total_cmp(&other.0).then(other.1.total_cmp(&one.1)));
            let mut open_until = Vec::new();
            for (start, end) in slices {
                open_until.retain(|&until| until > start);
                assert!(open_until.iter().all(|&until| until >= end), "slices cross at {start} on track {track}");
                open_until.push(end);
            }
        }
        Ok(Self(events))
    }

    /// The start and the end of each slice of one name, in microseconds.
    #[must_use]
    pub fn named(&self, category: &str, name: &str) -> Vec<(f64, f64)> {
        self.0.iter().filter(|event| event["cat"] == category && event["name"] == name).map(ends_us).collect()
    }

    /// Checks that the n-th inner slice lies in the n-th outer one. Each is given by its category and name.
    #[track_caller]
    pub fn assert_inside(&self, inner: (&str, &str), outer: (&str, &str), slack_us: f64) {
        let (inner, outer) = (self.named(inner.0, inner.1), self.named(outer.0, outer.1));
        assert!(!inner.is_empty() && inner.len() == outer.len());
        for (inner, outer) in inner.into_iter().zip(outer) {
            assert!(inner.0 >= outer.0 && inner.1 <= outer.1 + slack_us, "{inner:?} is not in {outer:?}");
        }
    }
}
