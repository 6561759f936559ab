//! What a run produces, as plain structs, and the file that holds them.

mod axis;
pub(crate) mod compare;
pub(crate) mod explanation;
pub(crate) mod file;
mod measurement;
pub(crate) mod merge;
mod meta;
mod nullable;
mod per_call;
mod repeats;
mod run;
pub(crate) mod settings;
mod state_id;
mod state_result;
pub(crate) mod statistics;

pub(crate) use axis::{Axis, AxisKind, Coordinate};
pub use axis::{AxisValue, Value};
pub use explanation::{ExplainedKernel, KernelFinding, KernelFindingKind};
pub(crate) use measurement::Rates;
pub use measurement::{ActivityTime, Doubt, DoubtKind, Interval, Measurement, Spread, Times};
pub(crate) use meta::{Meta, Narrowed, Pairing, Shard};
pub(crate) use repeats::ProcessTime;
pub(crate) use run::{Benchmark, Device, Headline, Report, State, Status, Workload};
pub use run::{Figure, Run};
pub use settings::{Method, Settings, Timing};
pub use state_id::StateId;
pub use state_result::StateResult;
