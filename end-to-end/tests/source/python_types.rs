//! The Python package's records have the fields of the Rust types that they stand for, with the same types.

use std::collections::BTreeSet;

use gpu_timing::{DeviceInfo, Measurement, ProfileReport};
use serde_reflection::{ContainerFormat, Format, Registry, Tracer, TracerConfig};

const PYTHON: &str = include_str!("../../../python/gpu_timing/_results.py");
/// Rust's fields that the package drops: two that only OpenCL fills, and those that are not in Rust's API either.
const HIDDEN: [&str; 5] = [
    "ExplainedKernel.most_threads",
    "ExplainedKernel.thread_multiple",
    "Measurement.timer",
    "Times.processes",
    "Times.reference_s",
];
/// Python's fields that are methods in Rust.
const METHODS: [&str; 4] = [
    "Measurement.joules_per_call: float | None",
    "Times.noise: float | None",
    "Times.quoted_s: float",
    "Times.relative_error: float | None",
];

fn registry() -> Registry {
    let mut tracer = Tracer::new(TracerConfig::default().is_human_readable(true));
    let traced = [
        Tracer::trace_simple_type::<Measurement>(&mut tracer).map(drop),
        Tracer::trace_simple_type::<ProfileReport>(&mut tracer).map(drop),
        Tracer::trace_simple_type::<DeviceInfo>(&mut tracer).map(drop),
    ];
    assert_eq!(traced, [Ok(()), Ok(()), Ok(())]);
    tracer.registry_unchecked()
}

/// How Python annotates it. `records` gets each struct that it holds.
fn annotation(format: &Format, registry: &Registry, records: &mut Vec<String>) -> String {
    let mut of = |format: &Format| annotation(format, registry, records);
    match format {
        Format::Option(held) => format!("{} | None", of(held)),
        Format::Seq(item) => format!("list[{}]", of(item)),
        Format::Map { key, value } => format!("dict[{}, {}]", of(key), of(value)),
        Format::TupleArray { content, size } => format!("tuple[{}]", vec![of(content); *size].join(", ")),
        Format::Tuple(parts) => format!("tuple[{}]", parts.iter().map(of).collect::<Vec<_>>().join(", ")),
        Format::TypeName(name) if matches!(registry[name], ContainerFormat::Struct(_)) => {
            records.push(name.clone());
            python_name(name).into()
        }
        Format::TypeName(_) | Format::Str => "str".into(),
        Format::Bool => "bool".into(),
        Format::F32 | Format::F64 => "float".into(),
        Format::U32 | Format::U64 => "int".into(),
        other => panic!("say here how Python annotates {other:?}"),
    }
}

fn python_name(rust: &str) -> &str {
    if ["Doubt", "KernelFinding"].contains(&rust) { "Note" } else { rust }
}

/// Each as `Class.field: type`.
fn rust_fields() -> BTreeSet<String> {
    let (registry, mut fields) = (registry(), BTreeSet::new());
    let mut records = ["Measurement", "ProfileReport", "DeviceInfo"].map(String::from).to_vec();
    while let Some(record) = records.pop() {
        let ContainerFormat::Struct(all) = &registry[&record] else { panic!("{record} is no struct") };
        for field in all.iter().filter(|field| !HIDDEN.contains(&&*format!("{record}.{}", field.name))) {
            let hint = annotation(&field.value, &registry, &mut records);
            // These read `null` as empty, and are never written so.
            let is_list = hint.starts_with("list") || hint.starts_with("dict");
            let hint = if is_list { hint.trim_end_matches(" | None") } else { &hint };
            fields.insert(format!("{}.{}: {hint}", python_name(&record), field.name));
        }
    }
    fields
}

fn python_fields(source: &str) -> BTreeSet<String> {
    let (mut fields, mut class) = (BTreeSet::new(), None);
    for line in source.lines() {
        if let Some(head) = line.strip_prefix("class ") {
            class = head.strip_suffix("(Record):").or(head.strip_suffix("(Printed):"));
        } else if let Some((class, (name, hint))) =
            class.zip(line.strip_prefix("    ").and_then(|it| it.split_once(": ")))
            && name.starts_with(char::is_lowercase)
            && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        {
            fields.insert(format!("{class}.{name}: {}", hint.split(" = ").next().unwrap()));
        }
    }
    fields
}

/// What only Rust has, and what only Python has.
fn differences(source: &str) -> [Vec<String>; 2] {
    let (rust, python) = (&rust_fields() | &METHODS.map(String::from).into(), python_fields(source));
    [&rust - &python, &python - &rust].map(Vec::from_iter)
}

#[test]
fn each_record_has_the_fields_of_its_rust_type() {
    assert_eq!(differences(PYTHON), [[""; 0]; 2], "only in Rust, and only in `_results.py`");
}

#[test]
fn a_field_that_is_missing_or_has_another_type_is_found() {
    let behind = PYTHON.replace("    waves: float | None\n", "").replace("q1_s: float", "q1_s: int");
    assert_eq!(
        differences(&behind),
        [vec!["ExplainedKernel.waves: float | None", "Spread.q1_s: float"], vec!["Spread.q1_s: int"]]
    );
}
