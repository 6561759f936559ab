#![deny(unused_must_use)]

fn main() {
    gpu_timing::region!("dropped at once");
}
