//! Host benchmarks with every kind of axis and setting.

use gpu_timing::{Bench, Host, Outcome, Parameter, Parameters, StoppingCriterion, gpu_benchmark};

#[derive(Clone, Debug, gpu_timing::AxisValue)]
enum Layout {
    Row,
    Column,
}

gpu_timing::type_list!(Floats = [f32, f64]);

/// Shows in a column what the function was really given.
fn show(bench: &mut Bench<Host>, arguments: impl std::fmt::Debug) -> Outcome {
    bench.column("given", format!("{arguments:?}")).run(|| Ok(()))
}

#[gpu_benchmark(tags = ["typed"], parameters = (max_time = 0.001), axes = (n = pow2(1..=2), T = Floats, N = [4, 8], on = [false, true]))]
fn typed<const N: usize, T>(bench: &mut Bench<Host>, on: bool, n: u8) -> Outcome {
    show(bench, (std::any::type_name::<T>(), N, n, on))
}

#[gpu_benchmark(tags = ["plain"], parameters = (max_time = 0.001), axes = (n as "Elements" = [1, 2], scale = [0.1]))]
fn plain(bench: &mut Bench<Host>, n: i64, scale: f32) -> Outcome {
    bench.items(10).reads::<u32>(10).writes::<u16>(10).flops(5);
    show(bench, (n, scale))
}

#[gpu_benchmark(tags = ["plain"], parameters = (max_time = 0.001), axes = ((m, k) = [(1, 2), (3, 4)], layout = [Layout::Row]))]
fn zipped(bench: &mut Bench<Host>, m: u32, k: u32, layout: Layout) -> Outcome {
    show(bench, (m, k, layout))
}

#[gpu_benchmark(name = "=text|<b>\x1b[31m", tags = ["text"], parameters = (max_time = 0.001), axes = (text = ["=1+1", "a,\"b\"\nc"]))]
fn text(bench: &mut Bench<Host>, text: String) -> Outcome {
    bench.column("@column", text).run(|| Ok(()))
}

#[gpu_benchmark(stopping_criterion = "fixed", min_samples = 2, parameters = (fixed_count = 7), timeout = 30)]
fn configured(_: &Host) {}

#[gpu_benchmark(on_request = true, tags = ["many"], axes = (index = 0..3))]
fn trivial(_: &Host, index: u32) {
    std::hint::black_box(index);
}

struct Fixed(f64);

impl StoppingCriterion for Fixed {
    const NAME: &str = "fixed";
    const PARAMETERS: &[Parameter] = &[Parameter::new("fixed-count", 12.0, "Samples to take")];

    fn new(parameters: &Parameters) -> Self {
        Self(parameters["fixed-count"])
    }

    fn add_sample(&mut self, _: f64) {
        self.0 -= 1.0;
    }

    fn is_finished(&mut self) -> bool {
        self.0 <= 0.0
    }
}

gpu_timing::register_criterion!(Fixed);
gpu_timing::main!();
