//! A benchmark's definition with its code, and the public way to make one.

use base::Result;
use results::{AxisValue, Settings};

use super::definition::group;
use super::{AxisSpec, Call, Definition, Dimension, Kind, MAX_STATES};

type Declare<'a> = Box<dyn Fn(&mut Definition) + 'a>;
type Body<'a> = Box<dyn FnMut(&mut Call) -> Result<()> + 'a>;

pub struct Function<'a> {
    pub definition: Definition,
    /// Completes the definition. An attribute's axes are the user's expressions, which only a plan needs evaluated.
    pub declare: Option<Declare<'a>>,
    pub body: Body<'a>,
}

impl Function<'_> {
    /// The definition, complete and checked.
    pub fn define(&self) -> Result<Definition> {
        let mut definition = self.definition.clone();
        if let Some(declare) = &self.declare {
            declare(&mut definition);
        }
        definition.checked()
    }
}

/// The definitions of one kind, with those that share a name together.
pub(crate) fn catalog(functions: &[Function], kind: Kind) -> Result<Vec<Vec<Definition>>> {
    group(functions.iter().filter(|it| it.definition.kind == kind).map(Function::define).collect::<Result<_>>()?)
}

/// Gives axes and settings to a benchmark that [`Suite::add`](crate::Suite::add) has added. Mistakes are reported when
/// the suite runs, before anything is measured.
pub struct BenchmarkBuilder<'s>(pub(super) &'s mut Definition);

impl BenchmarkBuilder<'_> {
    /// Adds an axis. The benchmark is measured at every combination of its axes' values.
    pub fn axis<T: AxisValue>(&mut self, name: &str, values: impl IntoIterator<Item = T>) -> &mut Self {
        let rows = values.into_iter().take(MAX_STATES + 1).map(|value| vec![value.to_value()]).collect();
        self.0.dimensions.push(Dimension { axes: vec![AxisSpec::of::<T>(name, name)], rows });
        self
    }

    /// Ranks the values of `axis` against each other, and gives each one's time relative to that at `value`.
    pub fn baseline(&mut self, axis: &str, value: impl AxisValue) -> &mut Self {
        self.0.declared_baseline.push((axis.to_owned(), value.to_value()));
        self
    }

    /// Measures it with these settings, in place of the defaults.
    pub fn settings(&mut self, settings: Settings) -> &mut Self {
        self.0.settings = settings;
        self
    }
}

impl std::fmt::Debug for BenchmarkBuilder<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("BenchmarkBuilder").field(&self.0.name).finish()
    }
}
