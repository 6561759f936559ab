//! A region on the host, off and on.

use std::hint::black_box;
use std::time::Instant;

use gpu_timing::{Host, Outcome, gpu_region};

use crate::{medians, quiet};

const CALLS: u32 = 1_000_000;

#[inline(never)]
fn bare(value: u32) {
    black_box(value);
}

#[inline(never)]
fn two_clock_reads(value: u32) {
    black_box(Instant::now());
    black_box(value);
    black_box(Instant::now());
}

#[inline(never)]
#[gpu_region(on = Host)]
fn plain(value: u32) {
    black_box(value);
}

#[inline(never)]
#[gpu_region(label = "local")]
fn labelled(value: u32) {
    black_box(value);
}

fn ns_a_call(function: impl Fn(u32)) -> Outcome<f64> {
    let began = Instant::now();
    (0..CALLS).for_each(function);
    Ok(began.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS))
}

pub fn run() -> Outcome {
    let on = |function: fn(u32)| {
        let profile = quiet().start()?;
        let ns = ns_a_call(function)?;
        assert_eq!(profile.finish()?.regions[0].timed_calls, u64::from(CALLS));
        Ok(ns)
    };
    let nested = || {
        let _profile = quiet().start()?;
        let _outer = gpu_timing::region!("outer");
        ns_a_call(plain)
    };
    let [bare, off, clocks, plain, nested, labelled] = medians(
        9,
        [
            &mut || ns_a_call(bare),
            &mut || ns_a_call(plain),
            &mut || ns_a_call(two_clock_reads),
            &mut || on(plain),
            &mut { nested },
            &mut || on(labelled),
        ],
    )?;
    println!("On {}, in ns a call:", Host.info().name);
    println!("  bare call {bare:.2}, with a region that is off {off:.2} ({:+.2})", off - bare);
    println!("  two clock reads {clocks:.1}");
    for (name, ns) in [("region", plain), ("region inside another", nested), ("region with a label", labelled)] {
        println!("  {name} {ns:.1} ({:+.1})", ns - clocks);
    }
    Ok(())
}
