//! Runs benchmark programs and applications, and checks what they print and write.

mod endings;
mod isolation;
mod long_runs;
mod nvtx;
mod outputs;
mod pages;
mod selection;
mod test_mode;
