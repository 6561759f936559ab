//! Messages, which are written for a terminal, as the page shows them.

/// Splits `text` at pairs of backticks, so that every second piece is code. A backtick with no partner on its line stays.
pub(super) fn pieces(text: &str) -> Vec<&str> {
    let (mut pieces, mut start, mut opening) = (Vec::new(), 0, None);
    for (at, byte) in text.bytes().enumerate() {
        match (byte, opening) {
            (b'`', Some(open)) if at > open + 1 => {
                pieces.extend([&text[start..open], &text[open + 1..at]]);
                (start, opening) = (at + 1, None);
            }
            (b'`', None) => opening = Some(at),
            (b'`' | b'\n', _) => opening = None,
            _ => {}
        }
    }
    pieces.push(&text[start..]);
    pieces
}

/// A compiler's log would bury what is around it. All of it is under its state's table.
pub(super) fn first_line(text: &str) -> String {
    text.trim_end().split_once('\n').map_or_else(|| text.to_owned(), |(first, _)| format!("{first} …"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_backticks_in_pairs_mark_code() {
        assert_eq!(pieces("Use `µ` or `--b`"), ["Use ", "µ", " or ", "--b", ""]);
        for text in ["", "a ` b", "in `f':\nno `g'", "a `` b"] {
            assert_eq!(pieces(text), [text]);
        }
    }
}
