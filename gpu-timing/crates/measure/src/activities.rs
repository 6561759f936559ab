//! Gathers each sample's kernels, copies and memsets into one row for each.

use base::{kernel_name, make};
use device::api::Activity;
use results::{ActivityTime, median};

#[derive(Default)]
pub(super) struct Activities(Vec<Row>);

struct Row {
    name: String,
    /// How many of this name came before it in the call.
    occurrence: usize,
    launches: usize,
    /// Its time in each sample that had it.
    times_s: Vec<f64>,
}

impl Activities {
    /// After `rows_a_name` launches of one kernel in a call, the rest are added up in one row.
    pub fn add(&mut self, sample: &[Activity], rows_a_name: usize) {
        let mut seen = std::collections::HashMap::new();
        for Activity { name, seconds } in sample {
            let before = *seen.entry(name).and_modify(|count| *count += 1).or_insert(0);
            let occurrence = before.min(rows_a_name);
            let index =
                self.0.iter().position(|row| (row.occurrence, &row.name) == (occurrence, name)).unwrap_or_else(|| {
                    self.0.push(Row { name: name.clone(), occurrence, launches: 1, times_s: Vec::new() });
                    self.0.len() - 1
                });
            let row = &mut self.0[index];
            match row.times_s.last_mut().filter(|_| before > rows_a_name) {
                Some(total) => *total += seconds,
                None => row.times_s.push(*seconds),
            }
            row.launches = row.launches.max(before - occurrence + 1);
        }
    }

    pub fn into_times(self) -> Vec<ActivityTime> {
        let time = |row: Row| {
            make!(ActivityTime {
                name: kernel_name::without_parameters(&row.name),
                launches: row.launches,
                median_s: median(&row.times_s),
            })
        };
        self.0.into_iter().map(time).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_launch_has_a_row_until_there_are_too_many() {
        let mut activities = Activities::default();
        for scale in [1.0, 3.0, 2.0] {
            let activity = |name: &str, seconds: f64| Activity { name: name.into(), seconds: seconds * scale };
            let mut sample = vec![activity("_Z4axpyIfEvPT_", 1.0), activity("f", 5.0), activity("_Z4axpyIfEvPT_", 2.0)];
            sample.extend((0..11).map(|_| activity("memset", 1.0)));
            activities.add(&sample, 8);
        }
        let times = activities.into_times();
        let rows: Vec<_> = times.iter().map(|row| (row.name.as_str(), row.launches, row.median_s)).collect();
        assert_eq!(rows[..4], [("axpy<float>", 1, 2.0), ("f", 1, 10.0), ("axpy<float>", 1, 4.0), ("memset", 1, 2.0)]);
        assert_eq!(rows[10..], [("memset", 1, 2.0), ("memset", 3, 6.0)]);
    }
}
