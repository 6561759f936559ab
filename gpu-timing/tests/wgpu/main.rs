//! The wgpu backend on real adapters. The same tests run for each version of wgpu that is built.

#![allow(clippy::duplicate_mod)]

#[cfg(feature = "wgpu-30")]
#[path = "."]
mod v30 {
    use gpu_timing::wgpu30 as api;

    mod callbacks;
    pub mod faults;
    mod measuring;
    mod order;
    mod regions;
    mod rig;
    mod timers;
}

#[path = "."]
mod v31 {
    use gpu_timing::wgpu31 as api;

    mod callbacks;
    pub mod faults;
    mod measuring;
    mod order;
    mod regions;
    mod rendering;
    mod rig;
    mod timers;
}

mod harness {
    gpu_timing::main!();

    pub fn run() -> std::process::ExitCode {
        main()
    }
}

fn main() -> std::process::ExitCode {
    match std::env::var(v31::faults::WORKER) {
        #[cfg(feature = "wgpu-30")]
        Ok(module) if module.contains("v30") => v30::faults::suite().serve(),
        Ok(_) => v31::faults::suite().serve(),
        Err(_) => harness::run(),
    }
}
