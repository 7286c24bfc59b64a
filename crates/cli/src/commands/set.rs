use tailcone::live::{Changed, Live};
use tailcone_view::Plain;

use super::Outcome;

/// Change the settings of a running process
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tailcone set 4242 'jdk.JavaMonitorEnter#threshold=1 ms' 'jdk.File*#enabled=true'")]
pub struct Set {
    /// The process; the main program of a run stands for its children too
    #[arg(value_parser = super::pid)]
    pid: u32,
    /// The changes
    #[arg(required = true, value_name = "EVENT#SETTING=VALUE")]
    settings: Vec<String>,
}

impl Set {
    pub fn execute(self) -> Outcome {
        let Changed { processes, idle, warnings } = Live::find(self.pid)?.set(&self.settings)?;
        warnings.iter().for_each(|warning| eprintln!("tailcone: {}", Plain(warning)));
        let which = if processes == 1 { "1 process".into() } else { format!("{processes} processes") };
        match idle {
            0 => println!("Changed in {which}."),
            _ => println!("Changed in {which}, from the next event on."),
        }
        Ok(0)
    }
}
