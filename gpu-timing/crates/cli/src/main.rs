//! The `gpu-timing` command.

fn main() -> std::process::ExitCode {
    gpu_timing_cli::run(std::env::args_os().collect()).into()
}
