//! Chooses which calls to time, so that timing stays within a share of the run's time.
//!
//! Each row on each thread may spend the same share, so rare regions are always timed and frequent ones are sampled.
//! That share is the budget, divided by the number of rows that are using theirs.

use std::sync::Mutex;
use std::time::Instant;

use base::lock;

/// What timing a host region costs: two clock reads and the bookkeeping.
pub(super) const HOST_COST_NS: f64 = 150.0;

/// A row's pace is measured again after this many timed calls, or [`MOST_CALLS_A_WINDOW`] calls of any kind.
const TIMED_CALLS_A_WINDOW: u64 = 8;
const MOST_CALLS_A_WINDOW: u64 = 1024;
/// How much of the earlier windows a row's pace remembers.
const MEMORY: f64 = 0.75;
/// How far back the count of rows looks, in time and in windows of the row that asks.
const LOOK_BACK_NS: f64 = 50e6;
const LOOK_BACK_WINDOWS: f64 = 8.0;
/// How much of the budget is used until a debt is paid off.
const WHILE_IN_DEBT: f64 = 0.7;

pub(super) struct Budget {
    pub share: f64,
    demand: Mutex<Demand>,
}

/// Two sums that fade alike. Their ratio is how many rows are spending a full share.
struct Demand {
    used_ns: f64,
    elapsed_ns: f64,
    updated: Instant,
    /// What has been spent beyond the budget, as on every row's first calls.
    debt_ns: f64,
}

impl Budget {
    pub fn new(share: f64, now: Instant) -> Self {
        Self { share, demand: Mutex::new(Demand { used_ns: 0.0, elapsed_ns: 0.0, updated: now, debt_ns: 0.0 }) }
    }

    /// Books a row's window, for `used_ns` of which it spent a full share. Returns its share from now on.
    fn settle(&self, spent_ns: f64, used_ns: f64, window_ns: f64, now: Instant) -> f64 {
        let demand = &mut *lock(&self.demand);
        let step_ns = now.duration_since(demand.updated).as_nanos() as f64;
        let kept = (-step_ns / LOOK_BACK_NS.max(LOOK_BACK_WINDOWS * window_ns)).exp();
        demand.used_ns = demand.used_ns * kept + used_ns;
        demand.elapsed_ns = demand.elapsed_ns * kept + step_ns;
        demand.updated = demand.updated.max(now);
        demand.debt_ns = (demand.debt_ns + spent_ns - self.share * step_ns).max(-self.share * demand.elapsed_ns);
        let share = if demand.debt_ns > 0.0 { self.share * WHILE_IN_DEBT } else { self.share };
        share / (demand.used_ns / demand.elapsed_ns.max(1.0)).max(1.0)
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
    /// Of the time, what it may spend.
    share: f64,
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
            share: 1.0,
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
        if self.phase > self.threshold { 0 } else { self.stride }
    }

    #[cold]
    fn next_window(&mut self, budget: &Budget, cost_ns: f64, now: Instant) {
        let window_ns = now.duration_since(self.window_began).as_nanos() as f64;
        let spent_ns = self.calls as f64 / self.stride as f64 * cost_ns;
        let used_ns = (spent_ns / self.share.min(budget.share)).min(window_ns);
        self.share = budget.settle(spent_ns, used_ns, window_ns, now);
        self.remembered_ns = self.remembered_ns * MEMORY + window_ns;
        self.remembered_calls = self.remembered_calls * MEMORY + self.calls as f64;
        let allowed_ns_a_call = self.share * self.remembered_ns.max(1.0) / self.remembered_calls;
        self.stride = ((cost_ns / allowed_ns_a_call).ceil() as u64).clamp(1, 1 << 24);
        self.threshold = u64::MAX / self.stride;
        (self.window_began, self.calls) = (now, 0);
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
