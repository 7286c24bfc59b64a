use std::path::PathBuf;
use std::time::Duration;

use super::{Error, Fields, Result, check_signature};
use crate::layout::{MAGIC, VERSION};
use crate::record::{ClockPair, encode_text};

/// What a run's folder says about the run, so that anyone can finish it if its keeper dies.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    /// The main program's process id.
    pub pid: u32,
    /// Its start time in `/proc/PID/stat`.
    pub started: u64,
    /// The clocks when it was started.
    pub clock: ClockPair,

    /// The name that it was started by, without folders.
    pub name: String,
    /// Its file.
    pub executable: PathBuf,
    /// Where recordings and reports go.
    pub output: PathBuf,
    /// The spool's folder, which need not exist.
    pub spool: PathBuf,
    /// The file in which its cgroup counts OOM kills, or empty.
    pub oom_counter: PathBuf,
    /// The kills there that were not of the main program.
    pub oom_kills: u64,
    /// The id of the `tailcone run` that started it and is its keeper, or 0.
    pub launcher: u32,
    /// How old history may get before it is dropped.
    pub max_age: Option<Duration>,
    /// Names and values that describe the machine and the cgroup.
    pub properties: Vec<(String, String)>,
}

impl Manifest {
    /// Whether `tailcone run` started it, and stayed.
    pub fn is_launched(&self) -> bool {
        self.launcher != 0
    }

    /// Its stored form.
    pub fn to_bytes(&self) -> Vec<u8> {
        let paths = [&self.executable, &self.output, &self.spool, &self.oom_counter]
            .map(|path| path.as_os_str().as_encoded_bytes());
        let properties = self.properties.iter().flat_map(|(name, value)| [name.as_bytes(), value.as_bytes()]);
        let texts = std::iter::once(self.name.as_bytes()).chain(paths).chain(properties).flat_map(encode_text);
        let max_age = self.max_age.map_or(0, |age| age.as_nanos().try_into().unwrap_or(0));
        let words = [MAGIC, VERSION, self.pid.into(), self.started, self.launcher.into(), self.oom_kills, max_age]
            .into_iter()
            .chain(self.clock.to_words())
            .chain(texts);
        words.flat_map(u64::to_le_bytes).collect()
    }

    /// From its stored form.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        check_signature(&words)?;
        let parse = |mut fields: Fields| {
            Some(Self {
                pid: fields.word()? as u32,
                started: fields.word()?,
                launcher: fields.word()? as u32,
                oom_kills: fields.word()?,
                max_age: Some(fields.word()?).filter(|&nanos| nanos != 0).map(Duration::from_nanos),
                clock: fields.clock()?,
                name: fields.text()?,
                executable: fields.path()?,
                output: fields.path()?,
                spool: fields.path()?,
                oom_counter: fields.path()?,
                properties: std::iter::from_fn(|| Some((fields.text()?, fields.text()?))).collect(),
            })
        };
        parse(Fields(&words[2..])).ok_or(Error::Foreign)
    }
}
