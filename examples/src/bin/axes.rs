//! Each kind of axis. Try `--list`, `-a T=F64`, `-a order=Columns` and `-a '(rows,columns)=[(1k,1k)]'`.

use std::iter::Sum;

use gpu_timing::{Bench, Host, Outcome, gpu_benchmark};

#[derive(Clone, gpu_timing::AxisValue)]
enum Order {
    Rows,
    Columns,
}

gpu_timing::type_list!(Floats = [f32, f64]);

#[gpu_benchmark(tags = ["matrix"], parameters = (max_time = 0.1), axes = (
    T = Floats,
    STEP as "Stride" = [1, 4],
    order = [Order::Rows, Order::Columns],
    (rows, columns) = [(64, 1024), (256, 256)],
))]
fn traverse<T: Copy + From<u8> + Sum, const STEP: usize>(
    bench: &mut Bench<Host>,
    order: Order,
    rows: usize,
    columns: usize,
) -> Outcome {
    let (matrix, count) = (vec![T::from(1); rows * columns], rows * columns);
    let position = |index: usize| match order {
        Order::Rows => index,
        Order::Columns => index % rows * columns + index / rows,
    };
    bench.items(count.div_ceil(STEP));
    bench.run(|| Ok((0..count).step_by(STEP).map(|index| matrix[position(index)]).sum::<T>()))
}

gpu_timing::main!();
