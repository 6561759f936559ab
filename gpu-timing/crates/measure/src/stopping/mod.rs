//! When to stop sampling.

mod entropy;
mod mean;
mod precision;
mod sample_count;
mod stdrel;

use std::collections::BTreeMap;

use base::{Result, bail, sorted};
use results::{Samples, Settings, Unevenness};

use self::mean::Mean;
use self::precision::{Limits, Precision};

/// A rule for when enough cold samples have been taken. `register_criterion!`
/// makes it available to `--stopping-criterion` and to the attribute.
///
/// ```
/// use gpu_timing::{Parameter, Parameters, StoppingCriterion};
///
/// struct Budget { left_s: f64 }
///
/// impl StoppingCriterion for Budget {
///     const NAME: &str = "budget";
///     const PARAMETERS: &[Parameter] = &[Parameter::new("budget-time", 0.1, "Seconds of samples to take")];
///
///     fn new(parameters: &Parameters) -> Self {
///         Self { left_s: parameters["budget-time"] }
///     }
///     fn add_sample(&mut self, seconds: f64) {
///         self.left_s -= seconds;
///     }
///     fn is_finished(&mut self) -> bool {
///         self.left_s <= 0.0
///     }
/// }
///
/// gpu_timing::register_criterion!(Budget);
/// ```
pub trait StoppingCriterion: Sized + 'static {
    /// What `--stopping-criterion` calls it.
    const NAME: &'static str;

    /// Its parameters. Each becomes a flag.
    const PARAMETERS: &'static [Parameter] = &[];

    /// Starts afresh, for one state.
    fn new(parameters: &Parameters) -> Self;

    /// Takes note of the next sample.
    fn add_sample(&mut self, seconds: f64);

    /// Whether to stop. It is asked after each sample, once there are `min_samples` of them.
    fn is_finished(&mut self) -> bool;
}

/// A number that tunes a [`StoppingCriterion`]. Its values are never negative.
#[derive(Debug, Clone, Copy)]
pub struct Parameter {
    #[doc(hidden)]
    pub name: &'static str,
    #[doc(hidden)]
    pub default: f64,
    #[doc(hidden)]
    pub help: &'static str,
}

impl Parameter {
    /// `name` is the flag's, without the leading hyphens.
    #[must_use]
    pub const fn new(name: &'static str, default: f64, help: &'static str) -> Self {
        Self { name, default, help }
    }
}

/// The values of a criterion's parameters. Index it by name; a name that was not declared panics.
#[derive(Debug, Clone)]
pub struct Parameters(BTreeMap<String, f64>);

impl std::ops::Index<&str> for Parameters {
    type Output = f64;

    fn index(&self, name: &str) -> &f64 {
        self.0.get(name).unwrap_or_else(|| panic!("`{name}` is not among the criterion's PARAMETERS"))
    }
}

/// Takes a sample, and says whether to stop if it is allowed to.
type BySample = Box<dyn FnMut(f64, bool) -> bool>;

/// A criterion as it is registered.
pub struct Criterion {
    pub name: &'static str,
    pub parameters: &'static [Parameter],
    start: fn(&Parameters) -> Kind,
}

inventory::collect!(Criterion);

impl Criterion {
    /// Erases the criterion's type.
    #[must_use]
    pub const fn of<C: StoppingCriterion>() -> Self {
        let start = |parameters: &Parameters| {
            let mut criterion = C::new(parameters);
            Kind::BySample(Box::new(move |seconds, may_stop| {
                criterion.add_sample(seconds);
                may_stop && criterion.is_finished()
            }))
        };
        Self { name: C::NAME, parameters: C::PARAMETERS, start }
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        static BUILT_IN: [Criterion; 4] = [
            Criterion {
                name: "precision",
                parameters: precision::PARAMETERS,
                start: |values| Kind::Precision(Precision::new(values)),
            },
            Criterion::of::<stdrel::StdRel>(),
            Criterion::of::<entropy::Entropy>(),
            Criterion::of::<sample_count::SampleCount>(),
        ];
        BUILT_IN.iter().chain(inventory::iter::<Self>)
    }

