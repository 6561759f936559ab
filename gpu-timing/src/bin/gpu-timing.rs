//! The `gpu-timing` command, which works on result files.

fn main() -> std::process::ExitCode {
    gpu_timing::__private::cli()
}
