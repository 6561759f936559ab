//! Generated code, in ordinary and unusual forms, passes the strictest lints that a user may set.

#![cfg(feature = "harness")]
#![forbid(unsafe_code)]
#![deny(
    warnings,
    clippy::pedantic,
    unreachable_pub,
    unused_qualifications,
    unused_results,
    missing_debug_implementations
)]

use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};

use gpu_timing::{Bench, Host, Outcome, gpu_benchmark, gpu_region, gpu_test, region};

static CALLS: AtomicUsize = AtomicUsize::new(0);

fn count(arguments: impl Sized) {
    drop(black_box(arguments));
    let _ = CALLS.fetch_add(1, Ordering::Relaxed);
}

#[derive(Clone, Copy, gpu_timing::AxisValue)]
enum Layout {
    Row,
    Column,
}

mod lists {
    gpu_timing::type_list!(Floats = [f32, f64]);
    gpu_timing::type_list!(Containers = [Vec<u8>, std::collections::HashMap<u8, u8>, [u8; 4]]);
}

const SIZES: &[usize] = &[1, 2];
const NAMES: &[&str] = &["a", "b"];
const PAIRS: &[(u8, &str)] = &[(1, "a"), (2, "b")];

fn owned_names() -> Vec<String> {
    vec!["a".into()]
}

#[gpu_benchmark]
fn bare(_: &Host) {
    count(());
}

#[gpu_benchmark(axes = (size = SIZES, (id, name) = PAIRS, step = (1..4).step_by(2).map(|step| -step),),)]
fn any_iterator(_: &Host, size: usize, id: u8, name: &'static str, step: i8) {
    count((size, id, name, step));
}

#[gpu_benchmark(axes = (from_slice = NAMES, from_owned = owned_names(), from_literal = ["x"]))]
fn any_string(_: &Host, from_slice: String, from_owned: &str, from_literal: String) {
    count((from_slice, from_owned, from_literal));
}

#[gpu_benchmark(tags = ["lists"], axes = (C as "Container" = lists::Containers, n = pow2([1, 3]), T = lists::Floats))]
fn named_lists<T: Default, C>(_: &Host, n: u64)
where
    C: Default,
{
    count((T::default(), C::default(), n));
}

#[gpu_benchmark(axes = (WIDE = [true], N = [-1, 1 + 1], layout = [Layout::Row, Layout::Column]), cache = Warm, timeout = 2.5)]
fn constants<const N: i8, const WIDE: bool>(bench: &mut Bench<Host>, layout: Layout) -> anyhow::Result<()> {
    count((N, WIDE, layout));
    bench.run(|| Ok(())).map_err(anyhow::Error::from_boxed)
}

mod rows {
    #[derive(Default)]
    pub(super) struct Tile;
}

mod columns {
    #[derive(Default)]
    pub(super) struct Tile;
}

#[gpu_benchmark(axes = (T = [rows::Tile, columns::Tile]), baseline = (T = columns::Tile))]
fn baseline_among_namesakes<T: Default>(_: &Host) {
    count(T::default());
}

/// Its names are those that generated code might have used.
#[gpu_benchmark(name = "keywords", axes = (r#type = [1.5], call = ["x"], unused = [0]), requires = [Fp64])]
fn r#match<'a>(bench: &'a mut Bench<Host>, mut r#type: f64, call: &'a str, _unused: u8) -> Outcome {
    r#type += 1.0;
    count((r#type, call));
    bench.run(|| Ok(anyhow::Ok(String::new())?))
}

macro_rules! from_a_macro {
    ($name:ident, $type:ty, $values:expr) => {
        #[gpu_benchmark(axes = (T = [$type], n = $values))]
        fn $name<T: Default>(_: &Host, n: $type) {
            count((T::default(), n));
        }
    };
}

from_a_macro!(made_by_a_macro, u16, [1, 2]);

#[gpu_region(label = n)]
fn is_small(queue: Host, n: u8) -> bool {
    let _inner = region!("inner", queue);
    n < 3
}

#[gpu_test(axes = (n = [1, 2]))]
fn tests_and_regions_pass_them_too(_: &Host, n: u8) -> Result<(), String> {
    if is_small(Host, n) { Ok(()) } else { Err(format!("{n} is not on the axis")) }
}

#[test]
fn every_state_of_every_form_is_called() {
    gpu_timing::__private::run_benchmarks_in_libtest();
    assert_eq!(CALLS.load(Ordering::Relaxed), 1 + 8 + 2 + 12 + 4 + 2 + 1 + 2);
}
