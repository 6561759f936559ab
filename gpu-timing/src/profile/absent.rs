//! Without the `regions` feature, no profile ever runs.

use std::time::Duration;

use super::ProfileBuilder;
use crate::error::Result;
use crate::region::record::ProfileReport;

pub(super) enum Running {}

impl Running {
    pub fn start(_: ProfileBuilder) -> Result<Option<Self>> {
        Ok(None)
    }

    pub fn is_ours(&self) -> bool {
        match *self {}
    }

    pub fn snapshot(&self) -> ProfileReport {
        match *self {}
    }

    pub fn last(&self, _: &str) -> Option<Duration> {
        match *self {}
    }

    pub fn reset(&self) {
        match *self {}
    }

    pub fn finish(self) -> Result<ProfileReport> {
        match self {}
    }
}

#[cfg(not(feature = "harness"))]
impl std::fmt::Display for ProfileReport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("gpu-timing was built without its `regions` feature.\n")
    }
}
