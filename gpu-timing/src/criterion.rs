//! The macro that adds a stopping criterion.

/// Makes a [`StoppingCriterion`](crate::StoppingCriterion) available by its name, and its parameters as flags.
#[macro_export]
macro_rules! register_criterion {
    ($criterion:ty) => {
        $crate::__private::inventory::submit!($crate::__private::Criterion::of::<$criterion>());
    };
}
