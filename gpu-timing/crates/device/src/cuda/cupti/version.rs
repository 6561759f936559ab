//! Which CUPTIs have the record layouts that [`records`](super::records) reads.

use std::ffi::c_int;
use std::ops::RangeInclusive;
use std::path::Path;

use base::{Result, bail};

/// The major versions of CUDA whose layouts are known.
pub(super) const KNOWN: RangeInclusive<c_int> = 11..=13;

/// The major version of CUDA for a `CUPTI_API_VERSION`, by the list in `cupti_version.h`.
fn cuda_major(version: u32) -> Option<c_int> {
    match version {
        13..=18 => Some(11),
        // CUDA 12.9 has 28, and CUDA 12 is the last to count up by one.
        19..100 => Some(12),
        // Two digits each for the major version, the minor version and the update.
        130_000.. => c_int::try_from(version / 10_000).ok(),
        _ => None,
    }
}

/// The files to look for, best first. Those that are too new are tried only so that the error can name them.
pub(super) fn library_names(driver_major: c_int) -> impl Iterator<Item = String> {
    let (known, too_new) = (12..=driver_major.min(*KNOWN.end()), KNOWN.end() + 1..=driver_major);
    // CUDA 11 has its minor version in the name, and its wheel has no other.
    let rest = ["libcupti.so", "libcupti.so.11.8"];
    known.rev().chain(too_new).map(|major| format!("libcupti.so.{major}")).chain(rest.map(String::from))
}

/// pip's name for the CUPTI that suits this driver.
pub(super) fn package(driver_major: c_int) -> String {
    if driver_major < 13 { format!("nvidia-cuda-cupti-cu{driver_major}") } else { "nvidia-cuda-cupti".into() }
}

/// `reported` is the version that `cuptiGetVersion` gave, or its status.
pub(super) fn check(reported: Result<u32, c_int>, library: &Path) -> Result<()> {
    // CUDA 13.5's CUPTI gives no version if it cannot attach to the driver. Its next call says why.
    let by_name = || library.file_name()?.to_str()?.strip_prefix("libcupti.so.")?.parse().ok();
    if reported.map_or_else(|_| by_name(), cuda_major).is_some_and(|major| KNOWN.contains(&major)) {
        return Ok(());
    }
    let found = match reported {
        Ok(version) => format!("has CUPTI API version {version}"),
        Err(status) => format!("does not give its version (cuptiGetVersion failed with status {status})"),
    };
    let (library, oldest, newest) = (library.display(), KNOWN.start(), KNOWN.end());
    bail!(
        MissingLibrary,
        "{library} {found}, and gpu-timing can read only the records of CUDA {oldest} to {newest}: set CUDA_HOME to \
         a toolkit of one of those, update gpu-timing"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(reported: Result<u32, c_int>, library: &str) -> Option<String> {
        check(reported, library.as_ref()).err().map(|error| error.to_string())
    }

    #[test]
    fn cuda_11_to_13_are_accepted() {
        for version in [13, 18, 19, 24, 28, 130_000, 130_001, 130_501, 139_999] {
            assert_eq!(refusal(Ok(version), "libcupti.so"), None);
        }
    }

    #[test]
    fn any_other_version_is_refused_by_number_whatever_the_files_name() {
        for version in [0, 12, 100, 13_000, 129_999, 140_000, u32::MAX] {
            let error = refusal(Ok(version), "/cuda/libcupti.so.13").unwrap();
            assert!(error.starts_with(&format!("/cuda/libcupti.so.13 has CUPTI API version {version},")), "{error}");
            assert!(error.contains("CUDA 11 to 13") && error.contains("CUDA_HOME"), "{error}");
        }
    }

    #[test]
    fn a_library_that_gives_no_version_is_judged_by_its_name() {
        assert_eq!(refusal(Err(999), "/cuda/libcupti.so.13"), None);
        for library in ["libcupti.so", "libcupti.so.14"] {
            assert!(refusal(Err(999), library).unwrap().contains("status 999"));
        }
    }

    #[test]
    fn a_known_library_is_preferred_to_a_newer_one() {
        assert_eq!([package(12), package(13)], ["nvidia-cuda-cupti-cu12", "nvidia-cuda-cupti"]);
        let names = |driver_major| library_names(driver_major).collect::<Vec<_>>();
        assert_eq!(names(12), ["libcupti.so.12", "libcupti.so", "libcupti.so.11.8"]);
        assert_eq!(names(13), ["libcupti.so.13", "libcupti.so.12", "libcupti.so", "libcupti.so.11.8"]);
        assert_eq!(
            names(14),
            ["libcupti.so.13", "libcupti.so.12", "libcupti.so.14", "libcupti.so", "libcupti.so.11.8"]
        );
    }
}
