//! A profiled application that ends in the way that its argument names.

use std::time::Duration;

use end_to_end::spin::Spin;
use gpu_timing::{Cuda, Outcome, Profile, region};

fn steps(count: usize) {
    (0..count).for_each(|_| drop(region!("step")));
}

fn main() -> Outcome {
    // Before any driver, whose exit handlers then come after the profile's.
    let profile = Profile::start()?;
    match std::env::args().nth(1).as_deref() {
        Some("exit") => steps(100),
        Some("exit-on-a-thread") => {
            steps(100);
            drop(std::thread::spawn(|| std::process::exit(3)).join());
        }
        Some("exit-on-cuda") => {
            let gpu = Cuda::open(0)?;
            let kernel = Spin::loaded(&gpu)?;
            for _ in 0..100 {
                let _step = region!("step", gpu);
                kernel.launch(gpu.stream(), 2_000_000)?;
            }
        }
        Some("exit-after-many-names") => (0..5000).for_each(|number| drop(region!(number))),
        Some("hang") => {
            steps(100);
            std::thread::sleep(Duration::from_secs(60));
        }
        Some("run-on") => {
            println!("started");
            steps(100_000_000);
        }
        #[cfg(unix)]
        Some("fork") => return fork(profile),
        other => return Err(format!("there is no ending {other:?}").into()),
    }
    let _never_dropped = profile;
    std::process::exit(3)
}

/// One child returns from `main`, one exits, and one has a profile of its own. The parent waits for each.
#[cfg(unix)]
fn fork(profile: Profile) -> Outcome {
    steps(100);
    let around = region!("around");
    for child in 0..3 {
        let mut status = 0;
        // SAFETY: the child uses only the allocator and gpu-timing, and `waitpid` writes one integer.
        if unsafe { libc::fork() == 0 || libc::waitpid(-1, &mut status, 0) < 0 } {
            steps(5000);
            drop(around);
            assert!(profile.snapshot().regions.is_empty());
            match child {
                0 => return Ok(()),
                1 => std::process::exit(0),
                _ => assert!(Profile::start().unwrap_err().to_string().contains("another running program")),
            }
            // SAFETY: the child has one thread.
            unsafe { ["GPU_TIMING_JSON", "GPU_TIMING_TRACE"].into_iter().for_each(|name| std::env::remove_var(name)) };
            let _own = Profile::builder().table(false).json("child.json").start()?;
            drop(region!("child"));
            return Ok(());
        }
        assert_eq!(status, 0);
    }
    drop(around);
    let saved = std::fs::read_to_string(std::env::var("GPU_TIMING_JSON")?)?;
    assert!(saved.contains(r#""unfinished": true"#), "a child wrote the parent's file");
    Ok(profile.finish().map(drop)?)
}
