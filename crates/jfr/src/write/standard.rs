//! The JDK's supporting types, and constants of them.
//!
//! async-profiler's converter reads these by position, so their fields and order must stay the JDK's. The only
//! additions are `sourceFile`, `binary` and `buildId` at the end of a class, which every reader passes over.

use std::io::Write;

use super::pools::Encoded;
use super::spec::{FieldSpec, TypeSpec};
use super::{Constant, Datum, Encoder, Writer};
use crate::Result;
use crate::metadata::{Encoding, Metadata};

const SYMBOL: &str = "jdk.types.Symbol";
const THREAD: &str = "java.lang.Thread";
const THREAD_GROUP: &str = "jdk.types.ThreadGroup";
const CLASS: &str = "java.lang.Class";
const CLASS_LOADER: &str = "jdk.types.ClassLoader";
const PACKAGE: &str = "jdk.types.Package";
const METHOD: &str = "jdk.types.Method";
const FRAME_TYPE: &str = "jdk.types.FrameType";
const STACK_FRAME: &str = "jdk.types.StackFrame";
const STACK_TRACE: &str = "jdk.types.StackTrace";

/// How a frame's code ran. Readers give these keys fixed meanings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    /// By an interpreter.
    Interpreted,
    /// Compiled at run time.
    JitCompiled,
    /// Inlined into the next frame.
    Inlined,
    /// Compiled ahead of time.
    Native,
}

const FRAME_KIND_NAMES: [&str; 4] = ["Interpreted", "JIT compiled", "Inlined", "Native"];

impl FrameKind {
    /// That of a frame which has been read, if it is one of these.
    pub fn of(frame: &crate::Frame) -> Option<Self> {
        let all = [Self::Interpreted, Self::JitCompiled, Self::Inlined, Self::Native];
        all.into_iter().find(|&kind| frame.kind.as_deref() == Some(FRAME_KIND_NAMES[kind as usize]))
    }
}

/// A class to write.
#[derive(Clone, Copy, Debug, Default)]
pub struct Class<'a> {
    /// Not empty. Readers take a name that starts with `[` for a JVM array descriptor, and fail if it is not one.
    pub name: &'a str,
    /// The name of its loader. Code under none, or under `bootstrap`, is the runtime's and not the application's.
    pub loader: Option<&'a str>,
    /// The source file of its methods.
    pub source_file: Option<&'a str>,
    /// The executable or library that holds them.
    pub binary: Option<&'a str>,
    /// That file's build id, in hexadecimal.
    pub build_id: Option<&'a str>,
}

/// One frame of a stack trace to write.
#[derive(Clone, Copy, Debug)]
pub struct StackFrame {
    /// From [`Writer::method`].
    pub method: Constant,
    /// The source line.
    pub line: Option<u32>,
    /// The place in the code: a bytecode index, or an address in the binary.
    pub offset: u32,
    /// How the code ran.
    pub kind: FrameKind,
}

