//! Where and when a run was made.

use std::process::{Command, Stdio};
use std::time::SystemTime;

use super::flags::Options;
use crate::error::Result;
use crate::results::{Device, Meta, Settings};

/// The commit is looked up only if there is a `package_folder`.
pub(super) fn gather(options: &Options, devices: &[Device], package_folder: Option<&str>) -> Result<Meta> {
    let mut settings = Settings::default();
    options.global.apply(&mut settings)?;
    Ok(Meta {
        version: env!("CARGO_PKG_VERSION").into(),
        time: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        host: gethostname::gethostname().to_string_lossy().into_owned(),
        drivers: devices.iter().map(|device| device.info.driver.clone()).collect(),
        git_commit: package_folder.and_then(git_commit),
        settings,
        shard: options.shard,
        complete: false,
    })
}

/// The full hash, with `-dirty` after it if tracked files have changed.
fn git_commit(folder: &str) -> Option<String> {
    let arguments =
        ["--no-optional-locks", "-C", folder, "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"];
    let output = Command::new("git").args(arguments).stderr(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
