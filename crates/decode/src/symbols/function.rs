//! One function in a stack, and what its name and file say about it.

use std::rc::Rc;

use cpp_demangle::DemangleOptions;
use tailcone_jfr::write::FrameKind;

const BUILT_IN: &str = "(built in)";
const BOEHM: &str = "libgc.so";

/// The namespaces of the standard libraries.
const RUNTIME_PATHS: &[&str] = &[
    "std::",
    "core::",
    "alloc::",
    "hashbrown::",
    "__rustc::",
    "__rust_",
    "__gnu_cxx::",
    "__cxxabiv1::",
    "operator new",
];
/// Where their sources lie. Line tables alone name an inlined function without its namespace.
const RUNTIME_FILES: &[&str] = &[
    "/library/std/src/",
    "/library/core/src/",
    "/library/alloc/src/",
    "/rust/deps/",
    "/hashbrown-",
    "/include/c++/",
    "-linux-gnu/c++/",
];
const RUNTIME_BINARIES: &[&str] = &[
    "libc.so",
    "ld-linux",
    "libstdc++.so",
    "libc++.so",
    "libpthread.so",
    "libc++abi.so",
    "libgcc_s.so",
    "libm.so",
    "libstd-",
    BOEHM,
    BUILT_IN,
];

/// What lies between a language's way of asking for memory and `malloc`.
const ALLOCATOR_PATHS: &[&str] = &[
    "operator new",
    "__rustc::__r",
    "__rust_alloc",
    "__rust_realloc",
    "__rdl_",
    "alloc::alloc::",
    "std::alloc::",
    "std::sys::alloc::",
    "std::sys::pal::unix::alloc::",
];
const ALLOCATOR_FILES: &[&str] =
    &["/library/alloc/src/alloc.rs", "/library/std/src/alloc.rs", "/library/std/src/sys/alloc/"];

/// What lies between a program's call of the recorder and the taking of its stack.
const RECORDER_PATHS: &[&str] =
    &["tailcone::", "tailcone_core::", "tailcone_lua::", "tracing::", "tracing_core::", "tracing_subscriber::"];
/// These call back into the program.
const SPAN_WRAPPERS: &[&str] = &["tracing::instrument::", "tracing::span::Span::in_scope"];
/// For debug info that gives inlined functions no path.
const RECORDER_FILES: &[&str] = &[
    "/tailcone-core-",
    "/core/src/event/mod.rs",
    "/core/src/alloc/allocator.rs",
    "/core/src/locks.rs",
    "/core/src/vm/",
    "/tailcone.h",
];
const PANIC_PATHS: &[&str] =
    &["std::panicking::", "core::panicking::", "__rustc::rust_begin_unwind", "std::sys::backtrace::__rust_end_short"];

#[derive(Clone, Debug)]
pub struct Function {
    /// Demangled, with its namespace and without parameters.
    pub name: String,
    /// For Rust, the last part of the name with its type arguments: `push<shop::Order, alloc::alloc::Global>`.
    pub instance: Option<String>,
    pub binary: Rc<str>,
    pub build_id: Option<Rc<str>>,
    /// The address in the binary.
    pub offset: u32,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// How it ran, if it is a runtime's and not native.
    pub managed: Option<FrameKind>,
}

impl Function {
    pub fn named(name: String, binary: Rc<str>) -> Self {
        Self { name, instance: None, binary, build_id: None, offset: 0, file: None, line: None, managed: None }
    }

    /// A function of a language runtime. One with no source is the runtime's own.
    pub fn managed(source: &str, name: &str, kind: FrameKind) -> Self {
        let (name, binary) =
            (if name.is_empty() { "?" } else { name }, if source.is_empty() { BUILT_IN } else { source });
        Self {
            file: (!source.is_empty()).then(|| source.into()),
            managed: Some(kind),
            ..Self::named(name.into(), binary.into())
        }
    }

    /// The name from its first identifier on: `<alloc::vec::Vec<T> as Clone>::clone` belongs to `alloc::vec::Vec`.
    pub fn owner(&self) -> &str {
        self.name.trim_start_matches(['<', '&', '[', '(']).trim_start_matches("mut ").trim_start_matches("dyn ")
    }

    pub fn is_in_file(&self, parts: &[&str]) -> bool {
        self.file.as_ref().is_some_and(|file| parts.iter().any(|part| file.contains(part)))
    }

    /// Whether nothing is known of it but its address.
    pub fn is_nameless(&self) -> bool {
        self.name.contains("+0x")
    }

