//! From recorded frames to JFR stack traces. Stacks are told apart by all their frames, never by a hash alone.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::Write;
use std::rc::Rc;

use foldhash::HashMap;
use tailcone_box::record::EntryPoint;
use tailcone_jfr::Result;
use tailcone_jfr::write::{Class, Constant, FrameKind, StackFrame, Writer};

use crate::frames::{ModuleMap, Resolver};
use crate::symbols::{Function, Symbolizer, containers, locks};

#[derive(Clone, Copy)]
pub struct AllocationStack {
    /// `None` if no stack was taken.
    pub trace: Option<Constant>,
    pub class: Constant,
}

/// The functions at one address, innermost first.
pub type Resolved = Rc<[Located]>;
pub type Located = (Function, StackFrame);

/// It keeps its hashes and its order, so that growing and freeing it do not visit a million stacks at random.
type ByFrames<T> = indexmap::IndexMap<Box<[u64]>, T, foldhash::fast::RandomState>;

#[derive(Clone, Copy)]
pub struct LockWait {
    pub trace: Option<Constant>,
    pub class: Constant,
    /// How far into the lock the recorded address is, if it is in the lock.
    pub futex_offset: Option<u64>,
}

pub struct Stacks<'a, 's> {
    pub resolver: Resolver<'a, 's>,
    /// Where threads waited on futexes, with no symbols to say what for.
    pub unnamed_waits: BTreeSet<Rc<str>>,
    lock_waits: HashMap<(u64, String), ByFrames<Option<LockWait>>>,

    allocations: HashMap<(u64, EntryPoint), ByFrames<AllocationStack>>,
    /// By whether the recorder's frames are kept.
    events: HashMap<(u64, bool), ByFrames<Option<Constant>>>,
}

impl<'a, 's> Stacks<'a, 's> {
    pub fn new(symbolizer: &'a mut Symbolizer<'s>) -> Self {
        Self {
            resolver: Resolver::new(symbolizer),
            unnamed_waits: BTreeSet::new(),
            lock_waits: HashMap::default(),

            allocations: HashMap::default(),
            events: HashMap::default(),
        }
    }

    /// The stack of an allocation, starting at the code that asked for the memory, and what the memory was for.
    pub fn allocation(
        &mut self,
        writer: &mut Writer<impl Write>,
        modules: &ModuleMap,
        entry_point: EntryPoint,
        frames: &[u64],
    ) -> Result<AllocationStack> {
        if let Some(&known) = self.allocations.get(&(modules.id, entry_point)).and_then(|stacks| stacks.get(frames)) {
            return Ok(known);
        }
        let (resolved, is_cut) = self.resolver.stack(writer, modules, frames)?;
        let (trace, class) = allocation_trace(writer, &resolved, is_cut)?;
        let name = modules
            .class(frames)
            .or(class.as_deref().filter(|_| !entry_point.is_mapping()))
            .unwrap_or(entry_point.name());
        let stack = AllocationStack { trace, class: object_class(writer, name)? };
        self.allocations.entry((modules.id, entry_point)).or_default().insert(frames.into(), stack);
        Ok(stack)
    }

    /// The stack of any other event, starting at the code that called the recorder.
    #[inline(always)]
    pub fn event(
        &mut self,
        writer: &mut Writer<impl Write>,
        modules: &ModuleMap,
        frames: &[u64],
    ) -> Result<Option<Constant>> {
        if frames.is_empty() { Ok(None) } else { self.plain(writer, modules, frames, false) }
    }

    /// A stack that a signal interrupted, all of it.
    pub fn whole(
        &mut self,
        writer: &mut Writer<impl Write>,
        modules: &ModuleMap,
        frames: &[u64],
    ) -> Result<Option<Constant>> {
        self.plain(writer, modules, frames, true)
    }

    fn plain(
        &mut self,
        writer: &mut Writer<impl Write>,
        modules: &ModuleMap,
        frames: &[u64],
        is_whole: bool,
    ) -> Result<Option<Constant>> {
        if let Some(&known) = self.events.get(&(modules.id, is_whole)).and_then(|stacks| stacks.get(frames)) {
            return Ok(known);
        }
        let (resolved, is_cut) = self.resolver.stack(writer, modules, frames)?;
        let trace = trace(writer, &split(&resolved, |function| !is_whole && function.is_recorder()).1, is_cut)?;
        self.events.entry((modules.id, is_whole)).or_default().insert(frames.into(), trace);
        Ok(trace)
    }

