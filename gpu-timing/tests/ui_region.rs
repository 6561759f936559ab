//! The messages for a misused `#[gpu_region]` or `region!`.

#[test]
fn mistakes_get_clear_errors() {
    trybuild::TestCases::new().compile_fail("tests/ui_region/*.rs");
}
