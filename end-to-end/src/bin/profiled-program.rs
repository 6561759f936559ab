//! An application whose profile the environment sets up.

use gpu_timing::{Outcome, Profile, region};

fn main() -> Outcome {
    let _profile = Profile::start()?;
    if std::env::args().len() > 1 {
        let _restart = region!("restart");
    }
    (0..10_000).for_each(|_| drop(region!("step")));
    Ok(())
}