pub(super) fn types() -> Metadata {
    use FieldSpec as F;
    let simple = |name, field| TypeSpec { simple: true, ..TypeSpec::new(name, vec![F::string(field)]) };
    let annotation =
        |name, fields| TypeSpec { super_type: Some("java.lang.annotation.Annotation"), ..TypeSpec::new(name, fields) };
    // Tools show a unit only if its annotation is itself marked as a content type.
    let unit =
        |name, fields| TypeSpec { annotations: vec![("jdk.jfr.ContentType", vec![])], ..annotation(name, fields) };
    let value = || vec![F::string("value")];
    let (name, modifiers) = (|| F::pooled("name", SYMBOL), || F::new("modifiers", "int"));
    let hidden = || F::new("hidden", "boolean");

    let mut specs: Vec<_> = Encoding::PRIMITIVES.iter().map(|(name, _)| TypeSpec::new(name, vec![])).collect();
    specs.extend([
        annotation("jdk.jfr.ContentType", vec![]),
        annotation("jdk.jfr.Label", value()),
        annotation("jdk.jfr.Description", value()),
        annotation("jdk.jfr.Category", vec![F::string("value").array()]),
        unit("jdk.jfr.Timestamp", value()),
        unit("jdk.jfr.Timespan", value()),
        unit("jdk.jfr.DataAmount", value()),
        unit("jdk.jfr.Percentage", vec![]),
        unit("jdk.jfr.Frequency", vec![]),
        unit("jdk.jfr.Unsigned", vec![]),
        unit("jdk.jfr.MemoryAddress", vec![]),
        simple(SYMBOL, "string"),
        simple(FRAME_TYPE, "description"),
        simple("jdk.types.ThreadState", "name"),
        simple("jdk.types.GCName", "name"),
        simple("jdk.types.GCCause", "cause"),
        simple("jdk.types.GCWhen", "when"),
        simple("jdk.types.VMOperationType", "type"),
        simple("jdk.types.MetadataType", "type"),
        simple("jdk.types.MetaspaceObjectType", "type"),
        simple("jdk.types.CompilerType", "compiler"),
        simple("jdk.types.CodeBlobType", "type"),
        simple("jdk.types.Bytecode", "bytecode"),
        simple("jdk.types.DeoptimizationReason", "reason"),
        simple("jdk.types.DeoptimizationAction", "action"),
        TypeSpec::new(
            "jdk.types.VirtualSpace",
            vec![
                F::new("start", "long").address(),
                F::new("committedEnd", "long").address(),
                F::new("committedSize", "long").bytes(),
                F::new("reservedEnd", "long").address(),
                F::new("reservedSize", "long").bytes(),
            ],
        ),
        TypeSpec::new(THREAD_GROUP, vec![F::pooled("parent", THREAD_GROUP), F::string("name")]),
        TypeSpec::new(
            THREAD,
            vec![
                F::string("osName"),
                F::new("osThreadId", "long"),
                F::string("javaName"),
                F::new("javaThreadId", "long"),
                F::pooled("group", THREAD_GROUP),
            ],
        ),
        TypeSpec::new(CLASS_LOADER, vec![F::pooled("type", CLASS), name()]),
        TypeSpec::new(PACKAGE, vec![name()]),
        TypeSpec::new(
            CLASS,
            vec![
                F::pooled("classLoader", CLASS_LOADER),
                name(),
                F::pooled("package", PACKAGE),
                modifiers(),
                hidden(),
                F::pooled("sourceFile", SYMBOL),
                F::pooled("binary", SYMBOL),
                F::pooled("buildId", SYMBOL),
            ],
        ),
        TypeSpec::new(
            METHOD,
            vec![F::pooled("type", CLASS), name(), F::pooled("descriptor", SYMBOL), modifiers(), hidden()],
        ),
        TypeSpec::new(
            STACK_FRAME,
            vec![
                F::pooled("method", METHOD),
                F::new("lineNumber", "int"),
                F::new("bytecodeIndex", "int"),
                F::pooled("type", FRAME_TYPE),
            ],
        ),
        TypeSpec::new(STACK_TRACE, vec![F::new("truncated", "boolean"), F::new("frames", STACK_FRAME).array()]),
    ]);
    let mut metadata = Metadata::default();
    for (index, spec) in specs.iter().enumerate() {
        let resolved = spec.resolve(index, |name| specs.iter().position(|spec| spec.name == name));
        metadata.push(resolved.expect("the standard types refer only to each other"));
    }
    metadata
}

impl<W: Write> Writer<W> {
    fn standard_index(&self, type_name: &str) -> usize {
        self.metadata.index_of(type_name).expect("the standard types are always declared")
    }

    fn encode(&self, type_name: &str, values: &[Datum]) -> Result<(usize, Encoded)> {
        let type_index = self.standard_index(type_name);
        let (mut bytes, mut uses) = (Vec::new(), Vec::new());
        let key_of = |used: Constant| {
            // Frame kinds are in every chunk anyway, and would double the list for a stack trace.
            if self.metadata.types[used.type_index()].name != FRAME_TYPE {
                uses.push(used);
            }
            self.pools.key(used)
        };
        let mut encoder = Encoder { metadata: &self.metadata, out: &mut bytes, key_of };
        encoder.fields(type_name, &self.metadata.types[type_index].fields, values)?;
        uses.sort_unstable();
        uses.dedup();
        Ok((type_index, Encoded { bytes: bytes.into(), uses: uses[..].into() }))
    }

    fn intern(&mut self, type_name: &str, values: &[Datum]) -> Result<Constant> {
        let (type_index, value) = self.encode(type_name, values)?;
        Ok(self.pools.intern(type_index, value))
    }