    /// The stack of a wait, starting at the code that wanted the lock. `None` if it was on a bare futex, which has no
    /// `class`, and its frames are not those of a lock.
    pub fn lock_wait(
        &mut self,
        writer: &mut Writer<impl Write>,
        modules: &ModuleMap,
        class: &str,
        frames: &[u64],
    ) -> Result<Option<LockWait>> {
        let key = (modules.id, class.to_owned());
        if let Some(&known) = self.lock_waits.get(&key).and_then(|stacks| stacks.get(frames)) {
            return Ok(known);
        }
        let (resolved, is_cut) = self.resolver.stack(writer, modules, frames)?;
        // A small caller may itself be inlined into the standard library, so each function is judged alone.
        let mut machinery = split(&resolved, |_| false).1;
        let callers =
            machinery.split_off(machinery.iter().take_while(|(function, _)| locks::is_machinery(function)).count());
        let functions = machinery.iter().map(|(function, _)| function);
        let lock = if class.is_empty() {
            locks::of_futex(functions)
        } else {
            Some((locks::wrapper(functions).unwrap_or(class), Some(0)))
        };
        let unnamed =
            callers.first().filter(|(function, _)| lock.is_none() && machinery.is_empty() && function.is_nameless());
        self.unnamed_waits.extend(unnamed.map(|(function, _)| function.binary.clone()));
        let trace = trace(writer, if callers.is_empty() { &machinery } else { &callers }, is_cut)?;
        let wait = lock
            .map(|(class, futex_offset)| {
                Ok::<_, tailcone_jfr::Error>(LockWait { trace, class: object_class(writer, class)?, futex_offset })
            })
            .transpose()?;
        Ok(*self.lock_waits.entry(key).or_default().entry(frames.into()).or_insert(wait))
    }

    /// The stack of a panic, starting at the code that panicked, and whether it shows Rust's panicking at all.
    pub fn panic(
        &mut self,
        writer: &mut Writer<impl Write>,
        modules: &ModuleMap,
        frames: &[u64],
    ) -> Result<(Option<Constant>, bool)> {
        let (resolved, is_cut) = self.resolver.stack(writer, modules, frames)?;
        let all = split(&resolved, |_| false).1;
        let above_program = all.iter().take_while(|(function, _)| {
            function.is_runtime() || function.is_recorder() || function.name.contains("{closure")
        });
        // Below the call of `panic!` there may be more such frames, which catch it.
        let ends_machinery =
            |(function, _): &Located| function.is_panic_machinery() && !function.name.contains("catch_unwind");
        let start =
            above_program.enumerate().filter(|(_, located)| ends_machinery(located)).last().map(|(index, _)| index + 1);
        Ok((trace(writer, &all[start.unwrap_or(0)..], is_cut)?, start.is_some()))
    }
}

/// Gives each of the functions at one address its frame.
pub fn locate(writer: &mut Writer<impl Write>, functions: Vec<Function>) -> Result<Resolved> {
    let last = functions.len().saturating_sub(1);
    let with_frame = |(index, function): (usize, Function)| {
        let kind = function.managed.unwrap_or(if index == last { FrameKind::Native } else { FrameKind::Inlined });
        let frame =
            StackFrame { method: method(writer, &function)?, line: function.line, offset: function.offset, kind };
        Ok((function, frame))
    };
    functions.into_iter().enumerate().map(with_frame).collect()
}

/// A stack without the allocator's frames, and what they and their callers say that the memory was for.
pub fn allocation_trace(
    writer: &mut Writer<impl Write>,
    stack: &[Resolved],
    is_cut: bool,
) -> Result<(Option<Constant>, Option<String>)> {
    let (allocator, callers) = split(stack, |function| function.is_allocator() || function.is_recorder());
    let through_new = allocator.iter().any(|(function, _)| function.name.starts_with("operator new"));
    let class = containers::name(callers.iter().map(|(function, _)| function))
        .or_else(|| through_new.then(|| "operator new".into()));
    Ok((trace(writer, &callers, is_cut)?, class))
}

pub fn object_class(writer: &mut Writer<impl Write>, name: &str) -> Result<Constant> {
    writer.class(Class { name: &for_jfr(name), ..Class::default() })
}

/// Splits a stack after the functions at its top that are `machinery`, or that are inlined into such a one.
pub fn split(stack: &[Resolved], machinery: impl Fn(&Function) -> bool) -> (Vec<&Located>, Vec<&Located>) {
    let mut top = 0;
    for functions in stack {
        let dropped = functions.iter().rposition(|(function, _)| machinery(function)).map_or(0, |last| last + 1);
        top += dropped;
        if dropped < functions.len() {
            break;
        }
    }
    let mut all: Vec<_> = stack.iter().flat_map(|functions| functions.iter()).collect();
    let callers = all.split_off(top);
    (all, callers)
}

pub fn trace(writer: &mut Writer<impl Write>, functions: &[&Located], is_cut: bool) -> Result<Option<Constant>> {
    let frames: Vec<_> = functions.iter().map(|&&(_, frame)| frame).collect();
    (!frames.is_empty()).then(|| writer.stack_trace(&frames, is_cut)).transpose()
}

/// The class is the path that leads to the function, or else its binary.
pub fn method(writer: &mut Writer<impl Write>, function: &Function) -> Result<Constant> {
    let (path, name) = function.path_and_name();
    let binary = for_jfr(&function.binary);
    let class = writer.class(Class {
        name: &path.map_or(binary.clone(), for_jfr),
        // The JDK's views and ours take code under this loader for the runtime's, and look past it for whom to blame.
        loader: Some(if function.is_runtime() { "bootstrap" } else { &binary }),
        source_file: function.file.as_deref(),
        binary: Some(&binary),
        build_id: function.build_id.as_deref(),
    })?;
    writer.method(class, &name.replace(';', ","))
}

/// Readers split collapsed stacks at `;`, and take a name that starts with `[` for a JVM array type.
fn for_jfr(name: &str) -> Cow<'_, str> {
    let name = if name.contains(';') { name.replace(';', ",").into() } else { Cow::Borrowed(name) };
    if name.starts_with('[') || name.is_empty() { format!("'{name}'").into() } else { name }
}
