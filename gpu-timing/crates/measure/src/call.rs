//! The measurement as a plain call.

use base::{Error, Outcome};
use device::Target;
use results::{Measurement, Settings};

use crate::Measurer;

/// Measures `work` on `target` as [`Bench::run`](crate::Bench::run) does, with no attribute and no
/// `main!`. It is short for [`Measurer::measure`], and is for benches under another harness.
///
/// `work` queues one repetition and does not wait for it. It is called an unspecified number of times. On
/// OpenCL it should return its command's `Event`, or a `Vec<Event>`. It runs in this process, so nothing
/// contains a crash or ends a hang.
///
/// ```
/// use gpu_timing::Host;
///
/// let values = vec![1.0f32; 4096];
/// let times = gpu_timing::measure(Host, || Ok(values.iter().sum::<f32>()))?;
/// println!("{} s", times.cold.quoted_s());
/// # Ok::<(), gpu_timing::Error>(())
/// ```
///
/// # Errors
/// If the work or the driver fails, or no timer can see all of the work.
pub fn measure<W: 'static>(target: impl Into<Target>, work: impl FnMut() -> Outcome<W>) -> Result<Measurement, Error> {
    measure_with(target, &Settings::default(), work)
}

/// [`measure`](fn@measure), with settings of your own.
///
/// ```
/// let mut settings = gpu_timing::Settings::default();
/// settings.no_batch = true;
/// settings.parameters.insert("max-time".into(), 0.05);
/// let times = gpu_timing::measure_with(gpu_timing::Host, &settings, || Ok("text".repeat(100)))?;
/// assert!(times.hot.is_none());
/// # Ok::<(), gpu_timing::Error>(())
/// ```
///
/// # Errors
/// As for [`measure`](fn@measure), and if a setting is out of range, or asks for no time (`profile`, or a
/// `skip_time` that the work is under).
pub fn measure_with<W: 'static>(
    target: impl Into<Target>,
    settings: &Settings,
    work: impl FnMut() -> Outcome<W>,
) -> Result<Measurement, Error> {
    Measurer::with_settings(target, settings.clone())?.measure(work)
}

#[cfg(test)]
mod tests {
    use base::make;

    use std::time::Duration;

    use super::*;
    use device::Host;

    #[test]
    fn host_work_is_measured() {
        let mut settings = Settings::default();
        settings.parameters.insert("max-time".into(), 0.02);
        let times = measure_with(Host, &settings, || {
            std::thread::sleep(Duration::from_millis(1));
            Ok(())
        })
        .unwrap();
        assert!(times.on_host && times.hot.is_none() && times.cold.median_s >= 0.99e-3, "{times:?}");
    }

    #[test]
    fn failed_work_and_settings_that_give_no_time_are_errors() {
        assert_eq!(measure(Host, || Outcome::<()>::Err("no memory".into())).unwrap_err().to_string(), "no memory");
        for (settings, words) in [
            (make!(Settings { timeout: f64::NAN }), "`timeout`"),
            (make!(Settings { stopping_criterion: "never".into() }), "never"),
            (make!(Settings { profile: true }), "takes no times"),
            (make!(Settings { skip_time: Some(100.0) }), "skip time"),
        ] {
            let error = measure_with(Host, &settings, || Ok(())).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
