//! Copying a recording of tailcone's with symbols added, from debug files that were not at hand when it was made.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use foldhash::HashMap;
use tailcone_box::read::Module;
use tailcone_box::record::{Identity, ModuleRole};
use tailcone_jfr::metadata::Field;
use tailcone_jfr::write::{Constant, Datum, FrameKind, Writer};
use tailcone_jfr::{Event, Frame, Object, Recording, Value};
use typed_arena::Arena;

use crate::stacks::{Resolved, allocation_trace, locate, method, object_class, split, trace};
use crate::symbols::{Function, Storage, Symbolizer, build_id_text, identity_of};
use crate::{Error, Result};

/// A stack, and what its new symbols say that an allocation was for.
type Restacked = (Option<Constant>, Option<String>);

struct Copier<'a, W> {
    writer: Writer<W>,
    symbolizer: Symbolizer<'a>,
    /// A recording of ours keeps each key for the whole file.
    groups: HashMap<Option<u64>, Constant>,
    threads: HashMap<Option<u64>, Constant>,
    stacks: HashMap<(Option<u64>, bool), Restacked>,
    /// How many addresses of each binary have gained symbols.
    gains: BTreeMap<String, u64>,
    addresses: HashMap<(String, u32), Option<Resolved>>,
}

fn identity(digits: &str) -> Option<Identity> {
    let bytes = (0..digits.len()).step_by(2).map(|start| u8::from_str_radix(digits.get(start..start + 2)?, 16).ok());
    Some(Identity::new(&bytes.collect::<Option<Vec<_>>>()?))
}

/// Fails if one of `files` is not of a build in the recording.
pub fn check_builds(recording: &Recording, files: &[PathBuf]) -> Result<()> {
    let mut builds = BTreeMap::new();
    for chunk in recording.chunks() {
        for module in chunk?.events_named("tailcone.Module") {
            let module = module?;
            let [build_id, path] =
                [module.get("buildId")?, module.get("path")?].map(|text| text.into_str().map(String::from));
            builds.extend(build_id.zip(path));
        }
    }
    if builds.is_empty() {
        return Err(Error::WrongBuild(
            "the recording names no build id, so it is not tailcone's or its binaries had none".into(),
        ));
    }
    files.iter().try_for_each(|file| {
        let build_id = identity_of(file)
            .and_then(build_id_text)
            .ok_or_else(|| Error::WrongBuild(format!("{} is not an ELF file with a build id", file.display())))?;
        let namesake =
            builds.iter().find(|(_, path)| path.rsplit('/').next() == file.file_stem().and_then(|stem| stem.to_str()));
        let wanted = namesake.map_or(String::new(), |(build_id, path)| format!("; {path} had {build_id}"));
        let mismatch = || {
            Error::WrongBuild(format!(
                "{} has the build id {build_id}, which nothing in the recording has{wanted}",
                file.display()
            ))
        };
        builds.get(&build_id).map(drop).ok_or_else(mismatch)
    })
}

/// Writes `recording` to `out` with the symbols of those `files` that match a build in it. Gives the binaries that gained
/// symbols, each with the number of its addresses that did.
pub fn resymbolize(recording: &Recording, files: &[PathBuf], out: impl Write) -> Result<BTreeMap<String, u64>> {
    let storage = Storage::default();
    let origin = recording.chunks().next().transpose()?.map_or(0, |chunk| chunk.header().epoch_nanos(0));
    let (groups, threads, stacks, gains, addresses) = Default::default();
    let mut copier = Copier {
        writer: Writer::new(out, origin),
        symbolizer: Symbolizer::new(&storage, files),
        groups,
        threads,
        stacks,
        gains,
        addresses,
    };
    copier.writer.begin_at(recording.span().start.saturating_sub(origin));
    let mut types = HashMap::default();
    for chunk in recording.chunks() {
        let chunk = chunk?;
        // In their old order they get their old ids, which settings refer to.
        for declared in chunk.metadata().types().iter().filter(|declared| declared.is_event()) {
            if !types.contains_key(&declared.name) {
                types.insert(declared.name.clone(), copier.writer.declare_like(declared, chunk.metadata())?);
            }
        }
        for event in chunk.events() {
            let event = event?;
            let values = event
                .declared()
                .fields
                .iter()
                .skip(1)
                .map(|field| event.get(&field.name))
                .collect::<tailcone_jfr::Result<Vec<_>>>()?;
            let structs = Arena::new();
            let data = copier.convert(&event, &values, &structs)?;
            if let Some(&event_type) = types.get(&event.declared().name) {
                copier.writer.event(event_type, event.start_nanos()?.wrapping_sub(origin), &data)?;
            }
        }
    }
    copier.writer.finish()?;
    Ok(copier.gains)
}

