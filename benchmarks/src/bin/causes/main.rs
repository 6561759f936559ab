//! Kernels with one planted cause each, and work of other kinds, to check `--explain` by.

mod planted;
mod whole;

use gpu_timing::{Bench, Cuda, KernelFindingKind};

gpu_timing::main!();

/// Shows whether the longest kernel's findings are the one cause that was planted.
fn judge(bench: &mut Bench<Cuda>, planted: KernelFindingKind) {
    let longest = bench.measurement().and_then(|times| times.kernels.first()).filter(|it| !it.counters.is_empty());
    let is_right = longest.map(|kernel| kernel.findings.iter().map(|finding| finding.kind).eq([planted]));
    bench.column("Planted", format!("{planted:?}"));
    if let Some(is_right) = is_right {
        bench.column("Found", if is_right { "yes" } else { "NO" });
    }
}
