//! Shortens a list for a message.

/// `a, b and 3 more`, with at most `most` names.
pub fn first_few(names: impl ExactSizeIterator<Item = String>, most: usize) -> String {
    let count = names.len();
    let shown = names.take(most).collect::<Vec<_>>().join(", ");
    if count > most { format!("{shown} and {} more", count - most) } else { shown }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_left_out_is_counted() {
        let of = |count: u8| first_few((0..count).map(|name| name.to_string()), 2);
        assert_eq!([0, 2, 3].map(of), ["", "0, 1", "0, 1 and 1 more"]);
    }
}
