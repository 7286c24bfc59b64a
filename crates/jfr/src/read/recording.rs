use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::mpsc::sync_channel;

use foldhash::HashMap;
use memmap2::{Mmap, UncheckedAdvice};

use super::Chunk;
use super::layout::find_chunks;
use crate::{ChunkHeader, Error, Result};

enum Bytes {
    Mapped(Mmap),
    Owned(Vec<u8>),
}

impl Bytes {
    fn get(&self) -> &[u8] {
        match self {
            Self::Mapped(bytes) => bytes,
            Self::Owned(bytes) => bytes,
        }
    }
}

struct Place {
    file: usize,
    start: usize,
    header: ChunkHeader,
    /// The header whose clock its times are read by.
    clock: ChunkHeader,
}

/// The chunks of one or more `.jfr` files. One that is in several of them, as in two dumps of one JVM, is there once.
#[derive(Default)]
pub struct Recording {
    files: Vec<Bytes>,
    places: Vec<Place>,
    /// The first of the places with each header.
    by_header: HashMap<ChunkHeader, usize>,
    losses: Vec<Error>,
    progress: Option<Box<dyn Fn(u64) + Send + Sync>>,
}

impl Recording {
    /// Opens a file, a pipe or a JVM's repository folder. A file must not shrink while it is open.
    ///
    /// It fails only if nothing can be read. See [`losses`](Self::losses) for the rest.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut recording) = (path.as_ref(), Self::default());
        if !path.is_dir() {
            recording.add_file(File::open(path)?)?;
            return recording.unless_unreadable();
        }
        // A JVM names them by the time at which they start.
        let mut paths = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        paths.sort();
        for path in paths.iter().filter(|path| path.extension().is_some_and(|extension| extension == "jfr")) {
            recording.add_file(File::open(path)?)?;
        }
        if recording.files.is_empty() { Err(Error::NoRecordings) } else { recording.unless_unreadable() }
    }

    /// As [`open`](Self::open), for a file or a pipe that is open already.
    pub fn from_file(file: File) -> Result<Self> {
        let mut recording = Self::default();
        recording.add_file(file)?;
        recording.unless_unreadable()
    }

    /// As [`open`](Self::open), for a recording that is in memory and not packed.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        let mut recording = Self::default();
        recording.add(Bytes::Owned(bytes));
        recording.unless_unreadable()
    }

    /// Adds another recording's chunks after its own.
    pub fn append(&mut self, other: Self) {
        let first_file = self.files.len();
        self.files.extend(other.files);
        self.losses.extend(other.losses);
        other.places.into_iter().for_each(|place| self.add_place(Place { file: first_file + place.file, ..place }));
    }

    fn add_place(&mut self, place: Place) {
        let first = self.places.get(*self.by_header.entry(place.header).or_insert(self.places.len()));
        if !first.is_some_and(|first| first.file != place.file && self.bytes(first) == self.bytes(&place)) {
            self.places.push(place);
        }
    }

    fn add_file(&mut self, mut file: File) -> Result<()> {
        if !file.metadata()?.is_file() {
            let mut copy = tempfile::tempfile().map_err(Error::Temporary)?;
            std::io::copy(&mut file, &mut copy).map_err(|error| {
                if Error::is_lack_of_room(&error) { Error::Temporary(error) } else { Error::Io(error) }
            })?;
            file = copy;
        }
        // SAFETY: the mapping is read-only, and recordings are not changed once written.
        let map = |file: &File| unsafe { Mmap::map(file) };
        let bytes = map(&file)?;
        #[cfg(feature = "containers")]
        if let Some((contents, stop)) = super::container::unpack(&bytes)? {
            self.losses.extend(stop.map(|error| Error::Packing(error.to_string())));
            self.add(Bytes::Mapped(map(&contents)?));
            return Ok(());
        }
        self.add(Bytes::Mapped(bytes));
        Ok(())
    }

    fn add(&mut self, bytes: Bytes) {
        let ((chunks, loss), file) = (find_chunks(bytes.get()), self.files.len());
        self.files.push(bytes);
        for (start, header) in chunks {
            // The JDK reads all chunks by the first one's clock, which is right unless they come from different runs.
            // In one run of a JVM, each chunk starts just as the one before it ends.
            let earlier = self
                .places
                .last()
                .filter(|place| place.header.end_nanos() == header.start_nanos)
                .map(|place| place.clock);
            let clock = earlier.filter(|clock| clock.agrees_with(&header)).unwrap_or(header);
            self.add_place(Place { file, start, header, clock });
        }
        self.losses.extend(loss);
    }

    fn unless_unreadable(mut self) -> Result<Self> {
        if self.places.is_empty() { Err(self.losses.pop().unwrap_or(Error::NotJfr)) } else { Ok(self) }
    }

    /// Why parts of it cannot be read, such as the end of a file that was cut short.
    pub fn losses(&self) -> &[Error] {
        &self.losses
    }

    /// Has `done` told each chunk's size when [`each_chunk`](Self::each_chunk) or [`map_chunks`](Self::map_chunks) is
    /// through with it.
    pub fn on_progress(&mut self, done: impl Fn(u64) + Send + Sync + 'static) {
        self.progress = Some(Box::new(done));
    }

    /// The chunks' headers, of which there is at least one.
    pub fn headers(&self) -> impl Iterator<Item = &ChunkHeader> {
        self.places.iter().map(|place| &place.header)
    }

    /// From the earliest chunk's start to the latest one's end, in nanoseconds since the Unix epoch.
    pub fn span(&self) -> Range<i64> {
        let start = self.headers().map(|header| header.start_nanos).min().unwrap_or(0);
        start..self.headers().map(ChunkHeader::end_nanos).fold(start, i64::max)
    }

    fn bytes(&self, place: &Place) -> &[u8] {
        &self.files[place.file].get()[place.start..][..place.header.size as usize]
    }

    fn chunk(&self, place: &Place) -> Result<Chunk<'_>> {
        Chunk::parse(self.bytes(place), place.header, place.clock)
    }

    /// The chunks in file order.
    pub fn chunks(&self) -> impl Iterator<Item = Result<Chunk<'_>>> {
        self.places.iter().map(|place| self.chunk(place))
    }

    fn visit<T>(&self, place: &Place, visit: impl FnOnce(&Chunk) -> Result<T>) -> Result<T> {
        let result = visit(&self.chunk(place)?);
        if let Bytes::Mapped(bytes) = &self.files[place.file] {
            // SAFETY: the pages of a shared mapping come back from the file as they were.
            _ = unsafe {
                bytes.unchecked_advise_range(UncheckedAdvice::DontNeed, place.start, place.header.size as usize)
            };
        }
        self.progress.iter().for_each(|done| done(place.header.size));
        result
    }

    /// Visits the chunks in file order, with only one of them in memory at a time.
    pub fn each_chunk(&self, mut visit: impl FnMut(&Chunk) -> Result<()>) -> Result<()> {
        self.places.iter().try_for_each(|place| self.visit(place, &mut visit))
    }

    /// Runs `map` on the chunks with a thread for each processor, and gives the results to `take` in file order.
    pub fn map_chunks<T: Send>(&self, map: impl Fn(&Chunk) -> Result<T> + Sync, mut take: impl FnMut(T)) -> Result<()> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(self.places.len());
        if threads == 1 {
            return self.each_chunk(|chunk| map(chunk).map(&mut take));
        }
        std::thread::scope(|scope| {
            let start = |first| {
                let ((results, receiver), map) = (sync_channel(1), &map);
                let mut places = self.places[first..].iter().step_by(threads);
                scope.spawn(move || places.try_for_each(|place| results.send(self.visit(place, map)).ok()));
                receiver
            };
            let receivers: Vec<_> = (0..threads).map(start).collect();
            let mut in_order = receivers.iter().cycle().map_while(|receiver| receiver.recv().ok());
            in_order.try_for_each(|result| result.map(&mut take))
        })
    }
}
