//! Data that shows a wrong index, and the comparison that finds it.

use std::fmt::Debug;

use gpu_timing::Outcome;

/// Words that all differ, and of which none is zero.
pub fn pattern(count: usize) -> Vec<u32> {
    (1..=count as u32).map(|index| index.wrapping_mul(2_654_435_761)).collect()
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
    let share = threads_share(found.len())?;
    let wrong_in =
        |part: &[T], start| (start..).zip(part).find(|&(index, found)| *found != expected(index)).map(|it| it.0);
    let first_wrong = std::thread::scope(|scope| {
        let parts = found.chunks(share).zip((0..).step_by(share));
        let searches: Vec<_> = parts.map(|(part, start)| scope.spawn(move || wrong_in(part, start))).collect();
        searches.into_iter().find_map(|search| search.join().unwrap())
    });
    match first_wrong {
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
    let last_is_wrong = each(&expected, |index| if index == 7 { 0 } else { expected[index] });
    assert!(last_is_wrong.unwrap_err().to_string().starts_with("element 7 "));
    assert!(same(&expected[..7], &expected).is_err());
}
