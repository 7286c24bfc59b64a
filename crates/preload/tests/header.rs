//! The committed header is the one that the source generates.

use std::path::Path;

#[test]
fn the_header_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config {
        language: cbindgen::Language::C,
        header: Some(
            "/* The C API of the tailcone flight recorder. Generated from src/api.rs, src/vm_api.rs and tailcone.h.in. */".into(),
        ),
        pragma_once: true,
        cpp_compat: true,
        usize_is_size_t: true,
        no_includes: true,
        sys_includes: ["stdarg.h", "stdbool.h", "stddef.h", "stdint.h", "stdio.h", "string.h"].map(Into::into).into(),
        trailer: Some(std::fs::read_to_string(root.join("tailcone.h.in")).unwrap()),
        ..cbindgen::Config::default()
    };
    let mut generated = Vec::new();
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(root.join("src/api.rs"))
        .with_src(root.join("src/vm_api.rs"))
        .generate()
        .unwrap()
        .write(&mut generated);
    if generated != tailcone_preload::HEADER.as_bytes() {
        std::fs::write(root.join("tailcone.h"), generated).unwrap();
        panic!("tailcone.h was out of date, and has been rewritten");
    }
}
