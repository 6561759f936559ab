//! Tells whether the user's code was optimised.

use std::hint::black_box;

/// Whether the crate that defines `T` is optimised, which no `cfg` tells.
///
/// A generic function is compiled with the crate that uses it. Any optimisation turns this one's
/// recursion into a loop, and the stack then does not grow.
pub fn is_optimised<T>(_: T) -> bool {
    #[inline(never)]
    fn stack_address() -> usize {
        let local = 0u8;
        black_box(&raw const local).addr()
    }

    #[inline(never)]
    #[allow(clippy::extra_unused_type_parameters)]
    fn descend<T>(depth: u32) -> usize {
        if depth == 0 { stack_address() } else { descend::<T>(depth - 1) }
    }

    descend::<T>(black_box(0)).abs_diff(descend::<T>(black_box(64))) < 256
}
