//! Keeps users' text as text.

/// Spells out the characters that would move the cursor, recolour or reorder a terminal's text.
pub fn terminal(text: &str) -> String {
    let is_active = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped
}

/// Like [`terminal`], but keeps line breaks, as in a compiler's log, and indents the lines after them.
pub fn terminal_lines(text: &str, indent: &str) -> String {
    text.lines().map(|line| terminal(&line.replace('\t', "    "))).collect::<Vec<_>>().join(&format!("\n{indent}"))
}

/// For one line or one cell of Markdown.
pub fn markdown(text: &str) -> String {
    let characters: Vec<_> = terminal(text).chars().collect();
    let mut escaped = String::with_capacity(text.len());
    for (index, &c) in characters.iter().enumerate() {
        let is_word = |index: usize| characters.get(index).is_some_and(|c| c.is_alphanumeric());
        match c {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            // Inside a word it means nothing, and names are full of them.
            '_' if is_word(index.wrapping_sub(1)) && is_word(index + 1) => escaped.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' | '@' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Like [`markdown`], but keeps line breaks, as in a compiler's log, and shows what is in backticks as code.
pub fn markdown_lines(text: &str) -> String {
    let line = |line: &str| {
        let parts: Vec<_> = line.split('`').collect();
        // Backticks that touch would pair up in another way, and leave text outside the code unescaped.
        if parts.len() % 2 == 0 || line.contains("``") {
            return markdown(line);
        }
        let part = |(index, part): (usize, &&str)| {
            if index % 2 == 0 { markdown(part) } else { format!("`{}`", terminal(part)) }
        };
        parts.iter().enumerate().map(part).collect()
    };
    text.lines().map(line).collect::<Vec<String>>().join("<br>")
}

/// A numbered list after a blank line, or nothing if there are no notes.
pub fn markdown_footnotes<'a>(notes: impl Iterator<Item = &'a String>) -> String {
    let list: String = notes.zip(1..).map(|(note, number)| format!("{number}. {}\n", markdown_lines(note))).collect();
    if list.is_empty() { list } else { format!("\n{list}") }
}

/// A list of plain lines after a blank line, or nothing if there are none.
pub fn markdown_list<'a>(lines: impl IntoIterator<Item = &'a String>) -> String {
    let list: String = lines.into_iter().map(|line| format!("- {}\n", markdown(line))).collect();
    if list.is_empty() { list } else { format!("\n{list}") }
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
pub fn spreadsheet(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn active_characters_are_spelt_out() {
        assert_eq!(terminal("µ\x1b[31m\n\u{202e}"), "µ\\u{1b}[31m\\n\\u{202e}");
        assert_eq!(terminal_lines("a\x07\nb", "  "), "a\\u{7}\n  b");
        assert_eq!(markdown("a_b _c_ <i>|[x](y)\n"), r"a_b \_c\_ &lt;i&gt;\|\[x\](y)\\n");
        assert_eq!(
            markdown_lines("*use* `--a *`\n`odd <i>\n`a``<i>`"),
            r"\*use\* `--a *`<br>\`odd &lt;i&gt;<br>\`a\`\`&lt;i&gt;\`"
        );
        assert_eq!(["=1+1", " @x", "a=b"].map(spreadsheet), ["'=1+1", "' @x", "a=b"]);
    }
}
