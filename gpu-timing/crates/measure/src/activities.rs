//! Gathers each sample's kernels, copies and memsets into rows.

use std::collections::HashMap;

use base::{kernel_name, make};
use device::api::Activity;
use results::{ActivityTime, median};

#[derive(Default)]
pub(super) struct Activities {
    rows: Vec<Row>,
    /// Each row's position, by its name and how many of that name came before it in the call.
    positions: HashMap<(String, usize), usize>,
    /// The sum of each sample's.
    busy_s: Vec<f64>,
}

struct Row {
    name: String,
    launches: usize,
    /// Its time in each sample that had it.
    times_s: Vec<f64>,
}

impl Activities {
    /// A call of up to `most_rows` launches has a row for each, and a longer one a row for each name.
    pub fn add(&mut self, sample: &[Activity], most_rows: usize) {
        let mut launches = HashMap::new();
        for (at, Activity { name, seconds }) in sample.iter().enumerate() {
            let earlier = if sample.len() > most_rows { &[] } else { &sample[..at] };
            let key = (name.clone(), earlier.iter().filter(|other| other.name == *name).count());
            let position = *self.positions.entry(key).or_insert_with(|| {
                self.rows.push(Row { name: name.clone(), launches: 0, times_s: Vec::new() });
                self.rows.len() - 1
            });
            let (row, launches) = (&mut self.rows[position], launches.entry(position).or_insert(0));
            *launches += 1;
            match row.times_s.last_mut().filter(|_| *launches > 1) {
                Some(total_s) => *total_s += seconds,
                None => row.times_s.push(*seconds),
            }
            row.launches = row.launches.max(*launches);
        }
        self.busy_s.push(sample.iter().map(|activity| activity.seconds).sum());
    }

    /// A call's typical sum, if any was traced.
    pub fn busy_s(&self, by_mean: bool) -> Option<f64> {
        let mean_s = results::mean_of_all(self.busy_s.iter().copied().map(Some))?;
        Some(if by_mean { mean_s } else { median(&self.busy_s) })
    }

    pub fn times(&self) -> Vec<ActivityTime> {
        let time = |row: &Row| {
            make!(ActivityTime {
                name: kernel_name::without_parameters(&row.name),
                launches: row.launches,
                median_s: median(&row.times_s),
            })
        };
        self.rows.iter().map(time).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_launch_has_a_row_unless_there_are_too_many() {
        let rows = |most_rows| {
            let mut activities = Activities::default();
            for scale in [1.0, 4.0, 2.0] {
                let activity = |name: &str, seconds: f64| Activity { name: name.into(), seconds: seconds * scale };
                let sample = [activity("_Z4axpyIfEvPT_", 1.0), activity("f", 5.0), activity("_Z4axpyIfEvPT_", 2.0)];
                activities.add(&sample, most_rows);
            }
            assert_eq!(activities.busy_s(false), Some(16.0));
            let row = |row: ActivityTime| format!("{} {} {}", row.name, row.launches, row.median_s);
            activities.times().into_iter().map(row).collect::<Vec<_>>()
        };
        assert_eq!(rows(3), ["axpy<float> 1 2", "f 1 10", "axpy<float> 1 4"]);
        assert_eq!(rows(2), ["axpy<float> 2 6", "f 1 10"]);
    }
}
