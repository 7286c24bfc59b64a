//! From an address in a binary to the functions, files and lines there.

pub mod containers;
mod dwarf;
mod elf;
mod function;
mod locate;
pub mod locks;
mod perf_map;
pub mod program;
mod table;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use elf::{Storage, identity_of};
use foldhash::HashMap;
pub use function::{Function, demangle_type};
pub use perf_map::PerfMap;
use tailcone_box::read::Module;
use tailcone_box::record::Identity;

use dwarf::DebugInfo;
use elf::Elf;
use locate::Locator;
use table::SymbolTable;

/// A build id in hexadecimal.
pub fn build_id_text(identity: Identity) -> Option<String> {
    Some(identity.build_id()?.iter().map(|byte| format!("{byte:02x}")).collect())
}

/// One build of one file, whichever processes loaded it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BinaryId(usize);

/// Each part is loaded when it is first needed, since most modules are in no stack.
struct Binary<'a> {
    identity: Identity,
    path: PathBuf,
    name: Rc<str>,
    file: OnceCell<Option<Elf<'a>>>,
    symbols: OnceCell<Option<Symbols<'a>>>,
    own_allocator: OnceCell<Option<&'static str>>,
}

struct Symbols<'a> {
    table: SymbolTable<'a>,
    debug: Option<DebugInfo<'a>>,
}

pub struct Symbolizer<'a> {
    locator: Locator<'a>,
    binaries: Vec<Binary<'a>>,
    ids: HashMap<(Identity, PathBuf), BinaryId>,
}

impl<'a> Symbolizer<'a> {
    pub fn new(storage: &'a Storage, held: &'a [PathBuf]) -> Self {
        Self { locator: Locator::new(storage, held), binaries: Vec::new(), ids: HashMap::default() }
    }

    pub fn binary(&mut self, module: &Module) -> BinaryId {
        *self.ids.entry((module.identity, module.path.clone())).or_insert_with(|| {
            self.binaries.push(Binary {
                identity: module.identity,
                path: module.path.clone(),
                name: module.path.file_name().map_or("unknown".into(), |name| name.to_string_lossy().into()),
                file: OnceCell::new(),
                symbols: OnceCell::new(),
                own_allocator: OnceCell::new(),
            });
            BinaryId(self.binaries.len() - 1)
        })
    }

    fn file<'b>(&self, binary: &'b Binary<'a>) -> Option<&'b Elf<'a>> {
        binary.file.get_or_init(|| self.locator.binary(&binary.path, binary.identity)).as_ref()
    }

    fn load_symbols(&self, binary: &Binary<'a>) -> Option<Symbols<'a>> {
        let file = self.file(binary);
        let separate = if file.is_some_and(Elf::has_debug_info) {
            None
        } else {
            self.locator
                .debug_file(&binary.path, binary.identity, file)
                .or_else(|| self.locator.unstripped(binary.identity, file))
        };
        let debug = separate.as_ref().or(file)?;
        Some(Symbols {
            table: SymbolTable::new(file.into_iter().chain(&separate)),
            debug: DebugInfo::load(debug, &binary.path, &self.locator),
        })
    }

    /// The functions that are running at an address, innermost first. There is always one.
    pub fn functions(&self, binary: Option<BinaryId>, address: u64) -> Vec<Function> {
        let Some(binary) = binary.map(|id| &self.binaries[id.0]) else {
            return vec![Function::named(format!("{address:#x}"), "unknown".into())];
        };
        let symbols = binary.symbols.get_or_init(|| self.load_symbols(binary)).as_ref();
        let debug = symbols.and_then(|symbols| symbols.debug.as_ref());
        let mut functions = debug.map_or_else(Vec::new, |debug| debug.functions(address, &binary.name, &self.locator));
        let mut outermost = functions.pop().unwrap_or_else(|| Function::named(String::new(), binary.name.clone()));
        // The symbol table has the name that people know, where debug info has an internal alias or no namespace.
        match symbols.and_then(|symbols| symbols.table.name_at(address, &outermost.name)) {
            Some(name) => outermost.name = name,
            None if outermost.name.is_empty() => outermost.name = format!("{}+{address:#x}", binary.name),
            None => {}
        }
        functions.retain(|inlined| !inlined.name.is_empty());
        functions.push(outermost);
        let build_id = build_id_text(binary.identity).map(Rc::from);
        functions
            .iter_mut()
            .for_each(|function| (function.build_id, function.offset) = (build_id.clone(), address as u32));
        functions
    }

    /// Whether a binary or its debug file has been found.
    pub fn has_symbols(&self, id: BinaryId) -> bool {
        let binary = &self.binaries[id.0];
        binary.symbols.get_or_init(|| self.load_symbols(binary)).is_some()
    }

    /// The allocator that an executable carries inside itself, out of the recorder's sight.
    pub fn own_allocator(&mut self, executable: &Module) -> Option<&'static str> {
        let id = self.binary(executable);
        let binary = &self.binaries[id.0];
        *binary.own_allocator.get_or_init(|| program::own_allocator(self.file(binary)?))
    }

    /// Whether an executable calls C++'s `new`.
    pub fn calls_operator_new(&mut self, executable: &Module) -> bool {
        let id = self.binary(executable);
        self.file(&self.binaries[id.0]).is_some_and(program::calls_operator_new)
    }

    /// The files that stacks passed through and that could not be found. The vDSO never had a file.
    pub fn lost_binaries(&self) -> impl Iterator<Item = &Path> {
        let is_lost = |binary: &&Binary| matches!(binary.symbols.get(), Some(None)) && binary.path.is_absolute();
        self.binaries.iter().filter(is_lost).map(|binary| binary.path.as_path())
    }
}
