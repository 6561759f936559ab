//! Lays the environment's settings over those made in code.

use std::ffi::OsString;

use base::{Result, Timing, bail, error};

use super::ProfileBuilder;

/// `None` if regions are to stay off.
pub(super) fn resolve(
    code: ProfileBuilder,
    variable: impl Fn(&str) -> Option<OsString>,
) -> Result<Option<ProfileBuilder>> {
    let text = |name| variable(name).map(|value| value.to_string_lossy().trim().to_owned());
    let enabled = match text("GPU_TIMING") {
        None => code.enabled,
        Some(value) => match value.to_ascii_lowercase().as_str() {
            "on" | "1" | "true" => true,
            "off" | "0" | "false" => false,
            _ => bail!("GPU_TIMING is {value:?}: set it to `on` or `off`"),
        },
    };
    if !enabled {
        return Ok(None);
    }
    let is_share = |percent: &f64| *percent > 0.0 && *percent <= 100.0;
    let budget_percent = match (text("GPU_TIMING_BUDGET"), code.budget_percent) {
        (Some(value), _) => {
            let percent = value.strip_suffix('%').and_then(|number| number.trim_end().parse().ok());
            Some(percent.filter(is_share).ok_or_else(|| {
                error!(
                    "GPU_TIMING_BUDGET is {value:?}: give a percentage above 0 and up to 100, such as `1%` or `0.5%`"
                )
            })?)
        }
        (None, Some(percent)) if !is_share(&percent) => {
            bail!("the profile's budget is {percent}%: give a percentage above 0 and up to 100")
        }
        (None, percent) => percent,
    };
    let timer = match text("GPU_TIMING_TIMER") {
        None => code.timer,
        Some(value) if value.eq_ignore_ascii_case("events") => Timing::Events,
        Some(value) if value.eq_ignore_ascii_case("cupti") => Timing::Cupti,
        Some(value) if value.eq_ignore_ascii_case("auto") => Timing::Auto,
        Some(value) => bail!("GPU_TIMING_TIMER is {value:?}: set it to `events`, `cupti` or `auto`"),
    };
    if timer == Timing::Cupti && budget_percent.is_some() {
        bail!("the timer `cupti` traces every launch, so it cannot keep to a budget: leave out one of the two");
    }
    let path = |name| variable(name).map(Into::into);
    let (json, trace) = (path("GPU_TIMING_JSON").or(code.json), path("GPU_TIMING_TRACE").or(code.trace));
    Ok(Some(ProfileBuilder { enabled, table: code.table, json, trace, timer, budget_percent }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Profile;

    fn with(code: ProfileBuilder, name: &str, value: &str) -> Result<Option<ProfileBuilder>> {
        resolve(code, |asked| (asked == name).then(|| value.into()))
    }

    #[test]
    fn the_environment_overrides_the_code() {
        let code = || Profile::builder().budget_percent(5.0).json("code.json");
        let settings = with(code(), "GPU_TIMING_BUDGET", " 0.5 %\r").unwrap().unwrap();
        assert_eq!((settings.budget_percent, settings.json), (Some(0.5), Some("code.json".into())));
        assert_eq!(with(code(), "GPU_TIMING_JSON", "env.json").unwrap().unwrap().json, Some("env.json".into()));
        assert!(with(code(), "GPU_TIMING", "OFF").unwrap().is_none());
        assert!(with(code().enabled(false), "GPU_TIMING", "on").unwrap().is_some());
        assert_eq!(with(Profile::builder(), "GPU_TIMING_TIMER", "CUPTI").unwrap().unwrap().timer, Timing::Cupti);
        assert_eq!(
            with(code().timer(Timing::Cupti), "GPU_TIMING_TIMER", "events").unwrap().unwrap().timer,
            Timing::Events
        );
        assert!(with(code(), "GPU_TIMING_TIMER", "cupti").unwrap_err().to_string().contains("budget"));
    }

    #[test]
    fn a_bad_value_is_named() {
        let budgets = ["1", "0%", "-1%", "101%", "NaN%", "inf%", "%", "one%"].map(|value| ("GPU_TIMING_BUDGET", value));
        for (name, value) in budgets.into_iter().chain([("GPU_TIMING", "of"), ("GPU_TIMING_TIMER", "nsys")]) {
            let error = with(Profile::builder(), name, value).unwrap_err().to_string();
            assert!(error.starts_with(&format!("{name} is {value:?}: ")), "{error}");
        }
        assert!(resolve(Profile::builder().budget_percent(f64::NAN), |_| None).is_err());
    }
}
