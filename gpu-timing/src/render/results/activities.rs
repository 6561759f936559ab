//! The kernels, copies and memsets of each state, for `--timer cupti`.

use crate::render::table::{Column, Table};
use crate::render::units;
use crate::results::{Benchmark, State};

pub(super) fn table(benchmark: &Benchmark, device: usize) -> Option<Table> {
    let states = benchmark.states.iter().filter(|state| state.device == device);
    let rows: Vec<_> = states
        .filter_map(|state| Some((state, state.report.measurement()?)))
        .flat_map(|(state, times)| times.activities.iter().map(move |activity| (state, activity)))
        .collect();
    let point = rows.iter().map(|(state, _)| State::label(&state.point));
    let name = rows.iter().map(|(_, activity)| match activity.launches {
        1 => activity.name.clone(),
        launches => format!("{} ({launches} more, together)", activity.name),
    });
    let time = Column::numbers("Cold", rows.iter().map(|(_, activity)| units::time(activity.median_s)));
    let mut keys = vec![Column::text("State", point), Column::text("Kernel, copy or memset", name)];
    keys.retain(|column| !column.is_blank());
    (!rows.is_empty()).then(|| Table { keys, values: vec![time] })
}
