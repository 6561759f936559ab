//! Makes regions of the `tracing` crate's spans.

use std::cell::RefCell;

use device::Target;
use tracing_core::Subscriber;
use tracing_core::span::Id;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use crate::guard::Region;
use crate::live::{self, Parent};

/// A layer for the [`tracing`](https://docs.rs/tracing) crate that makes each span a region of the same name.
///
/// Each time a span is entered is one call. A span that is entered on a thread with no open region goes under the row
/// of its parent span, so a spawned task keeps its parent. Choose spans with the usual filters.
///
/// ```
/// use gpu_timing::{Profile, RegionLayer};
/// use tracing_subscriber::prelude::*;
///
/// # fn main() -> gpu_timing::Outcome {
/// tracing_subscriber::registry().with(RegionLayer::new()).init();
/// let profile = Profile::start()?;
/// tracing::info_span!("attention").in_scope(|| { /* launch kernels */ });
/// assert_eq!(profile.finish()?.regions[0].path, ["attention"]);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Default)]
pub struct RegionLayer {
    on: Option<Target>,
}

impl RegionLayer {
    /// Each region has the target of the one around it, or else the host. Under `Timing::Cupti` it
    /// gets its kernels all the same.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Times every span on this stream or queue.
    #[must_use]
    pub fn on(target: impl Into<Target>) -> Self {
        Self { on: Some(target.into()) }
    }
}

thread_local! {
    /// Each with the address of its layer, since the spans of two subscribers can have the same id.
    static ENTERED: RefCell<Vec<(usize, Id, Region)>> = const { RefCell::new(Vec::new()) };
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for RegionLayer {
    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        let Some(span) = live::is_on().then(|| context.span(id)).flatten() else { return };
        let parent = live::innermost()
            .or_else(|| span.scope().skip(1).find_map(|outer| outer.extensions().get::<Parent>().cloned()));
        let region = Region::of(live::open_under(parent, span.name(), self.on.clone(), None));
        if let Some(own) = live::innermost() {
            span.extensions_mut().replace(own);
        }
        let _ = ENTERED.try_with(|entered| entered.borrow_mut().push((self.address(), id.clone(), region)));
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        let _closed = ENTERED.try_with(|entered| {
            let mut entered = entered.borrow_mut();
            let index = entered.iter().rposition(|(layer, span, _)| (*layer, span) == (self.address(), id))?;
            Some(entered.remove(index))
        });
    }
}

impl RegionLayer {
    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}
