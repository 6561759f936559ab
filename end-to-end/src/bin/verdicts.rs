//! Tests that pass, fail, crash, hang, lack their device, and deviate.

use gpu_timing::{Bench, Cuda, Host, OpenCl, Outcome, gpu_benchmark, gpu_test, known_deviation};

#[gpu_test(axes = (T = [u8, u16], n = [1, 2]))]
fn visits<T>(_: &Host, n: usize) {
    println!("visited {}x{n}", size_of::<T>());
}

#[gpu_test]
fn crashes(_: &Host) {
    std::process::abort();
}

#[gpu_test(hang_timeout = 1)]
fn hangs(_: &Host) {
    loop {
        std::thread::park();
    }
}

#[gpu_test(axes = (n = [1, 2, 3]))]
fn errs(_: &Host, n: u32) -> Outcome {
    if n == 2 { Err("two is | \x1b[31m<b>wrong".into()) } else { Ok(()) }
}

#[gpu_test]
fn panics(_: &Host) {
    panic!("out of cheese");
}

#[gpu_test]
fn sleeps(_: &Host) {
    std::thread::sleep(std::time::Duration::from_millis(300));
}

#[gpu_test(requires = [SvmAtomics])]
fn lacks(_: &Host) {
    unreachable!("the host has no SVM");
}

#[gpu_test]
fn on_cuda(_: &Cuda) {}

#[gpu_test]
fn on_opencl(_: &OpenCl) {}

#[gpu_benchmark(name = "visits", axes = (n = [1, 2]))]
fn skips_a_point(bench: &mut Bench<Host>, n: u32) -> Outcome {
    if n == 2 { bench.skip("too big") } else { bench.run(|| Ok(n)) }
}

mod driver {
    use super::*;

    /// The point that `FAILS_AT` names is the one that fails.
    #[gpu_test(axes = (n = ["1", "2"]))]
    fn deviates(_: &Host, n: &str) -> Outcome {
        if std::env::var("FAILS_AT").unwrap_or("1".into()).contains(n) { Err("wrong sum".into()) } else { Ok(()) }
    }
}

known_deviation!(
    test = "driver::deviates",
    driver = std::env::consts::OS,
    fails_with = "n=1: wrong",
    reason = "it cannot add"
);
known_deviation!(test = "errs", driver = "Another Driver 1.0", fails_with = "two is", reason = "it cannot count");

gpu_timing::main!(tests);
