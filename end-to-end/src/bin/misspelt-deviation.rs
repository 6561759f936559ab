//! A known deviation that names no test.

#[gpu_timing::gpu_test]
fn addition(_: &gpu_timing::Host) {}

gpu_timing::known_deviation!(test = "adition", driver = "any", fails_with = "sum", reason = "it cannot add");

gpu_timing::main!(matrix);
