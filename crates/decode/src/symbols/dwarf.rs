//! Inlined functions, files and lines from DWARF.

use std::cell::{OnceCell, RefCell};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use addr2line::{Context, LookupContinuation, LookupResult, SplitDwarfLoad};
use foldhash::HashMap;
use gimli::{
    AttributeValue, DebugInfoOffset, Dwarf, DwarfPackage, EndianSlice, NativeEndian, SectionId, Unit, UnitHeader,
    UnitOffset, UnitRef,
};

use super::elf::Elf;
use super::function::{Function, demangle};
use super::locate::Locator;

type Bytes<'a> = EndianSlice<'a, NativeEndian>;

/// An inlined call refers to its function, and that to its declaration.
const MAX_REFERENCES: usize = 4;

pub struct DebugInfo<'a> {
    context: Context<Bytes<'a>>,
    dwarf: Arc<Dwarf<Bytes<'a>>>,
    package: Option<DwarfPackage<Bytes<'a>>>,
    /// For references from one unit into another, which link-time optimization makes.
    unit_headers: OnceCell<Vec<UnitHeader<Bytes<'a>>>>,
    units: RefCell<HashMap<usize, Option<Rc<Unit<Bytes<'a>>>>>>,
}

/// Sections about variables and macros are large, often compressed, and of no use here.
fn section<'a>(file: &Elf<'a>, id: SectionId, name: Option<&str>) -> gimli::Result<Bytes<'a>> {
    use SectionId::{DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugNames, DebugTypes};
    let name =
        name.filter(|_| !matches!(id, DebugLoc | DebugLocLists | DebugMacinfo | DebugMacro | DebugNames | DebugTypes));
    Ok(Bytes::new(name.map_or(&[], |name| file.section(name)), NativeEndian))
}

impl<'a> DebugInfo<'a> {
    pub fn load(file: &Elf<'a>, binary_path: &Path, locator: &Locator<'a>) -> Option<Self> {
        let mut dwarf = Dwarf::load(|id| section(file, id, Some(id.name()))).ok().filter(|_| file.has_debug_info())?;
        if let Some(supplement) = locator.supplement(file) {
            dwarf.load_sup(|id| section(&supplement, id, Some(id.name()))).ok()?;
        }
        dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
        let package = locator.open(&binary_path.with_added_extension("dwp")).and_then(|package| {
            let load = |id: SectionId| {
                Ok::<_, gimli::Error>(Bytes::new(id.dwo_name().map_or(&[], |name| package.section(name)), NativeEndian))
            };
            DwarfPackage::load(load, Bytes::new(&[], NativeEndian)).ok()
        });
        let dwarf = Arc::new(dwarf);
        Some(Self {
            context: Context::from_arc_dwarf(dwarf.clone()).ok()?,
            dwarf,
            package,
            unit_headers: OnceCell::new(),
            units: RefCell::default(),
        })
    }

    /// A unit that the compiler split off, from the package beside the binary or from its own file.
    fn split_unit(&self, load: SplitDwarfLoad<Bytes<'a>>, locator: &Locator<'a>) -> Option<Dwarf<Bytes<'a>>> {
        self.package.as_ref().and_then(|package| package.find_cu(load.dwo_id, &load.parent).ok()?).or_else(|| {
            let path = |part: Option<Bytes<'a>>| Path::new(OsStr::from_bytes(part.map_or(&[], |part| part.slice())));
            let file = locator.open(&path(load.comp_dir).join(path(load.path)))?;
            let mut dwarf = Dwarf::load(|id| section(&file, id, id.dwo_name())).ok()?;
            let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
            dwarf.make_dwo(&load.parent);
            (unit.dwo_id == Some(load.dwo_id)).then_some(dwarf)
        })
    }

    /// The functions at an address, innermost first. A function that the debug info does not name has an empty name.
    pub fn functions(&self, address: u64, binary: &Rc<str>, locator: &Locator<'a>) -> Vec<Function> {
        let mut lookup = self.context.find_frames(address);
        let frames = loop {
            match lookup {
                LookupResult::Output(frames) => break frames,
                LookupResult::Load { load, continuation } => {
                    lookup = continuation.resume(self.split_unit(load, locator).map(Arc::new))
                }
            }
        };
        let Ok(mut frames) = frames else { return Vec::new() };
        let unit = self.context.find_dwarf_and_unit(address).skip_all_loads();
        let functions = std::iter::from_fn(|| frames.next().ok()?).map(|frame| {
            let name = frame.function.as_ref().map(|function| demangle(&function.name.to_string_lossy()));
            let is_rust = frame.function.is_some_and(|function| function.language == Some(gimli::DW_LANG_Rust));
            let entry = unit.zip(frame.dw_die_offset).filter(|_| is_rust);
            Function {
                instance: entry.and_then(|(unit, offset)| self.source_name(unit, offset, MAX_REFERENCES)),
                file: frame.location.as_ref().and_then(|location| location.file).map(Into::into),
                line: frame.location.and_then(|location| location.line),
                ..Function::named(name.unwrap_or_default(), binary.clone())
            }
        });
        functions.collect()
    }

    /// A function's `DW_AT_name`, which for Rust has the type arguments that its older mangling leaves out.
    fn source_name(&self, unit: UnitRef<Bytes<'a>>, offset: UnitOffset, references: usize) -> Option<String> {
        let entry = unit.entry(offset).ok()?;
        if let Some(name) = entry.attr_value(gimli::DW_AT_name) {
            return Some(unit.attr_string(name).ok()?.to_string_lossy().into());
        }
        let references = references.checked_sub(1)?;
        match entry.attr_value(gimli::DW_AT_abstract_origin).or_else(|| entry.attr_value(gimli::DW_AT_specification))? {
            AttributeValue::UnitRef(offset) => self.source_name(unit, offset, references),
            AttributeValue::DebugInfoRef(offset) if std::ptr::eq(unit.dwarf, &*self.dwarf) => {
                let other = self.unit_containing(offset)?;
                self.source_name(other.unit_ref(&self.dwarf), offset.to_unit_offset(&other.header)?, references)
            }
            _ => None,
        }
    }

    fn unit_containing(&self, offset: DebugInfoOffset) -> Option<Rc<Unit<Bytes<'a>>>> {
        let headers = self.unit_headers.get_or_init(|| self.dwarf.units().map_while(Result::ok).collect());
        let index = headers.partition_point(|header| header.offset().0 <= offset.0).checked_sub(1)?;
        self.units
            .borrow_mut()
            .entry(index)
            .or_insert_with(|| self.dwarf.unit(headers[index]).ok().map(Rc::new))
            .clone()
    }
}
