//! Misuse of the derive macros is a compile error at the offending token.

#[test]
#[ignore = "compiles the crate a second time, and depends on the compiler's wording"]
fn misuse_does_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/misuse/*.rs");
}
