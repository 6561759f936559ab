//! Works out the unit of a device's timestamps, from readings of the host's clock before and after commands.
//!
//! Each reading gives bounds on when its timestamps were taken. A busy host widens the bounds, but they still contain
//! the true time.

/// A clock this close to the host's is left as it is: the host's own may be slewing by as much.
const HONEST: Bounds = Bounds { low: 0.98, high: 1.02 };
/// How far a steady clock's rate may seem to change between two stretches.
const WANDER: f64 = 0.005;

/// A command's timestamps, with the host's time from before it was queued and after it had finished.
#[derive(Debug, Clone, Copy)]
pub(super) struct Reading {
    pub before_ns: u64,
    pub start: u64,
    pub end: u64,
    pub after_ns: u64,
}

impl Reading {
    fn window_ns(&self) -> u64 {
        self.after_ns - self.before_ns
    }
}

/// Turns a device's timestamps into nanoseconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Scale {
    Nanoseconds,
    /// Timestamps are counted from `origin`, since an `f64` cannot hold them whole.
    Counts {
        ns_each: f64,
        origin: u64,
    },
}

impl Scale {
    /// Only differences between results have a meaning.
    pub fn ns(self, timestamp: u64) -> u64 {
        match self {
            Self::Nanoseconds => timestamp,
            Self::Counts { ns_each, origin } => {
                let after_origin_ns = (timestamp.wrapping_sub(origin) as i64 as f64 * ns_each).round() as i64;
                (1u64 << 63).wrapping_add_signed(after_origin_ns)
            }
        }
    }

    pub fn ns_each(self) -> f64 {
        if let Self::Counts { ns_each, .. } = self { ns_each } else { 1.0 }
    }
}

/// The least and the most nanoseconds that one count can be.
#[derive(Debug, Clone, Copy)]
struct Bounds {
    low: f64,
    high: f64,
}

impl Bounds {
    /// The bounds that two readings give. Each timestamp may be up to `tick` counts earlier than the true time.
    fn between(earlier: Reading, later: Reading, tick: f64) -> Self {
        let counts = later.end.wrapping_sub(earlier.end) as i64 as f64;
        let least_ns = later.before_ns.saturating_sub(earlier.after_ns) as f64;
        let most_ns = (later.after_ns - earlier.before_ns) as f64;
        Self { low: least_ns / (counts + tick).max(f64::MIN_POSITIVE), high: most_ns / (counts - tick).max(0.0) }
    }

    fn meets(self, other: Self) -> bool {
        self.low <= other.high && other.low <= self.high
    }

    fn is_within(self, share: f64) -> bool {
        self.high.is_finite() && self.high <= self.low * (1.0 + share)
    }
}

/// What the readings so far show.
#[derive(Debug, PartialEq)]
pub(super) enum Finding {
    Steady(Scale),
    Unsteady,
    /// Readings that lie further apart are needed.
    Unsure,
}

/// Decides the unit from bursts of readings, each taken some time after the one before. The longer the bursts span, the
/// less precision it demands before deciding.
pub(super) fn judge(bursts: &[Vec<Reading>]) -> Finding {
    let tightest = |burst: &Vec<Reading>| burst.iter().copied().min_by_key(Reading::window_ns);
    let best: Vec<_> = bursts.iter().filter_map(tightest).collect();
    let &[first, .., middle, last] = &best[..] else { return Finding::Unsure };
    let (Some(tick), spanned_ms) = (least_step(bursts), (last.before_ns - first.after_ns) / 1_000_000) else {
        return Finding::Unsure;
    };
    let [whole, early, late] =
        [(first, last), (first, middle), (middle, last)].map(|(one, other)| Bounds::between(one, other, tick));
    if [whole, early, late].iter().all(|bounds| bounds.meets(HONEST)) {
        let is_enough = whole.is_within(if spanned_ms < 50 { 0.02 } else { 0.5 });
        return if is_enough { Finding::Steady(Scale::Nanoseconds) } else { Finding::Unsure };
    }
    let loose = Bounds { low: early.low * (1.0 - WANDER), high: early.high * (1.0 + WANDER) };
    // A clock that stops while the device is idle looks slow. Scaling it would make commands longer than the host
    // waited for them, so check for that.
    let fits = |reading: &Reading| {
        (reading.end.saturating_sub(reading.start) as f64 - tick) * whole.low * HONEST.low <= reading.window_ns() as f64
    };
    if !loose.meets(late) || !bursts.iter().flatten().all(fits) {
        return Finding::Unsteady;
    }
    if whole.meets(HONEST) || !whole.is_within(if spanned_ms < 200 { 0.002 } else { 0.008 }) {
        return Finding::Unsure;
    }
    Finding::Steady(Scale::Counts { ns_each: whole.low.midpoint(whole.high), origin: first.end })
}

