//! Data that shows a wrong index, and the comparison that finds it.

use std::fmt::Debug;

use bytemuck::Pod;
use gpu_timing::Outcome;

use crate::gpu::Gpu;

/// A device's buffer is checked in pieces of this size, because a fresh page of the host's memory costs more than
/// fetching and comparing what goes in it.
const PIECE_BYTES: usize = 16 << 20;

/// Words that all differ, and of which none is zero.
pub fn word(index: usize) -> u32 {
    (index as u32 + 1).wrapping_mul(2_654_435_761)
}

pub fn pattern(count: usize) -> Vec<u32> {
    (0..count).map(word).collect()
}

/// How many of `count` elements each of the host's threads takes.
pub fn threads_share(count: usize) -> Outcome<usize> {
    Ok(count.div_ceil(std::thread::available_parallelism()?.get()).max(1))
}

pub fn same<T: Copy + PartialEq + Debug + Sync>(found: &[T], expected: &[T]) -> Outcome {
    if found.len() != expected.len() {
        return Err(format!("the result has {} elements, and should have {}", found.len(), expected.len()).into());
    }
    if found == expected { Ok(()) } else { each(found, |index| expected[index]) }
}

/// Like [`same`], for a result too large to build twice.
pub fn each<T: PartialEq + Debug + Sync>(found: &[T], expected: impl Fn(usize) -> T + Sync) -> Outcome {
    each_from(0, found, &expected)
}

/// Like [`each`], for the first `count` elements of a device's buffer.
pub fn on_device<G: Gpu, T: Pod + PartialEq + Debug + Sync>(
    gpu: &G,
    buffer: &G::Buffer,
    count: usize,
    expected: impl Fn(usize) -> T + Sync,
) -> Outcome {
    let most = PIECE_BYTES / size_of::<T>();
    let mut room = bytemuck::zeroed_vec(most.min(count));
    (0..count).step_by(most).try_for_each(|first| {
        let piece = &mut room[..most.min(count - first)];
        gpu.read(buffer, first, piece)?;
        each_from(first, piece, &expected)
    })
}

/// `found` holds the result's elements from `first` on.
fn each_from<T: PartialEq + Debug + Sync>(
    first: usize,
    found: &[T],
    expected: &(impl Fn(usize) -> T + Sync),
) -> Outcome {
    let share = threads_share(found.len())?;
    let check = |part: &[T], start| match (start..).zip(part).find(|&(index, found)| *found != expected(index)) {
        Some((index, found)) => {
            Err(format!("element {index} of the result is {found:?}, and should be {:?}", expected(index)).into())
        }
        None => Ok(()),
    };
    std::thread::scope(|scope| {
        let parts = found.chunks(share).zip((first..).step_by(share));
        let checks: Vec<_> = parts.map(|(part, start)| scope.spawn(move || check(part, start))).collect();
        checks.into_iter().try_for_each(|check| check.join().unwrap())
    })
}

#[cfg(test)]
mod tests {
    use gpu_timing::{OpenCl, gpu_test};

    use super::*;

    #[test]
    fn a_wrong_or_missing_element_is_found() {
        let expected = pattern(8);
        let mut swapped = expected.clone();
        swapped.swap(3, 4);
        assert!(same(&expected, &expected).is_ok());
        assert!(same(&swapped, &expected).unwrap_err().to_string().starts_with("element 3 "));
        let last_is_wrong = each(&expected, |index| if index == 7 { 0 } else { expected[index] });
        assert!(last_is_wrong.unwrap_err().to_string().starts_with("element 7 "));
        assert!(same(&expected[..7], &expected).is_err());
    }

    #[gpu_test]
    fn a_wrong_element_is_found_in_any_piece_of_a_buffer(gpu: &OpenCl) -> Outcome {
        let piece = PIECE_BYTES / size_of::<u32>();
        let (count, buffer) = (piece + 3, gpu.upload(&pattern(piece + 3))?);
        for wrong in [0, piece - 1, piece, count - 1] {
            let checked = on_device(gpu, &buffer, count, |index| if index == wrong { 0 } else { word(index) });
            assert!(checked.unwrap_err().to_string().starts_with(&format!("element {wrong} ")));
        }
        on_device(gpu, &buffer, count, word)
    }
}
