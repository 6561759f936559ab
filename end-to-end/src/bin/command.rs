//! The `gpu-timing` command, for this package's tests.

fn main() -> std::process::ExitCode {
    gpu_timing::__private::cli()
}
