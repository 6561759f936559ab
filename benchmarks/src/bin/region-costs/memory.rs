//! Peak memory after few and many regions, each in a process of its own. Linux only.

use std::process::Command;

use gpu_timing::{Host, OpenCl, Outcome, Target, region};

use crate::quiet;

pub fn run() -> Outcome {
    for (backend, few) in [("host", 1_000_000), ("opencl", 100_000)] {
        let name = match backend {
            "host" => Host.info().name.clone(),
            _ => match cpu_opencl() {
                Some(gpu) => format!("{}, {}", gpu.info().name, gpu.info().driver),
                None => {
                    println!("skipped: there is no OpenCL device on the CPU");
                    continue;
                }
            },
        };
        let [first, second] = [few, 10 * few].map(|regions: u32| {
            let output =
                Command::new(std::env::current_exe()?).args(["peak-after", backend, &regions.to_string()]).output()?;
            let mib = String::from_utf8(output.stdout)?.trim().parse::<f64>();
            Outcome::Ok(mib.map_err(|_| String::from_utf8_lossy(&output.stderr).into_owned())?)
        });
        let (first, second) = (first?, second?);
        println!("Peak memory, {backend} ({name}):");
        println!(
            "  {first:.2} MiB after {few} regions, {second:.2} MiB after {} ({:+.1}%)",
            10 * few,
            (second / first - 1.0) * 100.0
        );
    }
    Ok(())
}

fn cpu_opencl() -> Option<OpenCl> {
    (0..).map_while(|index| OpenCl::open(index).ok()).find(|gpu| gpu.info().kind == gpu_timing::DeviceKind::Cpu)
}

/// Every other region has a label of its own, and a trace is being written.
pub fn print_peak_after(backend: &str, regions: u64) -> Outcome {
    let target = match backend {
        "host" => Target::from(Host),
        _ => Target::from(&cpu_opencl().ok_or("there is no OpenCL device on the CPU")?),
    };
    let profile = quiet().trace("/dev/null").start()?;
    for step in 0..regions / 2 {
        let _step = region!("step", target);
        let _inner = region!("inner", label = step);
    }
    assert_eq!(profile.finish()?.regions.iter().map(|row| row.calls).sum::<u64>(), regions);
    println!("{}", peak_mib()?);
    Ok(())
}

/// The most memory that this process has had.
pub fn peak_mib() -> Outcome<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("the peak is not in /proc/self/status")?;
    Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}
