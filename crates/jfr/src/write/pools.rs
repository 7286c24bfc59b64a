//! Constants keep one key for the whole file, and each chunk repeats those that it uses. The JDK carries keys over
//! from chunk to chunk and groups by them, so any other numbering gives wrong or split results.

use std::rc::Rc;

use indexmap::IndexMap;

use crate::metadata::Metadata;
use crate::wire::put_varint;

/// A value in a constant pool of the [`Writer`](super::Writer) that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Constant {
    type_index: u32,
    position: u32,
}

impl Constant {
    pub(super) fn new(type_index: usize, position: usize) -> Self {
        Self { type_index: type_index as u32, position: position as u32 }
    }

    pub(super) fn type_index(self) -> usize {
        self.type_index as usize
    }
}

/// An encoded value, and the constants that it refers to.
pub(super) struct Encoded {
    pub bytes: Rc<[u8]>,
    pub uses: Box<[Constant]>,
}

#[derive(Default)]
struct Pool {
    /// Key 0 means null, except in pools whose keys have fixed meanings.
    zero_is_a_key: bool,
    entries: Vec<Encoded>,
    /// It keeps its hashes, so growing it reads no value again.
    positions: IndexMap<Rc<[u8]>, usize, foldhash::fast::RandomState>,
    is_included: Vec<bool>,
    included: Vec<usize>,
}

impl Pool {
    fn key(&self, position: usize) -> u64 {
        position as u64 + u64::from(!self.zero_is_a_key)
    }
}

#[derive(Default)]
pub(super) struct Pools(Vec<Pool>);

impl Pools {
    fn pool(&mut self, type_index: usize) -> &mut Pool {
        if self.0.len() <= type_index {
            self.0.resize_with(type_index + 1, Pool::default);
        }
        &mut self.0[type_index]
    }

    pub fn count_from_zero(&mut self, type_index: usize) {
        self.pool(type_index).zero_is_a_key = true;
    }

    /// Adds a constant that is distinct from every other, whatever its value.
    pub fn add(&mut self, type_index: usize, value: Encoded) -> Constant {
        let pool = self.pool(type_index);
        pool.entries.push(value);
        pool.is_included.push(false);
        Constant::new(type_index, pool.entries.len() - 1)
    }

    /// Finds the constant with exactly these bytes, or adds it.
    pub fn intern(&mut self, type_index: usize, value: Encoded) -> Constant {
        let pool = self.pool(type_index);
        let next = pool.entries.len();
        match *pool.positions.entry(value.bytes.clone()).or_insert(next) {
            position if position == next => self.add(type_index, value),
            position => Constant::new(type_index, position),
        }
    }

    /// Gives a new value to a constant that [`add`](Self::add) made.
    pub fn replace(&mut self, constant: Constant, value: Encoded) {
        self.0[constant.type_index()].entries[constant.position as usize] = value;
        if self.0[constant.type_index()].is_included[constant.position as usize] {
            self.include_uses(constant);
        }
    }

    pub fn key(&self, constant: Constant) -> u64 {
        self.0[constant.type_index()].key(constant.position as usize)
    }

    /// Makes the open chunk define a constant and all that it refers to, and gives its key.
    #[inline]
    pub fn include(&mut self, constant: Constant) -> u64 {
        let (pool, position) = (&mut self.0[constant.type_index()], constant.position as usize);
        if !std::mem::replace(&mut pool.is_included[position], true) {
            pool.included.push(position);
            self.include_uses(constant);
        }
        self.key(constant)
    }

    fn include_uses(&mut self, constant: Constant) {
        let (type_index, position) = (constant.type_index(), constant.position as usize);
        for index in 0..self.0[type_index].entries[position].uses.len() {
            self.include(self.0[type_index].entries[position].uses[index]);
        }
    }

    /// Writes the open chunk's pools. Empty ones are left out, since the JDK refuses them.
    pub fn drain_included(&mut self, metadata: &Metadata, out: &mut Vec<u8>) {
        put_varint(out, self.0.iter().filter(|pool| !pool.included.is_empty()).count() as u64);
        for (pool, declared) in self.0.iter_mut().zip(&metadata.types).filter(|(pool, _)| !pool.included.is_empty()) {
            put_varint(out, declared.id);
            put_varint(out, pool.included.len() as u64);
            for position in std::mem::take(&mut pool.included) {
                put_varint(out, pool.key(position));
                out.extend_from_slice(&pool.entries[position].bytes);
                pool.is_included[position] = false;
            }
        }
    }
}
