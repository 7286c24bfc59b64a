//! A tree of Parquet tables, into which many recordings can be written.

mod columns;
mod table;

use std::collections::hash_map::Entry;
use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use table::{Datum, Kind, Table};
use tailcone_jfr::{Chunk, Recording, Result, Selection};

use crate::report::verdict;
use crate::stacks::Stacks;
use crate::text::fnv;
use crate::{Filter, HOST, Options, Overview, threads};

const ORIGIN: [&str; 3] = ["host", "process", "recording"];
const STACKS: &str = "stacks";
const PROCESSES: &str = "processes";
/// Each verdict takes a pass over the recording, so only this many children of one recording get theirs.
const MAX_VERDICTS: usize = 100;

fn failed(error: parquet::errors::ParquetError) -> tailcone_jfr::Error {
    io::Error::other(error).into()
}

/// An event's name as that of a folder, which is neither hidden, outside the tree nor one of the tree's own.
fn folder_name(event: &str) -> String {
    let is_reserved = [STACKS, PROCESSES, ""].contains(&event);
    let mut name = String::from(if is_reserved { "event-" } else { "" });
    for (index, byte) in event.bytes().take(80).enumerate() {
        if byte.is_ascii_alphanumeric() || index > 0 && b"._-".contains(&byte) {
            name.push(byte.into());
        } else {
            _ = write!(name, "+{byte:02x}");
        }
    }
    name
}

type Shape = Vec<(String, Kind)>;

struct Export<'a> {
    tree: &'a Path,
    id: String,
    /// The host, the main process and the recording.
    origin: [Datum; 3],
    stacks: Stacks,
    tables: Vec<Table>,
    /// By folder, since a type's fields may differ between chunks: each list of columns, and its table.
    shapes: HashMap<String, Vec<(Shape, usize)>>,
}

