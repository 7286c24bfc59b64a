//! What a compiler does at run time.

use core::fmt::{self, Display, Formatter};

use super::frames::{self, Keep};
use super::{MISSING, Moment, Runtime, emit};
use crate::event::BuiltIn;
use crate::log;
use crate::log::Log;

static COMPILATIONS: Log = Log::new("Compilation events");
static DEOPTIMIZATIONS: Log = Log::new("Deoptimization events");

/// A managed function.
#[derive(Clone, Copy, Debug)]
pub struct Method<'a> {
    /// Its file or class.
    pub source: &'a str,
    /// Its name.
    pub name: &'a str,
}

impl Display for Method<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{} in {}", self.name, self.source)
    }
}

/// A compilation that has ended.
#[derive(Clone, Copy, Debug)]
pub struct Compilation<'a> {
    /// The runtime's own number for it.
    pub id: u32,
    /// The compiler's name.
    pub compiler: &'a str,
    /// What was compiled.
    pub method: Method<'a>,
    /// The compiler's tier.
    pub level: u16,
    /// Whether the code is entered in the middle of the function.
    pub is_osr: bool,
    /// The bytes of code, or why there are none.
    pub outcome: Result<usize, &'a str>,
}

/// Compiled code that has been left for the interpreter.
#[derive(Clone, Copy, Debug)]
pub struct Deoptimization<'a> {
    /// The id of its [`Compilation`].
    pub id: u32,
    /// The compiler's name.
    pub compiler: &'a str,
    /// Where it was.
    pub method: Method<'a>,
    /// The line there, or 0.
    pub line: u32,
    /// The place in the function or the code.
    pub index: u32,
    /// Why.
    pub reason: &'a str,
    /// What the runtime does about it.
    pub action: &'a str,
}

/// Records a compilation.
pub fn compilation(since: Moment, Compilation { id, compiler, method, level, is_osr, outcome }: Compilation) {
    match outcome {
        Ok(bytes) => log!(COMPILATIONS, "{id} {compiler} {method} ({bytes} bytes)"),
        Err(problem) => {
            log!(COMPILATIONS, "{id} {compiler} {method} failed: {problem}");
            emit(BuiltIn::CompilationFailure, None, &(problem, id));
        }
    }
    let fields = (
        id,
        compiler,
        method.source,
        method.name,
        level,
        outcome.is_ok(),
        is_osr,
        outcome.unwrap_or(0),
        MISSING,
        MISSING,
    );
    emit(BuiltIn::Compilation, Some(since), &fields);
}

/// Records a deoptimization.
pub fn deoptimization(
    runtime: &impl Runtime,
    Deoptimization { id, compiler, method, line, index, reason, action }: Deoptimization,
) {
    log!(DEOPTIMIZATIONS, "{id} {method} at {index}: {reason}, {action}");
    let fields = (
        id,
        compiler,
        method.source,
        method.name,
        if line == 0 { -1 } else { i64::from(line) },
        index,
        "",
        reason,
        action,
    );
    frames::with(runtime, Keep::Managed, || emit(BuiltIn::Deoptimization, None, &fields));
}

/// The space for compiled code that is named `heap` has run out, for the `count`th time.
pub fn code_cache_full(heap: &str, count: u32) {
    log!(COMPILATIONS, "{heap} is full");
    emit(
        BuiltIn::CodeCacheFull,
        None,
        &(heap, MISSING, MISSING, MISSING, i32::MIN, i32::MIN, i32::MIN, MISSING, count, MISSING),
    );
}
