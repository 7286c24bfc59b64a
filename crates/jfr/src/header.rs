use crate::{Error, Result};

pub(crate) const HEADER_SIZE: usize = 68;
pub(crate) const MAGIC: &[u8; 4] = b"FLR\0";
const VARINT_FLAG: u8 = 1;

/// The fixed-width start of a chunk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ChunkHeader {
    /// The format's major and minor version.
    pub version: (u16, u16),
    /// The chunk's size in bytes, header included.
    pub size: u64,
    pub(crate) last_checkpoint: u64,
    pub(crate) metadata: u64,
    /// When the chunk starts, in nanoseconds since the Unix epoch.
    pub start_nanos: i64,
    /// How long it lasts.
    pub duration_nanos: i64,
    /// The tick counter at its start.
    pub start_ticks: i64,
    /// The rate of the tick counter.
    pub(crate) ticks_per_second: i64,
    /// Whether its writer closed it.
    pub(crate) is_finished: bool,
}

impl ChunkHeader {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self> {
        if !bytes.starts_with(MAGIC) {
            return Err(Error::NotJfr);
        }
        let cut_short = Error::CutShort { wanted: HEADER_SIZE as u64, found: bytes.len() as u64 };
        let header: &[u8; HEADER_SIZE] = bytes.first_chunk().ok_or(cut_short)?;
        let version = (u16::from_be_bytes([header[4], header[5]]), u16::from_be_bytes([header[6], header[7]]));
        if !matches!(version.0, 1 | 2) {
            return Err(Error::Version(version.0, version.1));
        }
        let words = header[8..].as_chunks().0;
        let word = |index: usize| i64::from_be_bytes(words[index]);
        let parsed = Self {
            version,
            size: word(0) as u64,
            last_checkpoint: word(1) as u64,
            metadata: word(2) as u64,
            start_nanos: word(3),
            duration_nanos: word(4),
            start_ticks: word(5),
            ticks_per_second: word(6),
            is_finished: header[64] == 0,
        };
        if parsed.size < HEADER_SIZE as u64 || parsed.ticks_per_second <= 0 {
            return Err(Error::Damaged("a chunk header has an impossible size or clock"));
        }
        Ok(parsed)
    }

    /// The header of a finished chunk.
    pub(crate) fn to_bytes(self) -> Vec<u8> {
        let offsets = [self.size, self.last_checkpoint, self.metadata].map(u64::to_be_bytes);
        let clock = [self.start_nanos, self.duration_nanos, self.start_ticks, self.ticks_per_second];
        [
            MAGIC,
            &self.version.0.to_be_bytes()[..],
            &self.version.1.to_be_bytes(),
            offsets.as_flattened(),
            clock.map(i64::to_be_bytes).as_flattened(),
            &[0, 0, 0, VARINT_FLAG],
        ]
        .concat()
    }

    /// Converts a number of ticks to nanoseconds.
    pub(crate) fn nanos(&self, ticks: i64) -> i64 {
        // The JDK's rounding, so that both give the same times.
        if self.ticks_per_second == 1_000_000_000 {
            ticks
        } else {
            (ticks as f64 / (self.ticks_per_second as f64 / 1e9)) as i64
        }
    }

    /// When it ends, in nanoseconds since the Unix epoch.
    pub fn end_nanos(&self) -> i64 {
        self.start_nanos.saturating_add(self.duration_nanos)
    }

    /// Whether its clock gives the other's start to within a minute, as it does in one run of a program.
    pub(crate) fn agrees_with(&self, later: &Self) -> bool {
        self.ticks_per_second == later.ticks_per_second
            && later.start_ticks > self.start_ticks
            && self.epoch_nanos(later.start_ticks).abs_diff(later.start_nanos) < 60_000_000_000
    }

    /// Converts a reading of the tick counter to nanoseconds since the Unix epoch.
    pub fn epoch_nanos(&self, ticks: i64) -> i64 {
        self.start_nanos.wrapping_add(self.nanos(ticks.wrapping_sub(self.start_ticks)))
    }
}
