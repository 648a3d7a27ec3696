//! The compiler's messages are part of the interface. After changing one, run with `TRYBUILD=overwrite` and read
//! the difference.

#[test]
fn each_misuse_is_told_its_fix() {
    trybuild::TestCases::new().compile_fail("tests/misuse/cases/*.rs");
}