    pub(super) fn define_frame_kinds(&mut self) {
        self.pools.count_from_zero(self.standard_index(FRAME_TYPE));
        for name in FRAME_KIND_NAMES {
            self.intern(FRAME_TYPE, &[Datum::Str(name)]).expect("a frame kind is one string");
        }
    }

    pub(super) fn include_frame_kinds(&mut self) {
        for position in 0..FRAME_KIND_NAMES.len() {
            self.pools.include(Constant::new(self.standard_index(FRAME_TYPE), position));
        }
    }

    fn symbol(&mut self, text: &str) -> Result<Datum<'static>> {
        self.intern(SYMBOL, &[Datum::Str(text)]).map(Datum::Ref)
    }

    /// A constant of a type that only wraps a string, such as `jdk.types.ThreadState`.
    pub fn word(&mut self, type_name: &str, text: &str) -> Result<Constant> {
        self.metadata
            .index_of(type_name)
            .ok_or_else(|| crate::Error::Mismatch(format!("the unknown type {type_name}")))?;
        self.intern(type_name, &[Datum::Str(text)])
    }

    /// A new thread group, distinct from any other of the same name.
    pub fn thread_group(&mut self, name: &str) -> Result<Constant> {
        let (type_index, value) = self.encode(THREAD_GROUP, &[Datum::Null, Datum::Str(name)])?;
        Ok(self.pools.add(type_index, value))
    }

    /// A new thread, or new facts about the thread `known`. Chunks that are already written keep the old ones.
    pub fn thread(
        &mut self,
        known: Option<Constant>,
        name: &str,
        id: i64,
        group: Option<Constant>,
    ) -> Result<Constant> {
        let (name, id) = (Datum::Str(name), Datum::Int(id));
        // Views and converters label threads by their Java name and id, so those repeat the OS's.
        let (type_index, value) = self.encode(THREAD, &[name, id, name, id, group.into()])?;
        Ok(match known.filter(|known| known.type_index() == type_index) {
            Some(known) => {
                self.pools.replace(known, value);
                known
            }
            None => self.pools.add(type_index, value),
        })
    }

    fn optional_symbol(&mut self, text: Option<&str>) -> Result<Datum<'static>> {
        text.map_or(Ok(Datum::Null), |text| self.symbol(text))
    }

    /// A class loader.
    pub fn class_loader(&mut self, name: &str) -> Result<Constant> {
        let name = self.symbol(name)?;
        self.intern(CLASS_LOADER, &[Datum::Null, name])
    }

    /// A class.
    pub fn class(&mut self, class: Class) -> Result<Constant> {
        let loader = class.loader.map(|name| self.class_loader(name)).transpose()?.into();
        let (file, binary) = (self.optional_symbol(class.source_file)?, self.optional_symbol(class.binary)?);
        let (name, build_id) = (self.symbol(class.name)?, self.optional_symbol(class.build_id)?);
        self.intern(CLASS, &[loader, name, Datum::Null, Datum::Int(0), Datum::Bool(false), file, binary, build_id])
    }

    /// A method of `class` with no parameters.
    pub fn method(&mut self, class: Constant, name: &str) -> Result<Constant> {
        let (name, descriptor) = (self.symbol(name)?, self.symbol("()V")?);
        self.intern(METHOD, &[Datum::Ref(class), name, descriptor, Datum::Int(0), Datum::Bool(false)])
    }

    /// A stack trace, innermost frame first. `truncated` says that outer frames are missing.
    pub fn stack_trace(&mut self, frames: &[StackFrame], truncated: bool) -> Result<Constant> {
        let frame_type = self.standard_index(FRAME_TYPE);
        let fields = |frame: &StackFrame| {
            let kind = Datum::Ref(Constant::new(frame_type, frame.kind as usize));
            [
                Datum::Ref(frame.method),
                Datum::Int(frame.line.map_or(-1, Into::into)),
                Datum::Int(frame.offset.into()),
                kind,
            ]
        };
        let fields: Vec<_> = frames.iter().map(fields).collect();
        let frames: Vec<_> = fields.iter().map(|fields| Datum::List(fields)).collect();
        self.intern(STACK_TRACE, &[Datum::Bool(truncated), Datum::List(&frames)])
    }
}
