//! Data that shows a wrong index, and the comparison that finds it.

use std::fmt::Debug;

use gpu_timing::Outcome;

/// Words that all differ, and of which none is zero.
pub fn pattern(count: usize) -> Vec<u32> {
    (1..=count as u32).map(|index| index.wrapping_mul(2_654_435_761)).collect()
}

pub fn same<T: Copy + PartialEq + Debug>(found: &[T], expected: &[T]) -> Outcome {
    if found.len() != expected.len() {
        return Err(format!("the result has {} elements, and should have {}", found.len(), expected.len()).into());
    }
    if found == expected { Ok(()) } else { each(found, |index| expected[index]) }
}

/// Like [`same`], for a result too large to build twice.
pub fn each<T: PartialEq + Debug>(found: &[T], expected: impl Fn(usize) -> T) -> Outcome {
    match found.iter().enumerate().position(|(index, found)| *found != expected(index)) {
        Some(index) => {
            Err(format!("element {index} of the result is {:?}, and should be {:?}", found[index], expected(index))
                .into())
        }
        None => Ok(()),
    }
}

#[test]
fn a_wrong_or_missing_element_is_found() {
    let expected = pattern(8);
    let mut swapped = expected.clone();
    swapped.swap(3, 4);
    assert!(same(&expected, &expected).is_ok());
    assert!(same(&swapped, &expected).unwrap_err().to_string().starts_with("element 3 "));
    assert!(same(&expected[..7], &expected).is_err());
}
