use gpu_timing::{Host, gpu_benchmark, gpu_test};

#[gpu_benchmark(axes = (n = [1, 2]), baseline = 1)]
fn bare_value(_: &Host, _n: u32) {}

#[gpu_benchmark(axes = (n = [1, 2]), baseline = (m = 1))]
fn misspelt_axis(_: &Host, _n: u32) {}

#[gpu_benchmark(axes = (n = [1, 2]), baseline = (n = 1, n = 2))]
fn repeated_axis(_: &Host, _n: u32) {}

#[gpu_benchmark(axes = (n = [1, 2]), baseline = (n = "one"))]
fn wrong_type(_: &Host, _n: u32) {}

#[gpu_test(axes = (n = [1, 2]), baseline = (n = 1))]
fn in_a_test(_: &Host, _n: u32) {}

fn main() {}