    /// Whether it belongs to a standard library and not to the program.
    pub fn is_runtime(&self) -> bool {
        let is_standard = |path: &str| RUNTIME_PATHS.iter().any(|prefix| path.starts_with(prefix));
        let for_primitive = self
            .owner()
            .split_once(" as ")
            .is_some_and(|(kind, implemented)| !kind.contains("::") && is_standard(implemented));
        is_standard(self.owner())
            || for_primitive
            || self.is_in_file(RUNTIME_FILES)
            || RUNTIME_BINARIES.iter().any(|binary| self.binary.starts_with(binary))
    }

    pub fn is_allocator(&self) -> bool {
        ALLOCATOR_PATHS.iter().any(|prefix| self.owner().starts_with(prefix))
            || self.is_in_file(ALLOCATOR_FILES)
            || self.binary.starts_with(BOEHM)
    }

    pub fn is_recorder(&self) -> bool {
        let is_among = |paths: &[&str]| paths.iter().any(|prefix| self.owner().starts_with(prefix));
        let has_path = self.name.split('<').next().is_some_and(|start| start.contains("::"));
        is_among(RECORDER_PATHS) && !is_among(SPAN_WRAPPERS) || !has_path && self.is_in_file(RECORDER_FILES)
    }

    pub fn is_panic_machinery(&self) -> bool {
        PANIC_PATHS.iter().any(|prefix| self.owner().starts_with(prefix))
    }

    /// The name, split before its last part. Type arguments after that part stay with it.
    pub fn path_and_name(&self) -> (Option<&str>, &str) {
        let mut split = None;
        for (index, _) in outside_brackets(&self.name) {
            let rest = &self.name[index..];
            // Brackets in an operator's name do not pair up.
            if rest.starts_with("operator") && split.map_or(0, |split| split + 2) == index {
                break;
            }
            if rest.starts_with("::") && !rest.starts_with("::<") {
                split = Some(index);
            }
        }
        split
            .filter(|&index| index > 0)
            .map_or((None, &self.name), |index| (Some(&self.name[..index]), &self.name[index + 2..]))
    }
}

/// The characters of `text` that lie in no brackets, and a closing bracket that has no opening one.
pub fn outside_brackets(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0_usize;
    text.char_indices().filter(move |&(index, character)| {
        let is_outside = depth == 0;
        match character {
            '<' | '(' | '[' | '{' => depth += 1,
            '>' if text[..index].ends_with('-') => {}
            '>' | ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_outside && depth == 0
    })
}

/// Rust's two manglings and C++'s. Version tags and the suffixes of compilers' clones are dropped.
pub fn demangle(symbol: &str) -> String {
    let symbol = symbol.split('@').next().unwrap_or(symbol);
    let clones = [".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm.", ".localalias"];
    let symbol = &symbol[..clones.iter().filter_map(|suffix| symbol.find(suffix)).min().unwrap_or(symbol.len())];
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return format!("{rust:#}");
    }
    let cpp = Some(symbol)
        .filter(|symbol| symbol.starts_with("_Z"))
        .and_then(|symbol| cpp_demangle::Symbol::new(symbol).ok());
    cpp.and_then(|cpp| cpp.demangle_with_options(&DemangleOptions::new().no_params().no_return_type()).ok())
        .unwrap_or_else(|| symbol.into())
}

/// The name in a C++ `type_info`. A star before it means that the type is local to its file.
pub fn demangle_type(name: &str) -> String {
    cpp_demangle::Symbol::new(name.trim_start_matches('*'))
        .ok()
        .and_then(|symbol| symbol.demangle().ok())
        .unwrap_or_else(|| name.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_are_demangled() {
        for (symbol, name) in [
            ("_ZN4shop5cache6insert17h0123456789abcdefE.llvm.42", "shop::cache::insert"),
            ("_RNvNtCs1234_4shop5cache6insert", "shop::cache::insert"),
            ("_ZN4shop5Cache6insertEi.cold", "shop::Cache::insert"),
            ("parse.part.0", "parse"),
            ("fopen@@GLIBC_2.2.5", "fopen"),
            ("f", "f"),
        ] {
            assert_eq!(demangle(symbol), name);
        }
    }

    #[test]
    fn names_split_at_their_last_part() {
        for (name, path, last) in [
            ("main", None, "main"),
            ("a::B<c::D>::push", Some("a::B<c::D>"), "push"),
            ("<a::B as c::D<fn() -> e::F>>::run::<g::H>", Some("<a::B as c::D<fn() -> e::F>>"), "run::<g::H>"),
            ("a::B::operator<< <c::D>", Some("a::B"), "operator<< <c::D>"),
            ("a::B::operator c::D", Some("a::B"), "operator c::D"),
            ("(anonymous namespace)::grow", Some("(anonymous namespace)"), "grow"),
        ] {
            assert_eq!(Function::named(name.into(), "app".into()).path_and_name(), (path, last));
        }
    }
}
