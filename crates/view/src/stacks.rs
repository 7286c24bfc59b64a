//! Stack traces, decoded once and shared between chunks.

use std::fmt::{self, Display, Formatter};

use foldhash::HashMap;
use indexmap::IndexSet;
use tailcone_jfr::write::FrameKind;
use tailcone_jfr::{Frame, Result, Value};

const NO_STACK: &str = "(no stack)";

/// What is drawn in place of outer frames, as [`Stack::root`] numbers them.
#[cfg(feature = "commands")]
pub const ROOTS: [&str; 2] = [NO_STACK, "(outer frames not recorded)"];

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
            is_inlined: FrameKind::of(&frame) == Some(FrameKind::Inlined),
            file: frame.file.map(Into::into),
            line: frame.line,
            binary: frame.binary.map(Into::into),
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

#[cfg(feature = "commands")]
impl Stack {
    /// Which of the [`ROOTS`] it hangs from, unless it is whole.
    pub fn root(&self) -> Option<usize> {
        if self.places.is_empty() { Some(0) } else { self.is_cut.then_some(1) }
    }
}

/// Distinct values, numbered in the order in which they came.
pub type Numbered<T> = IndexSet<T, foldhash::fast::RandomState>;

#[derive(Default)]
pub struct Stacks {
    places: Numbered<Place>,
    stacks: Numbered<Stack>,
    /// These two hold for one chunk.
    by_key: HashMap<Option<u64>, StackId>,
    by_bytes: HashMap<Box<[u8]>, PlaceId>,
}

impl Stacks {
    /// Keys hold for one chunk only.
    pub fn start_chunk(&mut self) {
        (self.by_key, self.by_bytes) = Default::default();
    }

    pub fn add(&mut self, trace: &Value) -> Result<StackId> {
        let key = trace.as_object().and_then(|trace| trace.key());
        if let Some(&known) = self.by_key.get(&key) {
            return Ok(known);
        }
        let mut stack = Stack { places: Vec::new(), is_cut: trace.get("truncated")?.as_bool() == Some(true) };
        if let Value::Array(mut frames) = trace.get("frames")? {
            stack.places.reserve_exact(frames.len());
            while let Some((bytes, decode)) = frames.next_encoded().transpose()? {
                stack.places.push(match self.by_bytes.get(bytes) {
                    Some(&known) => known,
                    None => *self
                        .by_bytes
                        .entry(bytes.into())
                        .or_insert(self.places.insert_full(Place::of(Frame::of(&decode()?)?)).0),
                });
            }
        }
        Ok(*self.by_key.entry(key).or_insert(self.stacks.insert_full(stack).0))
    }

    /// Takes in another's stacks, and gives the number that each has here.
    #[cfg(feature = "commands")]
    pub fn absorb(&mut self, other: Self) -> Vec<StackId> {
        let places: Vec<_> = other.places.into_iter().map(|place| self.places.insert_full(place).0).collect();
        let renumber = |mut stack: Stack| {
            stack.places.iter_mut().for_each(|place| *place = places[*place]);
            self.stacks.insert_full(stack).0
        };
        other.stacks.into_iter().map(renumber).collect()
    }

    #[cfg(feature = "commands")]
    pub fn all(&self) -> impl Iterator<Item = &Stack> {
        self.stacks.iter()
    }

    #[cfg(feature = "commands")]
    pub fn all_places(&self) -> impl Iterator<Item = &Place> {
        self.places.iter()
    }

    /// The functions' names, and for each place the number of its function.
    #[cfg(feature = "commands")]
    pub fn functions(&self) -> (Vec<&str>, Vec<u32>) {
        let mut names = Numbered::default();
        let numbers = self.places.iter().map(|place| names.insert_full(place.function.as_str()).0 as u32).collect();
        (names.into_iter().collect(), numbers)
    }

    pub fn stack(&self, id: StackId) -> &Stack {
        &self.stacks[id]
    }

    pub fn place(&self, id: PlaceId) -> &Place {
        &self.places[id]
    }

    /// A stack's frames, innermost first.
    pub fn places(&self, id: StackId) -> impl Iterator<Item = &Place> {
        self.stack(id).places.iter().map(|&place| self.place(place))
    }

    pub fn site_name(&self, site: Site) -> String {
        match (site.place.map(|place| self.place(place)), site.caller) {
            (Some(place), Some(caller)) => format!("{} <- {}", place.function, self.place(caller).brief()),
            (Some(place), None) => place.brief(),
            (None, _) => NO_STACK.into(),
        }
    }

    /// The same with no lines, which move between builds.
    #[cfg(feature = "commands")]
    pub fn site_functions(&self, site: Site) -> String {
        let name = |place| self.place(place).function.as_str();
        std::iter::once(site.place.map_or(NO_STACK, name)).chain(site.caller.map(name)).collect::<Vec<_>>().join(" <- ")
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
