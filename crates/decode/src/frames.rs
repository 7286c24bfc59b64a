//! From recorded frames to functions: native ones by their binaries, and a runtime's by their labels.

use std::io::Write;

use foldhash::HashMap;
use tailcone_box::record::{Frame, ModuleRole, NameRole};
use tailcone_jfr::Result;
use tailcone_jfr::write::{FrameKind, Writer};

use crate::processes::BoxFacts;
use crate::stacks::{Resolved, locate};
use crate::symbols::{BinaryId, Function, PerfMap, Symbolizer};

const TAKEN_LATER: &str = "(a stack that was taken later than its event)";
const NO_BOUNDARY: &str = "(managed frames, whose place among the native ones is unknown)";

type Binaries = Vec<(u16, Option<BinaryId>)>;

/// What one box's frames stand for.
pub struct ModuleMap<'a> {
    /// Equal for boxes whose frames mean the same, such as forked workers, so that they share their stacks.
    pub id: u64,
    /// By module number. `None` is the recorder.
    binaries: HashMap<u16, Option<BinaryId>>,
    labels: &'a HashMap<u32, String>,
    perf_map: Option<PerfMap>,
}

impl ModuleMap<'_> {
    fn label(&self, number: u32) -> &str {
        self.labels.get(&number).map_or("", String::as_str)
    }

    /// The type of object that a runtime has put in a stack.
    pub fn class(&self, frames: &[u64]) -> Option<&str> {
        Frame(*frames.first()?).name().filter(|name| name.0 == NameRole::Class).map(|(_, label, _)| self.label(label))
    }

    /// A function that is in no binary.
    fn function(&self, frame: Frame) -> Option<Function> {
        let Some((role, label, line)) = frame.name() else {
            let name = self.perf_map.as_ref().filter(|_| frame.module() == 0)?.name_at(frame.address())?;
            return Some(Function { file: None, ..Function::managed("(compiled)", &name, FrameKind::JitCompiled) });
        };
        let (source, name) = self.label(label).split_once('\t').unwrap_or_default();
        let note = |text| Function { file: None, ..Function::managed("tailcone", text, FrameKind::Interpreted) };
        Some(match role {
            NameRole::Later => note(TAKEN_LATER),
            NameRole::Interpreter | NameRole::Class => note(NO_BOUNDARY),
            NameRole::Compiled => Function::managed(source, name, FrameKind::JitCompiled),
            NameRole::Interpreted => Function {
                line: Some(line).filter(|&line| line > 0),
                ..Function::managed(source, name, FrameKind::Interpreted)
            },
        })
    }
}

pub struct Resolver<'a, 's> {
    pub symbolizer: &'a mut Symbolizer<'s>,
    /// By binaries, and the box if its frames are its own affair.
    module_maps: HashMap<(Binaries, u64), u64>,
    addresses: HashMap<(BinaryId, u64), Resolved>,
    /// By module map.
    others: HashMap<(u64, Frame), Resolved>,
}

impl<'a, 's> Resolver<'a, 's> {
    pub fn new(symbolizer: &'a mut Symbolizer<'s>) -> Self {
        Self { symbolizer, module_maps: HashMap::default(), addresses: HashMap::default(), others: HashMap::default() }
    }

    pub fn map_modules<'f>(&mut self, facts: &'f BoxFacts) -> ModuleMap<'f> {
        let binaries = facts.modules.iter().map(|module| {
            (module.number, (module.role != ModuleRole::Recorder).then(|| self.symbolizer.binary(module)))
        });
        let (binaries, perf_map) = (binaries.collect::<Vec<_>>(), PerfMap::of(&facts.header));
        let (next, owner) = (
            self.module_maps.len() as u64,
            if facts.labels.is_empty() && perf_map.is_none() { 0 } else { facts.header.id },
        );
        ModuleMap {
            binaries: binaries.iter().copied().collect(),
            id: *self.module_maps.entry((binaries, owner)).or_insert(next),
            labels: &facts.labels,
            perf_map,
        }
    }

    /// The functions at each frame, and whether the stack is cut.
    pub fn stack(
        &mut self,
        writer: &mut Writer<impl Write>,
        modules: &ModuleMap,
        frames: &[u64],
    ) -> Result<(Vec<Resolved>, bool)> {
        let (mut resolved, mut is_cut) = (Vec::<Resolved>::new(), false);
        for frame in frames.iter().copied().map(Frame) {
            let native_was_cut = std::mem::replace(&mut is_cut, frame == Frame::CUT);
            match frame.name() {
                _ if is_cut => {}
                Some((NameRole::Class, ..)) => {}
                Some((NameRole::Interpreter, label, _)) => {
                    let starts = modules.label(label).split(',').filter(|start| !start.is_empty());
                    let is_interpreter = |at: &Resolved| {
                        at.last()
                            .is_some_and(|(function, _)| starts.clone().any(|start| function.name.starts_with(start)))
                    };
                    // Compiled code has no unwind table, so there the walk has stopped by itself.
                    let ends_in_compiled =
                        resolved.last().is_some_and(|at| at[0].0.managed.is_some() || &*at[0].0.binary == "unknown");
                    match resolved.iter().position(is_interpreter) {
                        Some(first_managed) => resolved.truncate(first_managed),
                        None if native_was_cut && ends_in_compiled => {}
                        None => resolved.extend(self.frame(writer, modules, frame)?),
                    }
                }
                _ => resolved.extend(self.frame(writer, modules, frame)?),
            }
        }
        Ok((resolved, is_cut))
    }

    fn frame(
        &mut self,
        writer: &mut Writer<impl Write>,
        modules: &ModuleMap,
        frame: Frame,
    ) -> Result<Option<Resolved>> {
        let (address, key) = (frame.address(), (modules.id, frame));
        Ok(Some(match modules.binaries.get(&frame.module()) {
            Some(None) => return Ok(None),
            Some(&Some(binary)) if let Some(known) = self.addresses.get(&(binary, address)) => known.clone(),
            Some(&Some(binary)) => {
                let resolved = locate(writer, self.symbolizer.functions(Some(binary), address))?;
                self.addresses.entry((binary, address)).or_insert(resolved).clone()
            }
            None if let Some(known) = self.others.get(&key) => known.clone(),
            None => {
                let functions = modules
                    .function(frame)
                    .map_or_else(|| self.symbolizer.functions(None, address), |function| vec![function]);
                self.others.entry(key).or_insert(locate(writer, functions)?).clone()
            }
        }))
    }
}
