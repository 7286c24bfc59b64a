use clap::CommandFactory;

use super::Outcome;

/// Print a script that completes this command's arguments in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tailcone completions bash > ~/.local/share/bash-completion/completions/tailcone")]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn execute(self) -> Outcome {
        clap_complete::generate(self.shell, &mut crate::Arguments::command(), "tailcone", &mut std::io::stdout());
        Ok(0)
    }
}
