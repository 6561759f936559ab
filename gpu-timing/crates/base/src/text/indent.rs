//! A region's name, as a tree in text shows it.

use crate::record::RegionRow;

/// Deeper rows are indented no further, so that their names stay in view.
const DEEPEST_INDENT: usize = 12;

/// In spaces.
pub(super) fn indent(row: &RegionRow) -> usize {
    2 * row.path.len().saturating_sub(1).min(DEEPEST_INDENT)
}

/// The row's name, indented by its depth.
pub fn indented(row: &RegionRow) -> String {
    let depth = row.path.len().saturating_sub(1);
    let indent = " ".repeat(indent(row));
    let level = if depth > DEEPEST_INDENT { format!("{depth}: ") } else { String::new() };
    format!("{indent}{level}{}", row.path.last().map_or("", String::as_str))
}
