//! What came of a case.

use std::fmt;
use std::time::Duration;

use base::units;

#[derive(Debug, Clone)]
pub(super) enum Verdict {
    Passed(Pass),
    Ignored(String),
    /// It failed as its known deviations say, for these reasons, and in no other way.
    Deviated(String),
    Failed(String),
}

#[derive(Debug, Clone)]
pub(super) struct Pass {
    /// On the device, over all points.
    pub time: Duration,
    /// How many points skipped themselves and why, if any did.
    pub skipped: Option<String>,
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&units::time(self.time.as_secs_f64()))
    }
}
