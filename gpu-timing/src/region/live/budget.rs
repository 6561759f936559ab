//! Chooses which calls to time, so that timing stays within a share of the run's time.
//!
//! Each row on each thread may spend the same share, so rare regions are always timed and frequent ones are sampled.
//! That share is steered until all rows together spend the budget.

use std::sync::Mutex;
use std::time::Instant;

use crate::error::lock;

/// What timing a host region costs: two clock reads and the bookkeeping.
pub(super) const HOST_COST_NS: f64 = 150.0;

/// A row's pace is measured again after this many timed calls, or [`MOST_CALLS_A_WINDOW`] calls of any kind.
const TIMED_CALLS_A_WINDOW: u64 = 8;
const MOST_CALLS_A_WINDOW: u64 = 1024;
/// How much of the earlier windows a row's pace remembers.
const MEMORY: f64 = 0.75;
/// The rows' share is steered once this much time's budget is spent, or this much time has passed.
const STEERING_NS: f64 = 20e6;
/// One window in each row is too few to steer by.
const FEWEST_WINDOWS: u32 = 8;

pub(super) struct Budget {
    pub share: f64,
    steering: Mutex<Steering>,
}

struct Steering {
    row_share: f64,
    since: Instant,
    spent_ns: f64,
    windows: u32,
}

impl Budget {
    pub fn new(share: f64, now: Instant) -> Self {
        Self { share, steering: Mutex::new(Steering { row_share: share, since: now, spent_ns: 0.0, windows: 0 }) }
    }

    /// Books what a row spent, and returns the share that it may spend from now on.
    fn settle(&self, spent_ns: f64, now: Instant) -> f64 {
        let steering = &mut *lock(&self.steering);
        steering.spent_ns += spent_ns;
        steering.windows += 1;
        let elapsed_ns = now.duration_since(steering.since).as_nanos() as f64;
        if steering.windows >= FEWEST_WINDOWS && elapsed_ns.max(steering.spent_ns / self.share) >= STEERING_NS {
            // Rows take several windows to follow, so a full correction would overshoot.
            let correction = (self.share * elapsed_ns / steering.spent_ns).clamp(0.1, 2.0).sqrt();
            let row_share = (steering.row_share * correction).clamp(self.share * 1e-5, self.share);
            *steering = Steering { row_share, since: now, spent_ns: 0.0, windows: 0 };
        }
        steering.row_share
    }
}

/// One row's choices on one thread.
#[derive(Debug, Clone)]
pub(super) struct Sampler {
    /// One call in this many is timed.
    stride: u64,
    /// It advances by the golden ratio of a turn, and a call is timed when it lands in the first `1 / stride` of the
    /// turn. That visits each position in any period equally often, which every n-th call would not, and it does so
    /// more evenly than random choices.
    phase: u64,
    threshold: u64,
    window_began: Instant,
    calls: u64,
    timed_calls: u64,
    remembered_ns: f64,
    remembered_calls: f64,
}

impl Sampler {
    pub fn new(now: Instant) -> Self {
        Self {
            stride: 1,
            phase: 0,
            threshold: u64::MAX,
            window_began: now,
            calls: 0,
            timed_calls: 0,
            remembered_ns: 0.0,
            remembered_calls: 0.0,
        }
    }

    /// How many calls this one stands for, or 0 if it is not to be timed.
    #[inline]
    pub fn weigh(&mut self, budget: &Budget, cost_ns: f64, now: impl FnOnce() -> Instant) -> u64 {
        const GOLDEN_TURN: u64 = 0x9e37_79b9_7f4a_7c15;
        // By the count of calls, so that where a window ends does not depend on which calls were timed.
        if self.calls >= (TIMED_CALLS_A_WINDOW * self.stride).min(MOST_CALLS_A_WINDOW) {
            self.next_window(budget, cost_ns, now());
        }
        self.calls += 1;
        self.phase = self.phase.wrapping_add(GOLDEN_TURN);
        if self.phase > self.threshold {
            return 0;
        }
        self.timed_calls += 1;
        self.stride
    }

    #[cold]
    fn next_window(&mut self, budget: &Budget, cost_ns: f64, now: Instant) {
        let share = budget.settle(self.timed_calls as f64 * cost_ns, now);
        self.remembered_ns = self.remembered_ns * MEMORY + now.duration_since(self.window_began).as_nanos() as f64;
        self.remembered_calls = self.remembered_calls * MEMORY + self.calls as f64;
        let allowed_ns_a_call = share * self.remembered_ns.max(1.0) / self.remembered_calls;
        self.stride = ((cost_ns / allowed_ns_a_call).ceil() as u64).clamp(1, 1 << 24);
        self.threshold = u64::MAX / self.stride;
        (self.window_began, self.calls, self.timed_calls) = (now, 0, 0);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const COST_NS: f64 = 5_000.0;

    /// Runs rows in turn on a virtual clock. Gives the share spent, and the first row's estimated and true totals.
    fn simulate(rows: usize, steps: u64, call_ns: impl Fn(u64) -> u64) -> (f64, f64, f64) {
        let began = Instant::now();
        let (budget, mut samplers) = (Budget::new(0.01, began), vec![Sampler::new(began); rows]);
        let (mut now_ns, mut spent_ns, mut weights, mut weighted_ns, mut true_ns) = (0, 0.0, 0, 0, 0);
        for step in 0..steps {
            for (row, sampler) in samplers.iter_mut().enumerate() {
                let weight = sampler.weigh(&budget, COST_NS, || began + Duration::from_nanos(now_ns));
                spent_ns += if weight > 0 { COST_NS } else { 0.0 };
                now_ns += call_ns(step);
                if row == 0 {
                    (weights, weighted_ns) = (weights + weight, weighted_ns + weight * call_ns(step));
                    true_ns += call_ns(step);
                }
            }
        }
        (spent_ns / now_ns as f64, weighted_ns as f64 * steps as f64 / weights as f64, true_ns as f64)
    }

    #[test]
    fn any_number_of_rows_spends_about_the_budget() {
        for rows in [1, 3, 20, 100] {
            let (spent, ..) = simulate(rows, 400_000 / rows as u64, |_| 20_000);
            assert!((0.007..0.0115).contains(&spent), "{rows} rows spent {spent}");
        }
    }

    #[test]
    fn periodic_work_does_not_bias_the_total() {
        for period in [2, 3, 5, 8, 10, 13, 16, 20, 25, 50] {
            let (_, estimate, truth) = simulate(1, 200_000, |step| if step % period == 0 { 100_000 } else { 10_000 });
            assert!((estimate / truth - 1.0).abs() < 0.02, "period {period}: {estimate} for {truth}");
        }
    }

    #[test]
    fn a_change_of_pace_does_not_bias_the_total() {
        let (_, estimate, truth) = simulate(1, 200_000, |step| if step < 150_000 { 2_000 } else { 400_000 });
        assert!((estimate / truth - 1.0).abs() < 0.02, "{estimate} for {truth}");
    }

    #[test]
    fn slow_regions_are_timed_every_time() {
        let (spent, estimate, truth) = simulate(1, 1000, |step| 1_000_000 + step);
        assert_eq!((estimate, (spent * truth / COST_NS).round()), (truth, 1000.0));
    }
}
