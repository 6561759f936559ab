//! A region's mean times for one call, as comparisons and trackers use them.

use crate::record::{KernelRow, RegionRow};

impl KernelRow {
    #[doc(hidden)]
    pub fn mean_ns(&self) -> Option<f64> {
        (self.launches > 0).then(|| self.total_ns as f64 / self.launches as f64)
    }
}

impl RegionRow {
    #[doc(hidden)]
    pub fn span_per_call_ns(&self) -> Option<f64> {
        self.span_mean_ns.or(self.per_call(self.span_total_ns))
    }

    #[doc(hidden)]
    pub fn busy_per_call_ns(&self) -> Option<f64> {
        self.per_call(self.busy_total_ns)
    }

    /// A total that is not an estimate covers only the timed calls. Commands have times even where no span has one.
    fn per_call(&self, total_ns: Option<u64>) -> Option<f64> {
        let calls = if self.estimated || self.timed_calls == 0 { self.calls } else { self.timed_calls };
        total_ns.filter(|_| calls > 0).map(|total_ns| total_ns as f64 / calls as f64)
    }
}
