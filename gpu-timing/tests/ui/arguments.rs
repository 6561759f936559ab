use gpu_timing::{Host, gpu_benchmark, gpu_test};

#[gpu_benchmark(axis = (n = [1]))]
fn misspelt_key(_: &Host, _n: u32) {}

#[gpu_benchmark(n = [1, 2])]
fn axis_outside_axes(_: &Host, _n: u32) {}

#[gpu_benchmark(axes = [n = [1]])]
fn axes_in_brackets(_: &Host, _n: u32) {}

#[gpu_benchmark(name = "a", name = "b")]
fn repeated_key(_: &Host) {}

#[gpu_benchmark(tags = "blas")]
fn bare_tag(_: &Host) {}

#[gpu_benchmark(axes = (size = [1]))]
fn misspelt_axis(_: &Host, _n: u32) {}

#[gpu_benchmark]
fn missing_axis(_: &Host, _n: u32) {}

#[gpu_benchmark(axes = (n = [1], n = [2]))]
fn repeated_axis(_: &Host, _n: u32) {}

#[gpu_benchmark(axes = (n = 5))]
fn bare_value(_: &Host, _n: u32) {}

#[gpu_benchmark(axes = (n = []))]
fn no_values(_: &Host, _n: u32) {}

#[gpu_benchmark(axes = (n = pow2(10, 20)))]
fn two_exponents(_: &Host, _n: u32) {}

#[gpu_benchmark(axes = ((m, n) = [(1, 2), (3, 4, 5)]))]
fn ragged_zip(_: &Host, _m: u32, _n: u32) {}

#[gpu_benchmark(axes = ((T, n) = [(f32, 2)]))]
fn zipped_type<T>(_: &Host, _n: u32) {}

#[gpu_benchmark(axes = (N = 1..4))]
fn constant_range<const N: usize>(_: &Host) {}

#[gpu_benchmark]
fn missing_type_axis<T>(_: &Host) {}

#[gpu_benchmark(axes = (n = [1], _n = pow2([2])))]
fn two_axes_for_one_parameter(_: &Host, _n: u32) {}

#[gpu_test(on_request = true)]
fn test_on_request(_: &Host) {}

fn main() {}
