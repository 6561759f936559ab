//! A report as one page that needs no network.
//!
//! The text and the tables are in the markup, so they read without scripts. The charts are drawn by uPlot from the
//! JSON that [`plots`] makes.

mod grid;
mod markup;
mod plots;
mod samples;
mod sections;

use std::io;

use horrorshow::Template;

use super::Document;

pub(crate) fn write(document: &Document, to: &mut dyn io::Write) -> io::Result<()> {
    let groups = sections::groups(document);
    let mut plots = Vec::new();
    // The result file's type of writer, so that serde_json is compiled once.
    serde_json::to_writer(&mut plots as &mut dyn io::Write, &plots::plots(document, &groups))?;
    let page = markup::document(&sections::page(document, &groups), &String::from_utf8_lossy(&plots)).into_string();
    to.write_all(page.map_err(io::Error::other)?.as_bytes())
}
