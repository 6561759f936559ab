//! Each misuse of the harness's attributes gives one error, at the mistake.

#![cfg(all(feature = "harness", feature = "cuda", feature = "opencl"))]

#[test]
fn each_mistake_has_one_clear_error() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
