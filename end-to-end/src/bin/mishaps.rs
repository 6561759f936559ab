//! Host benchmarks that go wrong in every way, among good ones.

use std::time::Duration;

use gpu_timing::{Bench, Host, Outcome, gpu_benchmark};

#[cfg(unix)]
unsafe extern "C" {
    fn fork() -> i32;
}

/// `how` is `good` followed by anything, or one of the mishaps.
#[gpu_benchmark(parameters = (max_time = 0.001), axes = (how = ["good"]))]
fn mishap(bench: &mut Bench<Host>, how: &str) -> Outcome {
    bench.column("process", std::process::id());
    match how {
        "skip" => return bench.skip("not today"),
        "no-run" => return Ok(()),
        "twice" => bench.run(|| Ok(()))?,
        "swallowed" => return bench.run(|| Outcome::<()>::Err("the work failed".into())).or(Ok(())),
        "wrong-result" => return bench.run(|| Ok(())).and(Err("the check failed".into())),
        "noisy" => {
            print!("{{\"not\": \"a result\"}}\n\x01gpu-timing \"Progress\"");
            std::io::stdin().read_line(&mut String::new())?;
        }
        #[cfg(unix)]
        // SAFETY: it takes no arguments. Both processes go on from here.
        "fork" => return bench.run(|| Ok(())).map(|()| _ = bench.column("copy", unsafe { fork() })),
        "named-like-ours" => _ = bench.column("Status", "mine").column("how", 1),
        "slow" => {
            return bench.run(|| {
                std::thread::sleep(Duration::from_millis(500));
                Ok(())
            });
        }
        _ => {}
    }
    bench.run(|| {
        match how {
            "panic" => panic!("the work panicked"),
            "abort" => std::process::abort(),
            "exit" => std::process::exit(0),
            // SAFETY: none. The process is meant to die of it.
            "segfault" => unsafe { std::ptr::without_provenance_mut::<u8>(8).write_volatile(0) },
            "hang" if std::env::var_os("MENDED").is_none() => {
                eprintln!("hanging {}", std::process::id());
                std::thread::sleep(Duration::from_secs(600));
            }
            _ => {}
        }
        Ok(())
    })
}

gpu_timing::main!();