impl Export<'_> {
    fn path(&self, folder: &str, version: usize) -> PathBuf {
        let suffix = if version == 0 { String::new() } else { format!("-{version}") };
        self.tree.join(folder).join(format!("{}{suffix}.parquet", self.id))
    }

    fn table(&mut self, folder: String, columns: Shape) -> usize {
        let shapes = self.shapes.get(&folder).map_or(&[][..], Vec::as_slice);
        if let Some((_, known)) = shapes.iter().find(|(shape, _)| *shape == columns) {
            return *known;
        }
        let origin = ORIGIN.map(|name| (name.into(), Kind::Text));
        self.tables.push(Table::new(self.path(&folder, shapes.len()), origin.into_iter().chain(columns.clone())));
        self.shapes.entry(folder).or_default().push((columns, self.tables.len() - 1));
        self.tables.len() - 1
    }

    /// An export with other filters has numbered its stacks differently, so none of its files may stay.
    fn remove_earlier(&self) -> io::Result<()> {
        for folder in self.tree.read_dir()? {
            let folder = folder?.file_name().to_string_lossy().into_owned();
            (0..).take_while(|&version| std::fs::remove_file(self.path(&folder, version)).is_ok()).for_each(drop);
        }
        Ok(())
    }

    fn add_chunk(&mut self, chunk: &Chunk, filter: &Filter) -> Result<()> {
        self.stacks.start_chunk();
        let (mut plans, mut processes, mut sieve) = (HashMap::default(), HashMap::default(), filter.within(chunk));
        for event in chunk.events() {
            let event = event?;
            if !sieve.passes(&event)? {
                continue;
            }
            let (table, columns, fields, thread) = plans.entry(event.type_index()).or_insert_with(|| {
                let declared = event.declared();
                let columns = columns::of(chunk.metadata(), declared, &ORIGIN);
                let table = self.table(
                    folder_name(&declared.name),
                    columns.iter().map(|column| (column.name.clone(), column.kind)).collect(),
                );
                let thread = declared.fields.iter().position(|field| threads::FIELDS.contains(&field.name.as_str()));
                (
                    table,
                    columns,
                    Selection::new(chunk, declared, declared.fields.iter().map(|field| field.name.as_str())),
                    thread,
                )
            });
            fields.locate(&event)?;
            let (table, [host, main, id]) = (&mut self.tables[*table], &self.origin);
            let process = match thread.and_then(|index| fields.slot(index)) {
                None => main,
                Some(thread) => match processes.entry(thread.bits()) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(unknown) => {
                        let title =
                            threads::process(&thread.value()?)?.map(|(name, pid)| threads::process_title(&name, pid));
                        unknown.insert(title.map_or(main.clone(), |title| Datum::text(Some(title))))
                    }
                },
            };
            [host, process, id].into_iter().enumerate().for_each(|(index, datum)| table.set(index, datum));
            for (index, column) in (ORIGIN.len()..).zip(columns) {
                column.read(fields.slot(column.field), &mut self.stacks, |datum| table.set(index, datum))?;
            }
            table.end_row().map_err(failed)?;
        }
        Ok(())
    }

    fn add_stacks(&mut self) -> parquet::errors::Result<()> {
        use Kind::{Flag, Text, Whole};
        let columns =
            [("recording", Text), ("stackTrace", Whole), ("site", Text), ("truncated", Flag), ("depth", Whole)];
        let frame = [("function", Text), ("file", Text), ("line", Whole), ("binary", Text), ("inlined", Flag)];
        let mut table =
            Table::new(self.path(STACKS, 0), columns.into_iter().chain(frame).map(|(name, kind)| (name.into(), kind)));
        let frame = |place: &crate::stacks::Place| {
            let [function, file, binary] =
                [Some(&place.function), place.file.as_ref(), place.binary.as_ref()].map(Datum::text);
            [function, file, Datum::whole(place.line), binary, Datum::Flag(place.is_inlined)]
        };
        let frames: Vec<_> = self.stacks.all_places().map(frame).collect();
        for (id, stack) in self.stacks.all().enumerate() {
            let site = Datum::text(Some(self.stacks.site_functions(self.stacks.site(id))));
            let shared = [self.origin[2].clone(), Datum::Whole(id as i128), site, Datum::Flag(stack.is_cut)];
            for (depth, &place) in (0..).zip(&stack.places) {
                table.push(shared.iter().chain([&Datum::Whole(depth)]).chain(&frames[place]))?;
            }
        }
        self.tables.push(table);
        Ok(())
    }

    fn add_processes(&mut self, recording: &Recording, overview: &Overview) -> Result<()> {
        use Kind::{Text, Time, Whole};
        let columns = [
            ("program", Text),
            ("pid", Whole),
            ("buildId", Text),
            ("startTime", Time),
            ("endTime", Time),
            ("cause", Text),
            ("signature", Text),
            ("verdict", Text),
        ];
        let (table, mut verdicts) =
            (self.table(PROCESSES.into(), columns.map(|(name, kind)| (name.into(), kind)).into()), 0..MAX_VERDICTS);
        let [host, main, id] = &self.origin;
        for process in overview.processes.values() {
            let verdict = match overview.is_subject(process) {
                true => verdict::of(overview),
                false if process.ended_badly() && verdicts.next().is_some() => verdict::of(&Overview::read(
                    recording,
                    Options { pid: process.pid.try_into().ok(), entries: 0 },
                    true,
                )?),
                false => None,
            };
            let (exit, text) = (process.exit.as_ref(), |text: &str| Datum::text(Some(text)));
            let row = [
                host.clone(),
                text(&process.title()),
                id.clone(),
                text(&process.name),
                Datum::Whole(process.pid.into()),
                Datum::text(process.build_id.as_ref()),
                Datum::whole(process.start),
                Datum::whole(exit.map(|exit| exit.time)),
                Datum::text(exit.map(|exit| &exit.cause)),
                Datum::text(verdict.as_ref().map(verdict::Verdict::signature)),
                Datum::text(verdict.map(|verdict| verdict.text)),
            ];
            self.tables[table].push(row).map_err(failed)?;
        }
        if overview.processes.is_empty() {
            let (name, pid) = overview.main_process();
            let row = [
                host.clone(),
                main.clone(),
                id.clone(),
                Datum::text(Some(name)),
                Datum::whole(pid),
                Datum::Null,
                Datum::Whole(overview.start.into()),
            ];
            self.tables[table].push(row.into_iter().chain(std::iter::repeat(Datum::Null))).map_err(failed)?;
        }
        Ok(())
    }
}

/// Adds a recording to a tree, in place of any earlier export of it. `host` overrides the name that it gives itself.
pub fn parquet(recording: &Recording, filter: &Filter, host: Option<&str>, tree: &Path) -> Result<()> {
    let overview = Overview::read(recording, Options { pid: None, entries: 0 }, true)?;
    let own_host = overview.details.properties.get(HOST).and_then(|host| host.split(',').next());
    let (host, (name, pid)) = (host.or(own_host), overview.main_process());
    let main = pid.map_or(name.into(), |pid| threads::process_title(name, pid));
    let chunks = recording
        .headers()
        .flat_map(|header| [header.start_nanos, header.duration_nanos, header.start_ticks, header.size as i64]);
    let id = format!(
        "{:016x}",
        fnv(own_host.unwrap_or_default().bytes().chain(main.bytes()).chain(chunks.flat_map(i64::to_le_bytes)))
    );
    let origin = [host, Some(&main), Some(&id)].map(Datum::text);
    let mut export =
        Export { tree, id, origin, stacks: Stacks::default(), tables: Vec::new(), shapes: HashMap::default() };
    recording.each_chunk(|chunk| export.add_chunk(chunk, filter))?;
    export.add_stacks().map_err(failed)?;
    export.add_processes(recording, &overview)?;
    // An earlier export goes only once this one is whole.
    export.tables.iter_mut().try_for_each(Table::close).map_err(failed)?;
    export.remove_earlier()?;
    Ok(export.tables.into_iter().try_for_each(Table::publish)?)
}
