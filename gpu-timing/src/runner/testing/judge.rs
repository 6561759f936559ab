//! Runs a case, and judges it.

use measure::Mode;
use report::State;
use results::{Finished, Status};

use super::cases::Case;
use super::verdict::{Pass, Verdict};
use crate::suite::{Job, plan};

impl Case {
    /// Runs each point once, up to the first that fails in a way that is not known.
    pub fn run(&self, run: &mut dyn FnMut(Job) -> Finished) -> Verdict {
        let device = match (&self.obstacle, &self.device) {
            (None, Some(device)) => device,
            (obstacle, _) => return obstacle.clone().expect("a case with no device has an obstacle"),
        };
        let (mut total, mut skips, mut unseen) = (None, Vec::new(), self.deviations.clone());
        for point in plan::points(&self.definition.dimensions) {
            let at = if point.is_empty() { String::new() } else { format!(" at {}", State::label(&point)) };
            match run(Job::new(&self.definition, device, point, Mode::Once)) {
                Finished::Passed(time) => *total.get_or_insert_default() += time,
                Finished::Report(report) => match report.status {
                    Status::Failed(cause) => {
                        let failure = format!("{at}: {cause}");
                        if !self.deviations.iter().any(|known| failure.contains(known.fails_with)) {
                            return Verdict::Failed(format!("on {device}{failure}"));
                        }
                        unseen.retain(|known| !failure.contains(known.fails_with));
                    }
                    status => skips.push(status.reason().unwrap_or_default().to_owned()),
                },
            }
        }
        let points = plan::count(&self.definition.dimensions);
        if skips.len() == points {
            return Verdict::Ignored(skips.swap_remove(0));
        }
        if let Some(known) = unseen.first() {
            return Verdict::Failed(format!(
                "on {device}: it no longer fails with \"{}\": remove the known deviation at {}:{}, or narrow its `driver`",
                known.fails_with, known.file, known.line
            ));
        }
        if !self.deviations.is_empty() {
            let mut reasons: Vec<_> = self.deviations.iter().map(|known| known.reason).collect();
            reasons.dedup();
            return Verdict::Deviated(reasons.join("; "));
        }
        let skipped = skips.first().map(|reason| format!("{} of {points} points skipped: {reason}", skips.len()));
        Verdict::Passed(Pass { time: total.unwrap_or_default(), skipped })
    }
}
