use std::path::PathBuf;

use super::{LIBRARIES, Outcome};

/// Install the C header and library, and print the flags that a build needs to use them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cc server.c -o server $(tailcone config --cflags --libs)")]
pub struct Config {
    /// Print the compiler's flags
    #[arg(long)]
    cflags: bool,
    /// Print the linker's flags
    #[arg(long)]
    libs: bool,
    /// Install into DIR/include, DIR/lib and DIR/bin [default: a folder in ~/.local/share/tailcone]
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
}

impl Config {
    pub fn execute(self) -> Outcome {
        let sdk = LIBRARIES.install_sdk(self.prefix.as_deref())?;
        let wanted = [
            (self.cflags || !self.libs).then(|| sdk.compiler_flags()),
            (self.libs || !self.cflags).then(|| sdk.linker_flags()),
        ];
        println!("{}", wanted.into_iter().flatten().collect::<Vec<_>>().join(" "));
        Ok(0)
    }
}