    /// The criterion that `settings` name, and the values of its parameters.
    pub fn chosen(settings: &Settings) -> Result<(&'static Self, Parameters)> {
        let name = &settings.stopping_criterion;
        let mut named = Self::all().filter(|criterion| criterion.name == name);
        let Some(criterion) = named.next() else {
            let names: Vec<_> = Self::all().map(|criterion| criterion.name).collect();
            bail!("there is no stopping criterion `{name}`: choose from {}", names.join(", "));
        };
        if named.next().is_some() {
            bail!("two stopping criteria are named `{name}`: change one's NAME");
        }
        let mut values = criterion.defaults();
        for (parameter, &value) in &settings.parameters {
            match (
                values.0.get_mut(parameter.as_str()),
                Self::all().find(|other| other.defaults().0.contains_key(parameter.as_str())),
            ) {
                (Some(_), _) if !(value >= 0.0 && value.is_finite()) => {
                    bail!("`{parameter}` must be a number from 0, not {value}")
                }
                (Some(slot), _) => *slot = value,
                (None, Some(owner)) => {
                    bail!(
                        "`{parameter}` belongs to the stopping criterion `{0}`, but `{name}` is in use: choose `{0}` too",
                        owner.name
                    )
                }
                (None, None) => bail!("no stopping criterion has a parameter `{parameter}`: `--help` lists them"),
            }
        }
        Ok((criterion, values))
    }

    fn defaults(&self) -> Parameters {
        Parameters(sorted::map(self.parameters.iter().map(|parameter| (parameter.name.into(), parameter.default))))
    }
}

enum Kind {
    Precision(Precision),
    Mean(Mean),
    BySample(BySample),
}

/// A criterion at work on one series of samples.
pub(super) struct Rule {
    kind: Kind,
    min_samples: usize,
}

impl Rule {
    pub fn cold(settings: &Settings) -> Result<Self> {
        let (criterion, parameters) = Criterion::chosen(settings)?;
        Ok(Self { kind: (criterion.start)(&parameters), min_samples: settings.fewest_samples() })
    }

    /// For samples of `calls` calls each. As in nvbench, the minimum counts calls.
    pub fn hot(settings: &Settings, calls: usize) -> Result<Self> {
        let kind = match (settings.batch_target_time, Self::cold(settings)?.kind) {
            (Some(mut left_s), _) => Kind::BySample(Box::new(move |seconds, may_stop| {
                left_s -= seconds * calls as f64;
                may_stop && left_s <= 0.0
            })),
            (None, precision @ Kind::Precision(_)) => precision,
            (None, _) => Self::cold(&Settings::default())?.kind,
        };
        Ok(Self { kind, min_samples: settings.fewest_samples().div_ceil(calls).max(2) }.hurried())
    }

    /// Stops at exactly this many samples.
    pub fn count(samples: usize) -> Self {
        Self { kind: Kind::BySample(Box::new(|_, may_stop| may_stop)), min_samples: samples }
    }

    /// For cold samples of work that may be uneven.
    pub fn uneven(settings: &Settings, sought: Unevenness) -> Result<Self> {
        Ok(Self {
            kind: Kind::Mean(Mean::new(Self::limits(settings)?, Some(sought))),
            min_samples: settings.fewest_samples(),
        })
    }

    /// For further samples of work that is uneven. `min_samples` must hold many of its costly calls.
    pub fn mean(settings: &Settings, min_samples: usize) -> Result<Self> {
        Ok(Self { kind: Kind::Mean(Mean::new(Self::limits(settings)?, None)), min_samples })
    }

    /// The user's limits if the criterion is `precision`, and otherwise its defaults.
    fn limits(settings: &Settings) -> Result<Limits> {
        match Self::cold(settings)?.kind {
            Kind::Precision(precision) => Ok(precision.limits),
            _ => Self::limits(&Settings::default()),
        }
    }

    pub fn is_by_mean(&self) -> bool {
        matches!(self.kind, Kind::Mean(_))
    }

    /// The same rule, which gives up on precision sooner.
    pub fn hurried(self) -> Self {
        match self.kind {
            Kind::Precision(precision) => Self { kind: Kind::Precision(precision.hurried()), ..self },
            _ => self,
        }
    }

    /// Adds as much of `round` to `samples` as is needed. When it is time to stop, it returns whether
    /// the criterion was met.
    pub fn add_round(
        &mut self,
        samples: &mut Samples,
        round: impl Iterator<Item = f64>,
        elapsed_s: f64,
        tick_s: f64,
        resolution_s: f64,
    ) -> Option<bool> {
        match &mut self.kind {
            Kind::Precision(precision) => {
                samples.push_round(round);
                (samples.values().len() >= self.min_samples)
                    .then(|| precision.verdict(samples, elapsed_s, tick_s, resolution_s))?
            }
            Kind::Mean(mean) => {
                samples.push_round(round);
                (samples.values().len() >= self.min_samples).then(|| mean.verdict(samples, elapsed_s, resolution_s))?
            }
            Kind::BySample(is_finished) => {
                let (mut count, mut finished) = (samples.values().len(), false);
                samples.push_round(round.take_while(|&seconds| {
                    let is_needed = !finished;
                    count += 1;
                    finished = finished || is_finished(seconds, count >= self.min_samples);
                    is_needed
                }));
                finished.then_some(true)
            }
        }
    }
}

#[cfg(test)]
mod tests;
