use gpu_timing::{Host, gpu_benchmark, gpu_test};

#[gpu_benchmark]
fn no_parameter() {}

#[gpu_benchmark]
async fn asynchronous(_: &Host) {}

#[gpu_benchmark]
unsafe fn not_safe(_: &Host) {}

#[gpu_benchmark]
struct NotAFunction;

struct Solver;

impl Solver {
    #[gpu_benchmark]
    fn method(&self) {}
}

#[gpu_benchmark(axes = (T = [f32], x = [1.0]))]
fn generic_parameter<T>(_: &Host, _x: T) {}

#[gpu_benchmark(axes = (pair = [(1, 2)]))]
fn pattern(_: &Host, (_a, _b): (u32, u32)) {}

#[gpu_test]
#[ignore]
fn ignored(_: &Host) {}

#[derive(Clone, gpu_timing::AxisValue)]
struct Shape(u32);

#[derive(Clone, gpu_timing::AxisValue)]
enum Tile {
    Square(u32),
}

fn main() {}
