use std::path::PathBuf;

use tailcone_view::Plain;

use super::Outcome;

/// Give a recording of stripped binaries its symbols, from debug files with the same build ids
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tailcone symbolize server-4242.jfr server.debug")]
pub struct Symbolize {
    /// The recording
    file: PathBuf,
    /// Debug files or unstripped binaries, or folders to search; /usr/lib/debug and TAILCONE_DEBUG_PATH are searched too
    debug: Vec<PathBuf>,
    /// Where to write the result [default: in place of the recording]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Symbolize {
    pub fn execute(self) -> Outcome {
        let gains =
            tailcone::symbolize::symbolize(&self.file, &self.debug, self.output.as_ref().unwrap_or(&self.file))?;
        gains
            .iter()
            .for_each(|(binary, count)| println!("{}: new symbols for {count} of its addresses", Plain(binary)));
        if gains.is_empty() {
            eprintln!(
                "tailcone: no frame gained a symbol: the files are stripped too, or the recording has theirs already; `tailcone report` lists its build ids"
            );
        }
        Ok(gains.is_empty().into())
    }
}
