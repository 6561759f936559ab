//! The `gpu-timing` command, for this package's tests.

fn main() -> std::process::ExitCode {
    gpu_timing_cli::run(std::env::args_os().collect()).into()
}
