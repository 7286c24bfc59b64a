use std::path::PathBuf;

use tailcone::recover::{Recovered, recover_all};
use tailcone_view::Plain;

use super::Outcome;

/// Make recordings of programs that died with no keeper to do it, and print their paths
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tailcone recover -o recordings")]
pub struct Recover {
    /// The folder for the recordings, which is also searched [default: where each run was to write]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl Recover {
    pub fn execute(self) -> Outcome {
        let (mut runs, mut failures) = (0, 0);
        for outcome in recover_all(self.output.as_deref())? {
            runs += 1;
            match outcome {
                Ok(Recovered::Files(files)) => files.iter().for_each(|file| println!("{}", file.display())),
                Ok(Recovered::StillRunning(name)) => {
                    eprintln!("tailcone: {} is still running, and was left alone", Plain(&name))
                }
                Err(error) => {
                    eprintln!("tailcone: {}", Plain(&error.to_string()));
                    failures += 1;
                }
            }
        }
        if runs == 0 {
            eprintln!("tailcone: there is nothing to recover");
        }
        Ok((failures > 0).into())
    }
}
