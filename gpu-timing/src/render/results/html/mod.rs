//! A report as one page that needs no network.
//!
//! The text and the tables are in the markup, so they read without scripts. The charts are drawn by uPlot from the
//! JSON that [`plots`] makes.

mod grid;
mod plots;
mod samples;
mod sections;

use std::io;

use minijinja::value::Serde;
use minijinja::{Environment, Value, context};

use super::Document;

const STYLE: &str = concat!(include_str!("uplot/uPlot.min.css"), "\n", include_str!("page.css"));
const LIBRARY: &str = concat!("/*\n", include_str!("uplot/LICENSE"), "*/\n", include_str!("uplot/uPlot.iife.min.js"));
const SCRIPT: &str = concat!(
    "\"use strict\";\n",
    include_str!("scripts/units.js"),
    include_str!("scripts/dom.js"),
    include_str!("scripts/tables.js"),
    include_str!("scripts/chart.js"),
    include_str!("scripts/samples.js"),
    include_str!("scripts/sweep.js"),
    include_str!("scripts/changes.js"),
    include_str!("scripts/main.js"),
);

pub(crate) fn write(document: &Document, to: impl io::Write) -> io::Result<()> {
    let groups = sections::groups(document);
    let context = context! {
        page => Value::from(Serde(sections::page(document, &groups))),
        plots => Value::from(Serde(plots::plots(document, &groups))),
        style => Value::from_safe_string(STYLE.into()),
        library => Value::from_safe_string(LIBRARY.into()),
        script => Value::from_safe_string(SCRIPT.into()),
    };
    // The name's ending is what turns escaping on.
    let environment = Environment::new();
    let template =
        environment.template_from_named_str("page.html", include_str!("page.html")).map_err(io::Error::other)?;
    template.render_captured_to(context, to).map(drop).map_err(|error| {
        let cause = std::error::Error::source(&error).and_then(|cause| cause.downcast_ref::<io::Error>());
        cause.map_or_else(
            || io::Error::other(error.to_string()),
            |cause| io::Error::new(cause.kind(), cause.to_string()),
        )
    })
}
