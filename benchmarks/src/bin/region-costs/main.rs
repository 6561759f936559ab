//! Measures what regions cost, beside the same work written by hand.
//!
//! usage: region-costs [host] [memory] [cuda] [traced] [traced-memory] [mixed]

mod cuda;
mod host;
mod memory;
mod mixed;
mod traced;

use gpu_timing::{Cuda, Outcome, Profile, ProfileBuilder};

fn main() -> Outcome {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let parts = match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["peak-after", backend, regions] => return memory::print_peak_after(backend, regions.parse()?),
        [] => vec!["host", "memory", "cuda", "traced", "traced-memory"],
        parts => parts.to_vec(),
    };
    if cfg!(debug_assertions) || std::env::current_exe()?.iter().any(|folder| folder == "debug") {
        return Err("the library is not optimised in this build: add `--release`".into());
    }
    for part in parts {
        match part {
            "host" => host::run()?,
            "memory" => memory::run()?,
            "cuda" => on_cuda(cuda::run)?,
            "traced" => on_cuda(traced::costs)?,
            "traced-memory" => on_cuda(traced::memory)?,
            "mixed" => on_cuda(mixed::run)?,
            _ => {
                return Err(format!(
                    "there is no part {part:?}: choose from host, memory, cuda, traced, traced-memory and mixed"
                )
                .into());
            }
        }
    }
    Ok(())
}

fn on_cuda(part: fn(&Cuda) -> Outcome) -> Outcome {
    let Ok(gpu) = Cuda::open(0).inspect_err(|cause| println!("skipped: {cause}")) else { return Ok(()) };
    println!("On {}, {}:", gpu.info().name, gpu.info().driver);
    part(&gpu)
}

fn quiet() -> ProfileBuilder {
    Profile::builder().table(false)
}

/// Runs the variants in turn, `rounds` times over, so that drift falls on all alike. Gives each one's median.
fn medians<const N: usize>(rounds: usize, mut variants: [&mut dyn FnMut() -> Outcome<f64>; N]) -> Outcome<[f64; N]> {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (variant, samples) in variants.iter_mut().zip(&mut samples) {
            samples.push(variant()?);
        }
    }
    Ok(samples.map(|mut samples| {
        samples.sort_by(f64::total_cmp);
        samples[rounds / 2]
    }))
}
