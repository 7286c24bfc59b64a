use std::borrow::Cow;

use super::{Object, Value};
use crate::Result;

/// One frame of a stack trace.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame<'a> {
    /// The method's class. For native code, the path that leads to the function, or else the binary's name.
    pub class: Cow<'a, str>,
    /// The method or function.
    pub method: Cow<'a, str>,
    /// The name of the class's loader. Code under none, or under `bootstrap`, is the runtime's.
    pub loader: Option<Cow<'a, str>>,
    /// The executable or library, where the producer gives one.
    pub binary: Option<Cow<'a, str>>,
    /// That file's build id, in hexadecimal.
    pub build_id: Option<Cow<'a, str>>,
    /// The place in the code: a bytecode index, or an address in the binary.
    pub offset: u32,
    /// The source file, where the producer gives one.
    pub file: Option<Cow<'a, str>>,
    /// The source line.
    pub line: Option<u32>,
    /// How the code ran: `Native`, `Inlined`, `Interpreted` and so on.
    pub kind: Option<Cow<'a, str>>,
}

impl<'a> Frame<'a> {
    /// Reads a `jdk.types.StackFrame`.
    pub fn of(frame: &Value<'a>) -> Result<Self> {
        let method = frame.get("method")?;
        let class = method.get("type")?;
        Ok(Self {
            class: class.get("name")?.into_str().unwrap_or_default(),
            method: method.get("name")?.into_str().unwrap_or_default(),
            loader: class.get("classLoader")?.get("name")?.into_str(),
            binary: class.get("binary")?.into_str(),
            build_id: class.get("buildId")?.into_str(),
            offset: frame.get("bytecodeIndex")?.as_i64().unwrap_or(0) as u32,
            file: class.get("sourceFile")?.into_str(),
            line: frame.get("lineNumber")?.as_i64().and_then(|line| line.try_into().ok()).filter(|&line| line > 0),
            kind: frame.get("type")?.into_str(),
        })
    }

    /// The whole name, as its language writes it: `java.util.HashMap.put`, `shop::Cache::insert` or `fopen`.
    pub fn function(&self) -> String {
        match &self.binary {
            Some(binary) if *binary == self.class => self.method.to_string(),
            Some(_) => format!("{}::{}", self.class, self.method),
            None => format!("{}.{}", self.class.replace('/', "."), self.method),
        }
    }
}

impl<'a> Object<'a> {
    /// The frames of a `jdk.types.StackTrace`, innermost first.
    pub fn frames(&self) -> Result<impl Iterator<Item = Result<Frame<'a>>> + use<'a>> {
        let frames = if let Value::Array(frames) = self.get("frames")? { Some(frames) } else { None };
        Ok(frames.into_iter().flatten().map(|frame| Frame::of(&frame?)))
    }
}
