use std::path::PathBuf;

use tailcone_view::{ProfileKind, Profiles, export};

use super::Outcome;
use super::reading::{Input, failure, open, profile_parser, show_progress, write_output};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A line for each stack, for flame graph tools
    Collapsed,
    /// For go tool pprof and the viewers that read its files
    Pprof,
    /// Threads, events, marks and counters, for Perfetto
    Perfetto,
    /// A table for each type of event, for DuckDB or Spark
    Parquet,
}

/// Convert recordings for other tools
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tailcone export --format pprof --profile live -o heap.pb.gz server-4242.jfr\n  \
                        tailcone export --format parquet -o fleet/ recordings/*.jfr")]
pub struct Export {
    #[arg(long)]
    format: Format,
    /// For collapsed and pprof [default: the first of these that the recording has]
    #[arg(long, value_parser = profile_parser())]
    profile: Option<ProfileKind>,
    /// The file, which is replaced, or - for standard output; for parquet, a folder that is added to
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// For parquet, the host's name [default: the one in each recording]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    #[command(flatten)]
    input: Input,
}

impl Export {
    /// Each file is a recording of its own, and one that cannot be read does not hold up the rest.
    fn add_to_tree(&self) -> Outcome {
        let add = |file: &PathBuf| {
            let recording = open(std::slice::from_ref(file))?;
            export::parquet(&recording, &self.input.filters.filter(&recording)?, self.host.as_deref(), &self.output)
                .map_err(|error| {
                    failure(format!("cannot export {} to {}: {error}", file.display(), self.output.display()))
                })
        };
        let failures = self.input.files.iter().filter_map(|file| add(file).err());
        Ok((failures.inspect(|failure| eprintln!("tailcone: {}", tailcone_view::Plain(&failure.message))).count() > 0)
            .into())
    }

    pub fn execute(self) -> Outcome {
        let (format, files) = (self.format, &self.input.files);
        if self.profile.is_some() && matches!(format, Format::Perfetto | Format::Parquet) {
            return Err(failure("--profile is for collapsed and pprof; to choose events, use --events".into()));
        }
        if format == Format::Parquet {
            return self.add_to_tree();
        }
        let mut recording = open(files)?;
        show_progress(&mut recording);
        let filter = self.input.filters.filter(&recording)?;
        if format == Format::Perfetto {
            return write_output(&self.output, files, |out| export::perfetto(&recording, &filter, out)).map(|()| 0);
        }
        let (profiles, kind) = Profiles::choose(&recording, &filter, self.profile)?;
        if profiles.has_sleepers && kind == ProfileKind::Cpu {
            eprintln!("tailcone: sleeping threads were sampled too, so this profile is of elapsed time");
        }
        write_output(&self.output, files, |out| match format {
            Format::Pprof => export::pprof(&profiles, kind, out),
            _ => export::collapsed(&profiles, kind, out),
        })?;
        // The process is about to end, and freeing a million stacks takes a while.
        std::mem::forget(profiles);
        Ok(0)
    }
}
