//! Finding the chunks in a file, and what is left of one that was cut short or never finished.

use crate::header::{HEADER_SIZE, MAGIC};
use crate::wire::{CHECKPOINT_EVENT, Input, METADATA_EVENT};
use crate::{ChunkHeader, Error};

/// Each chunk's offset and header, and what stopped the search if it was not the end.
pub fn find_chunks(bytes: &[u8]) -> (Vec<(usize, ChunkHeader)>, Option<Error>) {
    let (mut chunks, mut start, mut loss) = (Vec::new(), 0, bytes.is_empty().then_some(Error::Empty));
    while let rest @ [_, ..] = &bytes[start..] {
        let header = match ChunkHeader::parse(rest) {
            Ok(header) => header,
            Err(Error::NotJfr) if start > 0 => return (chunks, Some(Error::Damaged("other data follows a chunk"))),
            Err(error) => return (chunks, Some(error)),
        };
        if header.size > rest.len() as u64 {
            chunks.extend(salvage(rest, header).map(|header| (start, header)));
            return (chunks, Some(Error::CutShort { wanted: header.size, found: rest.len() as u64 }));
        }
        // What a writer added after its last flush refers to constants that it never wrote.
        let after = &rest[header.size as usize..];
        let next = || after.windows(MAGIC.len()).position(|window| window == MAGIC).unwrap_or(after.len());
        let unflushed = if header.is_finished { 0 } else { next() };
        if unflushed > 0 || header.metadata == 0 {
            loss = Some(Error::Unfinished(unflushed as u64));
        }
        chunks.extend((header.metadata != 0).then_some((start, header)));
        start += header.size as usize + unflushed;
    }
    (chunks, loss)
}

/// The header of the whole events that are left, if the chunk's types are among them.
fn salvage(bytes: &[u8], header: ChunkHeader) -> Option<ChunkHeader> {
    let (mut input, mut header) =
        (Input(&bytes[HEADER_SIZE..]), ChunkHeader { metadata: 0, last_checkpoint: 0, ..header });
    loop {
        header.size = (bytes.len() - input.0.len()) as u64;
        match input.event() {
            Ok((METADATA_EVENT, _)) => header.metadata = header.size,
            Ok((CHECKPOINT_EVENT, _)) => header.last_checkpoint = header.size,
            Ok(_) => {}
            Err(_) => return (header.metadata != 0).then_some(header),
        }
    }
}
