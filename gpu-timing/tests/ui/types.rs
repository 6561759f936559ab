use gpu_timing::{Bench, Host, OpenCl, Outcome, gpu_benchmark};

#[gpu_benchmark(axes = (n = ["small", "large"]))]
fn wrong_values(_: &Host, _n: u32) {}

#[gpu_benchmark(axes = (x = pow2(1..=3)))]
fn pow2_of_floats(_: &Host, _x: f32) {}

#[derive(Clone)]
enum Layout {
    Row,
}

#[gpu_benchmark(axes = (layout = [Layout::Row]))]
fn not_derived(_: &Host, _layout: Layout) {}

#[gpu_benchmark(axes = (T = [f32, f64]))]
fn by_value<T>(_: Bench<Host>) {}

#[gpu_benchmark(axes = (T = [f32, f64]))]
fn returns_a_value<T>(_: &Host) -> u32 {
    1
}

#[gpu_benchmark]
fn opencl_work_returns_a_number(bench: &mut Bench<OpenCl>) -> Outcome {
    bench.run(|| Ok(1u8))
}

#[gpu_benchmark(requires = [Fp46])]
fn misspelt_capability(_: &Host) {}

#[gpu_benchmark(min_smaples = 3)]
fn misspelt_setting(_: &Host) {}

#[gpu_benchmark(cache = "warm")]
fn quoted_setting(_: &Host) {}

fn main() {}
