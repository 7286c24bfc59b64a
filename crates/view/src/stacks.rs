//! Stack traces, decoded once and shared between chunks.

use std::fmt::{self, Display, Formatter};

use foldhash::HashMap;
use tailcone_jfr::{Frame, Result, Value};

/// One frame.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "commands", derive(serde::Serialize), serde(rename_all = "camelCase"))]
pub struct Place {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub binary: Option<String>,
    pub is_inlined: bool,
    /// Whether it belongs to a standard library and not to the program.
    pub is_runtime: bool,
}

impl Place {
    pub fn of(frame: Frame) -> Self {
        Self {
            function: frame.function(),
            file: frame.file.map(Into::into),
            line: frame.line,
            binary: frame.binary.map(Into::into),
            is_inlined: frame.kind.is_some_and(|kind| kind == "Inlined"),
            is_runtime: frame.loader.is_none_or(|loader| loader == "bootstrap"),
        }
    }

    /// Whether its name says that it only passes requests for memory on, as `xmalloc` does.
    fn wraps_allocator(&self) -> bool {
        let name = self.function.rsplit("::").next().unwrap_or_default().to_lowercase();
        name.contains("alloc") || name.contains("strdup") || name.contains("mmap")
    }

    /// The function, and the last part of its file.
    pub fn brief(&self) -> String {
        match (self.file.as_deref().and_then(|file| file.rsplit('/').next()), self.line) {
            (Some(file), Some(line)) => format!("{} ({file}:{line})", self.function),
            _ => self.function.clone(),
        }
    }
}

impl Display for Place {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{}", self.function)?;
        match (&self.file, self.line, &self.binary) {
            (Some(file), Some(line), _) => {
                let in_rust = file.strip_prefix("/rustc/").and_then(|rest| rest.split_once('/'));
                write!(out, "  {}:{line}", in_rust.map_or(file.as_str(), |(_commit, path)| path))?
            }
            (_, _, Some(binary)) if !self.function.starts_with(&format!("{binary}+")) => write!(out, "  in {binary}")?,
            (None, Some(line), None) => write!(out, "  line {line}")?,
            _ => {}
        }
        if self.is_inlined { out.write_str("  (inlined)") } else { Ok(()) }
    }
}

pub type PlaceId = usize;
pub type StackId = usize;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Stack {
    /// Innermost first. Empty for an event with no stack.
    pub places: Vec<PlaceId>,
    pub is_cut: bool,
}

/// Numbers equal values alike.
struct Interner<T> {
    values: Vec<T>,
    ids: HashMap<T, usize>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { values: Vec::new(), ids: HashMap::default() }
    }
}

impl<T: Clone + Eq + std::hash::Hash> Interner<T> {
    fn id(&mut self, value: T) -> usize {
        *self.ids.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() - 1
        })
    }
}

#[derive(Default)]
pub struct Stacks {
    places: Interner<Place>,
    stacks: Interner<Stack>,
    in_chunk: HashMap<Option<u64>, StackId>,
}

impl Stacks {
    /// Keys hold for one chunk only.
    pub fn start_chunk(&mut self) {
        self.in_chunk.clear();
    }

    pub fn add(&mut self, trace: &Value) -> Result<StackId> {
        let trace = trace.as_object();
        let key = trace.and_then(|trace| trace.key());
        if let Some(&known) = self.in_chunk.get(&key) {
            return Ok(known);
        }
        let mut stack = Stack::default();
        if let Some(trace) = trace {
            stack.places = trace.frames()?.map(|frame| Ok(self.places.id(Place::of(frame?)))).collect::<Result<_>>()?;
            stack.is_cut = trace.get("truncated")?.as_bool() == Some(true);
        }
        Ok(*self.in_chunk.entry(key).or_insert(self.stacks.id(stack)))
    }

    pub fn stack(&self, id: StackId) -> &Stack {
        &self.stacks.values[id]
    }

    pub fn place(&self, id: PlaceId) -> &Place {
        &self.places.values[id]
    }

    /// A stack's frames, innermost first.
    pub fn places(&self, id: StackId) -> impl Iterator<Item = &Place> {
        self.stack(id).places.iter().map(|&place| self.place(place))
    }

    pub fn site_name(&self, site: Site) -> String {
        match (site.place.map(|place| self.place(place)), site.caller) {
            (Some(place), Some(caller)) => format!("{} <- {}", place.function, self.place(caller).brief()),
            (Some(place), None) => place.brief(),
            (None, _) => "(no stack)".into(),
        }
    }

    /// Whom a stack's memory is put down to: the program's own innermost frame and, if that only wraps the allocator,
    /// the nearest caller that does not.
    pub fn site(&self, id: StackId) -> Site {
        let places = &self.stack(id).places;
        let mut own = places.iter().copied().filter(|&place| !self.place(place).is_runtime);
        let first = own.next();
        let is_wrapper = |place: &PlaceId| self.place(*place).wraps_allocator();
        let caller = first.filter(is_wrapper).and_then(|_| own.find(|place| !is_wrapper(place)));
        Site { place: first.or(places.first().copied()), caller }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site {
    pub place: Option<PlaceId>,
    pub caller: Option<PlaceId>,
}