impl<W: Write> Copier<'_, W> {
    fn convert<'v>(
        &mut self,
        event: &Event,
        values: &'v [Value],
        structs: &'v Arena<Vec<Datum<'static>>>,
    ) -> Result<Vec<Datum<'v>>> {
        let is_allocation =
            event.declared().name.contains("Allocation") || event.declared().name.starts_with("tailcone.LiveMemory");
        let mut container = None;
        let convert = |(value, field): (&'v Value, &Field)| {
            Ok(match value {
                Value::Str(text) if field.pooled => {
                    Datum::Ref(self.writer.word(&event.chunk().metadata().types()[field.type_index].name, text)?)
                }
                Value::Bool(flag) => Datum::Bool(*flag),
                Value::Int(number) => Datum::Int(*number),
                Value::Float(number) => Datum::Float(*number),
                Value::Str(text) => Datum::Str(text),
                Value::Object(object) => match object.declared().name.as_str() {
                    "java.lang.Thread" => Datum::Ref(self.thread(object)?),
                    "jdk.types.ClassLoader" => {
                        Datum::Ref(self.writer.class_loader(&object.get("name")?.into_str().unwrap_or_default())?)
                    }
                    "jdk.types.Method" => {
                        let [source, name] = [object.get("type")?.get("binary")?, object.get("name")?]
                            .map(|text| text.into_str().unwrap_or_default());
                        Datum::Ref(method(
                            &mut self.writer,
                            &Function::managed(&source, &name, FrameKind::JitCompiled),
                        )?)
                    }
                    "jdk.types.VirtualSpace" => {
                        let numbers = object.slots().map(|slot| Ok(Datum::Int(slot?.value()?.as_i64().unwrap_or(0))));
                        Datum::List(structs.alloc(numbers.collect::<Result<_>>()?))
                    }
                    "jdk.types.StackTrace" => {
                        let stack;
                        (stack, container) = self.stack(object, is_allocation)?;
                        stack.into()
                    }
                    _ => {
                        let old = object.get("name")?.into_str().unwrap_or_default();
                        let is_plain = ["alloc", "align", "operator new"].iter().any(|part| old.contains(part));
                        Datum::Ref(object_class(
                            &mut self.writer,
                            container.as_deref().filter(|_| is_plain).unwrap_or(&old),
                        )?)
                    }
                },
                _ => Datum::Null,
            })
        };
        values.iter().zip(event.declared().fields.iter().skip(1)).map(convert).collect()
    }

    fn thread(&mut self, thread: &Object) -> Result<Constant> {
        if let Some(&known) = self.threads.get(&thread.key()) {
            return Ok(known);
        }
        let group = thread.get("group")?;
        let key = group.as_object().and_then(|group| group.key());
        if !self.groups.contains_key(&key) {
            self.groups.insert(key, self.writer.thread_group(&group.get("name")?.into_str().unwrap_or_default())?);
        }
        let (name, id) =
            (thread.get("osName")?.into_str().unwrap_or_default(), thread.get("osThreadId")?.as_i64().unwrap_or(0));
        let copy = self.writer.thread(None, &name, id, self.groups.get(&key).copied())?;
        Ok(*self.threads.entry(thread.key()).or_insert(copy))
    }

    fn stack(&mut self, stack: &Object, is_allocation: bool) -> Result<Restacked> {
        if let Some(known) = self.stacks.get(&(stack.key(), is_allocation)) {
            return Ok(known.clone());
        }
        let frames = stack.frames()?.collect::<tailcone_jfr::Result<Vec<_>>>()?;
        let at_each_address = frames.split_inclusive(|frame| FrameKind::of(frame) != Some(FrameKind::Inlined));
        let resolved = at_each_address.map(|frames| self.address(frames)).collect::<Result<Vec<_>>>()?;
        let is_cut = stack.get("truncated")?.as_bool() == Some(true);
        let restacked = match is_allocation {
            true => allocation_trace(&mut self.writer, &resolved, is_cut)?,
            false => (trace(&mut self.writer, &split(&resolved, |_| false).1, is_cut)?, None),
        };
        Ok(self.stacks.entry((stack.key(), is_allocation)).or_insert(restacked).clone())
    }

    /// The functions at one address: new ones if it had no lines and its build is at hand, and otherwise the old.
    fn address(&mut self, frames: &[Frame]) -> Result<Resolved> {
        if let [Frame { build_id: Some(build_id), binary: Some(binary), file: None, offset, .. }] = frames {
            let key = (build_id.to_string(), *offset);
            if !self.addresses.contains_key(&key) {
                let module = identity(build_id).map(|identity| Module {
                    number: 0,
                    role: ModuleRole::Library,
                    addresses: 0..0,
                    identity,
                    path: binary.as_ref().into(),
                });
                let known =
                    module.map(|module| self.symbolizer.binary(&module)).filter(|&id| self.symbolizer.has_symbols(id));
                let is_gain = |functions: &Vec<Function>| {
                    functions.iter().any(|function| {
                        function.file.is_some() || frames[0].method.contains("+0x") && !function.is_nameless()
                    })
                };
                let functions = known.map(|id| self.symbolizer.functions(Some(id), (*offset).into())).filter(is_gain);
                functions.iter().for_each(|_| *self.gains.entry(binary.to_string()).or_default() += 1);
                self.addresses
                    .insert(key.clone(), functions.map(|functions| locate(&mut self.writer, functions)).transpose()?);
            }
            if let Some(resolved) = &self.addresses[&key] {
                return Ok(resolved.clone());
            }
        }
        let as_recorded = |frame: &Frame| Function {
            build_id: frame.build_id.as_deref().map(Into::into),
            offset: frame.offset,
            file: frame.file.as_deref().map(Into::into),
            line: frame.line,
            managed: FrameKind::of(frame)
                .filter(|kind| matches!(kind, FrameKind::Interpreted | FrameKind::JitCompiled)),
            ..Function::named(frame.function(), frame.binary.as_deref().unwrap_or("unknown").into())
        };
        Ok(locate(&mut self.writer, frames.iter().map(as_recorded).collect())?)
    }
}
