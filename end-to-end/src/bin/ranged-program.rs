//! Regions that do not nest simply: guards that cross, and one that a future holds while it waits.

use std::task::{Context, Poll, Waker};

use gpu_timing::{Outcome, Profile, in_region, region};

fn main() -> Outcome {
    let _profile = Profile::start()?;
    let (a, b) = (region!("a", label = "x\0"), region!("b"));
    drop(a);
    drop(region!("c"));
    drop(b);

    let work = async {
        let (_held, mut polls) = (region!("held"), [Poll::Ready(()), Poll::Pending].to_vec());
        std::future::poll_fn(|_| polls.pop().unwrap()).await;
        drop(region!("after"));
    };
    let mut task = std::pin::pin!(in_region!(work, "task"));
    while task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
        drop(region!("between"));
    }
    Ok(())
}
