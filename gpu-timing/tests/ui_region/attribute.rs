use gpu_timing::{Host, gpu_region};

#[gpu_region]
const fn is_const() {}

#[gpu_region(lable = 1)]
fn unknown_key() {}

#[gpu_region(name = "a", name = "b")]
fn twice() {}

#[gpu_region]
fn two_targets(stream: Host, queue: Host) {
    let _ = (stream, queue);
}

#[gpu_region]
struct NotAFunction;

trait Solver {
    #[gpu_region]
    fn no_body(&self);
}

fn main() {}
