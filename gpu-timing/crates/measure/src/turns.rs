//! The one way in which rivals take turns: candidates, variants, repeats, and the two sides of a comparison.

use std::ops::ControlFlow;

use base::Result;

/// Gives each arm that is `due` a go at `take`, turn after turn, until none is due. Both get the turn's number.
///
/// Every other turn runs backward, so that a steady drift, and whatever an arm leaves behind, reach all alike.
///
/// # Errors
/// The first that `take` gives. Its `Break` ends the turns too, and is returned.
pub fn take_turns<Field, Arm, Stop>(
    field: &mut Field,
    mut due: impl FnMut(&mut Field, usize) -> Vec<Arm>,
    mut take: impl FnMut(&mut Field, usize, Arm) -> Result<ControlFlow<Stop>>,
) -> Result<ControlFlow<Stop>> {
    for turn in 0.. {
        let mut arms = due(field, turn);
        if arms.is_empty() {
            break;
        } else if turn % 2 == 1 {
            arms.reverse();
        }
        for arm in arms {
            if let stop @ ControlFlow::Break(_) = take(field, turn, arm)? {
                return Ok(stop);
            }
        }
    }
    Ok(ControlFlow::Continue(()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_other_turn_runs_backward_until_none_is_due_or_one_stops() {
        let taken = |last| {
            let (mut log, due) = (String::new(), |_: &mut String, turn| "abc".chars().take(3 - turn).collect());
            let take = |log: &mut String, turn, arm| {
                log.push(arm);
                Ok(if (turn, arm) == last { ControlFlow::Break(arm) } else { ControlFlow::Continue(()) })
            };
            (take_turns(&mut log, due, take).unwrap().break_value(), log)
        };
        assert_eq!([taken((9, 'a')), taken((1, 'b'))], [(None, "abcbaa".into()), (Some('b'), "abcb".into())]);
    }
}
