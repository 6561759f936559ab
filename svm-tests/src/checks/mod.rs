//! The checks. Memory is poisoned before it is written, and every value depends on its index.

mod allocation;
mod arguments;
mod commands;
mod concurrency;
mod enqueue;
mod lists;
mod sharing;

use std::fmt::Debug;

pub use allocation::*;
pub use arguments::*;
pub use commands::*;
pub use concurrency::*;
pub use enqueue::*;
use gpu_timing::Outcome;
pub use lists::*;
pub use sharing::*;

const KERNELS: &str = include_str!("../kernels/svm.cl");

/// What memory holds where nothing should have been written.
const POISON: u32 = 0xdead_beef;

/// Words that all differ, and differ from those of another `seed`.
fn pattern(seed: u32, len: usize) -> Vec<u32> {
    (0..len as u32).map(|index| (index + (seed << 24) + 1).wrapping_mul(0x9e37_79b1)).collect()
}

/// The kernels' `mix`. Two mixes give another result in the other order.
fn mix(value: u32, with: u32) -> u32 {
    value.wrapping_mul(31).wrapping_add(with)
}

fn same<T: PartialEq + Debug>(what: &str, found: &[T], expected: &[T]) -> Outcome {
    assert_eq!(found.len(), expected.len());
    let wrong: Vec<_> = (0..found.len()).filter(|&index| found[index] != expected[index]).collect();
    let Some(&first) = wrong.first() else { return Ok(()) };
    let (count, len, found, expected) = (wrong.len(), found.len(), &found[first], &expected[first]);
    Err(format!("{what}: {count} of {len} values are wrong; number {first} is {found:x?}, not {expected:x?} (hex)")
        .into())
}

/// Fails the check with a message, unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(format!($($message)*).into());
        }
    };
}

use ensure;
