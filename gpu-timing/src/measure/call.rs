//! The measurement as a plain call.

use std::marker::PhantomData;

use super::stopping::Criterion;
use super::work::Closures;
use super::{is_optimised, method};
use crate::device::{Command, Target, command::Sealed};
use crate::error::{Error, Outcome, bail, error};
use crate::results::{Doubt, DoubtKind, Measurement, Settings, Status};

/// Measures `work` on `target` as [`Bench::run`](crate::Bench::run) does, with no attribute and no
/// [`main!`](crate::main). It is for autotuners, and for benches under another harness.
///
/// `work` queues one repetition and does not wait for it. It is called an unspecified number of times. On
/// OpenCL it should return its command's `Event`, or a `Vec<Event>`. It runs in this process, so nothing
/// contains a crash or ends a hang.
///
/// ```
/// use gpu_timing::Host;
///
/// let values = vec![1.0f32; 4096];
/// let mut best = (f64::INFINITY, 0);
/// for chunk in [8, 64] {
///     let sum = || Ok(values.chunks(chunk).map(|part| part.iter().sum::<f32>()).sum::<f32>());
///     let time = gpu_timing::measure(Host, sum)?.cold.quoted_s();
///     if time < best.0 {
///         best = (time, chunk);
///     }
/// }
/// # Ok::<(), gpu_timing::Error>(())
/// ```
///
/// # Errors
/// If the work or the driver fails, or the work does not reach `target`.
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
    mut work: impl FnMut() -> Outcome<W>,
) -> Result<Measurement, Error> {
    settings.check().map_err(Error::new)?;
    Criterion::chosen(settings)?;
    if settings.profile {
        bail!("`profile` takes no times: to run the work once under a profiler, call it yourself");
    }
    let target = target.into();
    let (device, mut sampler) = (target.queue().device()?, target.queue().sampler()?);
    let (reset, backend) = (None::<fn(&mut ()) -> Outcome>, PhantomData::<AnyBackend>);
    let mut work = Closures { data: &mut (), reset, work: move |(): &mut ()| work(), backend };
    match method::measure(&mut *sampler, &mut work, settings, &device).map_err(|cause| error!("{cause}"))? {
        Status::Measured(mut measurement) => {
            if measurement.on_host && !is_optimised(work) {
                measurement.doubts.push(Doubt::of(DoubtKind::Unoptimised));
            }
            if settings.hang_timeout != Settings::default().hang_timeout {
                let cause = "`hang_timeout` needs a benchmark's worker, and this work runs in the caller's process";
                measurement.doubts.push(Doubt::because(DoubtKind::IgnoredSetting, cause));
            }
            Ok(*measurement)
        }
        Status::Skipped(cause) | Status::Failed(cause) => bail!("the work was not measured: {cause}"),
    }
}

/// A [`Target`] says only at run time which backend it is, so what the work returns is told by its type.
struct AnyBackend;

impl<W: 'static> Sealed<AnyBackend> for W {
    fn has_costly_drop() -> bool {
        #[cfg(feature = "opencl")]
        if events::are_in::<W>() {
            return false;
        }
        #[cfg(feature = "cuda")]
        return <W as Sealed<crate::Cuda>>::has_costly_drop();
        #[cfg(not(feature = "cuda"))]
        std::mem::needs_drop::<W>()
    }

    #[cfg_attr(not(feature = "opencl"), allow(unused))]
    fn split(self, commands: &mut Vec<Command>) -> Option<Self> {
        let mut value = Some(self);
        #[cfg(feature = "opencl")]
        events::take(&mut value, commands);
        value
    }
}

#[cfg(feature = "opencl")]
mod events {
    use std::any::{Any, TypeId};

    use opencl3::event::Event;

    use super::{Command, Sealed};

    macro_rules! holders {
        ($($type:ty),*) => {
            pub fn are_in<W: 'static>() -> bool {
                [$(TypeId::of::<$type>()),*].contains(&TypeId::of::<W>())
            }

            /// Moves the events out of an `Option` of one of these types.
            #[inline]
            pub fn take(value: &mut dyn Any, commands: &mut Vec<Command>) {
                $(if let Some(events) = value.downcast_mut::<Option<$type>>().and_then(Option::take) {
                    Sealed::<crate::OpenCl>::split(events, commands);
                })*
            }
        };
    }

    holders!(Event, Vec<Event>, Command, Vec<Command>);
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::Host;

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
            (Settings { timeout: f64::NAN, ..Settings::default() }, "`timeout`"),
            (Settings { stopping_criterion: "never".into(), ..Settings::default() }, "never"),
            (Settings { profile: true, ..Settings::default() }, "takes no times"),
            (Settings { skip_time: Some(100.0), ..Settings::default() }, "skip time"),
        ] {
            let error = measure_with(Host, &settings, || Ok(())).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
