//! Work of the kinds that a team gates on, for `scripts/gate-accuracy`.
//!
//! `GATE_SUITE_SLOWDOWN=3` gives some of the benchmarks 3 % more to do.

mod cuda;
mod host;

fn slowed(amount: u64) -> gpu_timing::Outcome<u64> {
    let percent: u64 = std::env::var("GATE_SUITE_SLOWDOWN").map_or(Ok(0), |text| text.parse())?;
    Ok(amount + amount * percent / 100)
}

gpu_timing::main!();