/// The timer's tick is no longer than this. `None` if the timer has not moved.
fn least_step(bursts: &[Vec<Reading>]) -> Option<f64> {
    let mut stamps: Vec<_> = bursts.iter().flatten().flat_map(|reading| [reading.start, reading.end]).collect();
    tiny_sort::stable::sort(&mut stamps);
    stamps.windows(2).map(|pair| pair[1] - pair[0]).filter(|&step| step > 0).min().map(|step| step as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Adds bursts until there is a finding. The host is held up for as much as `delay_ns` on each side of a command.
    fn find(clock: impl Fn(u64) -> u64, delay_ns: u64, seed: u64) -> Finding {
        let (mut random, mut now_ns, mut bursts) = (fastrand::Rng::with_seed(seed), 0, Vec::new());
        while now_ns < 20_000_000_000 {
            let read = |_| {
                let (before_ns, start_ns) = (now_ns, now_ns + random.u64(..delay_ns));
                now_ns = start_ns + 2_000 + random.u64(..delay_ns);
                Reading { before_ns, start: clock(start_ns), end: clock(start_ns + 2_000), after_ns: now_ns }
            };
            bursts.push((0..4).map(read).collect());
            match judge(&bursts) {
                Finding::Unsure => now_ns += now_ns.max(1_000_000),
                finding => return finding,
            }
        }
        Finding::Unsure
    }

    const DELAYS_NS: [u64; 3] = [10_000, 500_000, 20_000_000];

    #[test]
    fn an_honest_clock_is_left_alone_however_coarse_it_is_and_however_busy_the_host() {
        for (tick_ns, delay_ns) in [1, 1024, 1_000_000, 15_625_000].into_iter().flat_map(|t| DELAYS_NS.map(|d| (t, d)))
        {
            for seed in 0..50 {
                let finding = find(|ns| (ns + (1 << 60)) / tick_ns * tick_ns, delay_ns, seed);
                assert_eq!(finding, Finding::Steady(Scale::Nanoseconds), "{tick_ns} {delay_ns} {seed}");
            }
        }
    }

    #[test]
    fn other_units_are_scaled_within_half_a_percent() {
        for (unit_ns, delay_ns) in [125.0 / 3.0, 2.0, 1000.0, 0.001].into_iter().flat_map(|u| DELAYS_NS.map(|d| (u, d)))
        {
            for seed in 0..50 {
                let clock = |ns| (ns as f64 / unit_ns) as u64 + (1 << 60);
                let Finding::Steady(scale) = find(clock, delay_ns, seed) else { panic!("{unit_ns} {delay_ns} {seed}") };
                let second_ns = scale.ns(clock(1_000_000_000)) - scale.ns(clock(0));
                assert!(second_ns.abs_diff(1_000_000_000) < 5_000_000, "{unit_ns} {delay_ns} {seed}: {scale:?}");
            }
        }
    }

    #[test]
    fn a_clock_with_no_steady_rate_gets_no_scale() {
        let (quickening, backward) = (|ns| ns * ns / 1000, |ns| u64::MAX - ns);
        assert_eq!(find(quickening, 10_000, 0), Finding::Unsteady);
        assert!(!matches!(find(backward, 10_000, 0), Finding::Steady(_)));
        assert_eq!(find(|_| 7, 10_000, 0), Finding::Unsure);
    }

    #[test]
    fn a_clock_that_runs_only_during_commands_gets_no_scale() {
        let reading = |index: u64, before_ns| Reading {
            before_ns,
            start: index * 2_001,
            end: index * 2_001 + 2_000,
            after_ns: before_ns + 10_000,
        };
        let bursts: Vec<_> = (0..3).map(|index| vec![reading(index, index * 100_000_000)]).collect();
        assert_eq!(judge(&bursts), Finding::Unsteady);
    }
}
