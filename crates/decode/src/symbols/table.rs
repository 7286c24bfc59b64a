//! Function names from ELF symbol tables.

use object::{Object, ObjectSymbol, SymbolKind};

use super::elf::Elf;
use super::function::demangle;

struct Symbol<'a> {
    start: u64,
    end: u64,
    name: &'a [u8],
    is_local: bool,
}

/// Sorted by start. A symbol with no size covers nothing, so an address is never given a neighbour's name.
pub struct SymbolTable<'a>(Vec<Symbol<'a>>);

impl<'a> SymbolTable<'a> {
    pub fn new<'b>(files: impl Iterator<Item = &'b Elf<'a>>) -> Self
    where
        'a: 'b,
    {
        let all = files.flat_map(|file| file.object.symbols().chain(file.object.dynamic_symbols()));
        let functions =
            all.filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined() && symbol.size() > 0);
        let mut symbols: Vec<_> = functions
            .filter_map(|symbol| {
                let (start, name) = (symbol.address(), symbol.name_bytes().ok()?);
                Some(Symbol { start, end: start.checked_add(symbol.size())?, name, is_local: symbol.is_local() })
            })
            .collect();
        symbols.sort_unstable_by_key(|symbol| symbol.start);
        Self(symbols)
    }

    /// The demangled name of the function that covers `address`. Among aliases it is the most public, and among those
    /// that a linker has merged into one, the one that the debug info has too.
    pub fn name_at(&self, address: u64, name_in_debug_info: &str) -> Option<String> {
        let before = &self.0[..self.0.partition_point(|symbol| symbol.start <= address)];
        let start = before.last()?.start;
        let aliases =
            before.iter().rev().take_while(|symbol| symbol.start == start).filter(|symbol| address < symbol.end);
        let ranked = aliases.map(|symbol| {
            let name = demangle(&String::from_utf8_lossy(symbol.name));
            let underscores = name.bytes().take_while(|&byte| byte == b'_').count();
            (underscores, name != name_in_debug_info, symbol.is_local, name.len(), name)
        });
        ranked.min().map(|(.., name)| name)
    }
}
