//! Unpacking gzip, zip and LZ4, which are known by their first bytes and not by their names.

use std::fs::File;
use std::io::{self, BufWriter, Cursor, Read, Write};

use crate::{Error, Result};

/// Real recordings shrink to between a third and a thirtieth.
const MAX_RATIO: u64 = 200;
const ALWAYS_ALLOWED_BYTES: u64 = 64 << 20;

/// The contents in a temporary file with no name, and why they stop early if they do. `None` if it is not packed.
pub fn unpack(packed: &[u8]) -> Result<Option<(File, Option<io::Error>)>> {
    type Format = fn(&[u8], &mut dyn FnMut(&mut dyn Read) -> io::Result<()>) -> io::Result<()>;
    let format: Format = match packed {
        [0x1f, 0x8b, ..] => |packed, copy| copy(&mut flate2::bufread::MultiGzDecoder::new(packed)),
        [0x04, 0x22, 0x4d, 0x18, ..] => |mut packed, copy| {
            while !packed.is_empty() {
                copy(&mut lz4_flex::frame::FrameDecoder::new(&mut packed))?;
            }
            Ok(())
        },
        [b'P', b'K', 3, 4, ..] => |packed, copy| {
            let mut archive = zip::ZipArchive::new(Cursor::new(packed))?;
            (0..archive.len()).try_for_each(|index| {
                // Archivers add files of their own.
                let (mut entry, mut start) = (archive.by_index(index)?, Vec::new());
                entry.by_ref().take(4).read_to_end(&mut start)?;
                if start == crate::header::MAGIC { copy(&mut start.chain(entry)) } else { Ok(()) }
            })
        },
        _ => return Ok(None),
    };
    let (file, limit) =
        (tempfile::tempfile().map_err(Error::Temporary)?, ALWAYS_ALLOWED_BYTES.max(MAX_RATIO * packed.len() as u64));
    let (mut out, mut room) = (BufWriter::with_capacity(256 << 10, &file), limit + 1);
    let unpacked = format(packed, &mut |contents| {
        room -= io::copy(&mut contents.take(room), &mut out)?;
        if room == 0 { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(()) }
    });
    out.flush().map_err(Error::Temporary)?;
    drop(out);
    match (room, file.metadata()?.len(), unpacked) {
        (0, ..) => Err(Error::TooLarge(limit)),
        (.., Err(error)) if Error::is_lack_of_room(&error) => Err(Error::Temporary(error)),
        (_, 0, Ok(())) => Err(Error::NotJfr),
        (_, 0, Err(error)) => Err(Error::Packing(error.to_string())),
        (.., unpacked) => Ok(Some((file, unpacked.err()))),
    }
}
