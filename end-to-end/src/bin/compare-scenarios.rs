//! A program whose copies stand for different builds. A copy's file name says how it differs:
//! `x+5` takes 5 % longer, and the words `old`, `broken`, `crashing`, `flaky` and `unlucky` change its states.

use std::sync::LazyLock;
use std::time::Duration;

use end_to_end::spin::Spin;
use gpu_timing::{Bench, Cuda, Host, Outcome, gpu_benchmark};

static NAME: LazyLock<String> =
    LazyLock::new(|| std::env::current_exe().unwrap().file_name().unwrap().to_string_lossy().into_owned());

fn stretched(ns: u64) -> u64 {
    let percent = NAME.rsplit_once('+').map_or(0.0, |(_, percent)| percent.parse::<f64>().unwrap());
    (ns as f64 * (1.0 + percent / 100.0)).round() as u64
}

fn wait(bench: &mut Bench<Host>, ns: u64) -> Outcome {
    let length = Duration::from_nanos(ns);
    bench.run(|| {
        end_to_end::keep_busy(length);
        Ok(())
    })
}

/// Appends a line to the file that `VISITS` names, and returns how many it then has.
fn visit(what: &str) -> Outcome<usize> {
    let Some(path) = std::env::var_os("VISITS") else { return Ok(0) };
    let earlier = std::fs::read_to_string(&path).unwrap_or_default();
    std::fs::write(path, format!("{earlier}{} {} {what}\n", *NAME, std::process::id()))?;
    Ok(earlier.lines().count() + 1)
}

#[gpu_benchmark(axes = (micros = if NAME.contains("old") { [20, 30] } else { [20, 40] }))]
fn steady(bench: &mut Bench<Host>, micros: u64) -> Outcome {
    let visits = visit(&micros.to_string())?;
    if NAME.contains("crashing") {
        std::process::abort();
    }
    if NAME.contains("broken") && micros == 20 {
        return Err("the sums are wrong".into());
    }
    let is_disturbed = NAME.contains("unlucky") && visits <= 3;
    wait(bench, stretched(micros * if is_disturbed { 10_000 } else { 1000 }))
}

/// At n=1, `quick` is far ahead. At n=2, `quick` and `twin` are one and the same.
#[gpu_benchmark(axes = (variant = ["plain", "quick", "twin"], n = [1, 2]), baseline = (variant = "plain"))]
fn race(bench: &mut Bench<Host>, variant: &str, n: u64) -> Outcome {
    if visit(&format!("{variant} {n}"))? > 3 && NAME.contains("flaky") && variant == "twin" {
        return Err("it works only once".into());
    }
    wait(bench, if variant == "quick" || (variant, n) == ("twin", 2) { 20_000 } else { 160_000 })
}

#[derive(Clone, gpu_timing::AxisValue)]
enum Layout {
    Row,
    Column,
}

#[gpu_benchmark(
    axes = (T = [u8, u64], N = [1], layout = [Layout::Row, Layout::Column], (m, k) = [(1, 1), (1, 2), (2, 3)]),
    baseline = (T = u8, N = 1, layout = Layout::Row, k = 1),
)]
fn forms<T, const N: u64>(bench: &mut Bench<Host>, layout: Layout, m: u64, k: u64) -> Outcome {
    wait(bench, 2000 * size_of::<T>() as u64 * N * m * k * (1 + layout as u64))
}

fn spin_on(bench: &mut Bench<Cuda>, ns: u64) -> Outcome {
    let gpu = bench.device();
    let spin = Spin::new(&gpu)?;
    bench.run(|| spin.launch(gpu.stream(), ns))
}

#[gpu_benchmark(axes = (ns = [1_000, 10_000, 100_000, 1_000_000]))]
fn spin(bench: &mut Bench<Cuda>, ns: u64) -> Outcome {
    spin_on(bench, stretched(ns))
}

/// `extra` is in tenths of a percent.
#[gpu_benchmark(axes = (extra = [0, 1, 30, 1000], ns = [10_000, 100_000]), baseline = (extra = 1000))]
fn spin_race(bench: &mut Bench<Cuda>, extra: u64, ns: u64) -> Outcome {
    spin_on(bench, ns + ns * extra / 1000)
}

gpu_timing::main!();
