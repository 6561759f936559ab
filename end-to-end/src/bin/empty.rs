//! A program with nothing registered.

gpu_timing::main!();
