//! What the commands that read recordings share: their files, their filters and their output.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tailcone_jfr::Recording;
use tailcone_view::{Condition, Filter, Part, Patterns, Plain, ProfileKind, Style};

use super::{Failure, Outcome};

/// Work that is over sooner shows no progress.
const PATIENCE: Duration = Duration::from_millis(500);

pub fn failure(message: String) -> Failure {
    Failure { message, status: 1 }
}

/// A number that is not the name of a file.
pub fn as_pid(path: &Path) -> Option<u32> {
    path.to_str()?.parse().ok().filter(|_| !path.exists())
}

/// What a path that cannot be read was probably meant for.
fn advice(path: &Path) -> Option<String> {
    match path.to_str()? {
        pid if as_pid(path).is_some() => {
            Some(format!("for a running process, make a recording with `tailcone dump {pid}`"))
        }
        name if name.ends_with(".crash.txt") => Some("that is a report, and its recording ends in .jfr".into()),
        name if tailcone_view::view_names().iter().any(|view| view == name) => {
            Some("a view's name goes before the files".into())
        }
        _ => None,
    }
}

/// Opens files as one recording, and says what cannot be read of each.
pub fn open(paths: &[PathBuf]) -> Result<Recording, Failure> {
    let from_input = || Recording::from_file(std::io::stdin().as_fd().try_clone_to_owned()?.into());
    let mut all = Recording::default();
    for path in paths {
        let opened = if path == Path::new("-") { from_input() } else { Recording::open(path) };
        let recording = opened.map_err(|error| {
            let advice = advice(path).map_or(String::new(), |advice| format!("; {advice}"));
            failure(format!("cannot read {}: {error}{advice}", path.display()))
        })?;
        for loss in recording.losses() {
            eprintln!("tailcone: {}", Plain(&format!("reading only a part of {}: {loss}", path.display())));
        }
        all.append(recording);
    }
    if tailcone_view::repeats_a_run(&all) {
        let problem = "two of the recordings are of one run, whose memory would count twice; read them apart, or use `tailcone diff`";
        return Err(failure(problem.into()));
    }
    Ok(all)
}

/// As [`replace_output`], for what is no recording and so must not take the place of one.
pub fn write_output<E: Into<Failure>>(
    path: &Path,
    inputs: &[PathBuf],
    write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<(), Failure> {
    if path.extension().is_some_and(|extension| extension == "jfr") && path.exists() {
        return Err(failure(format!(
            "the output would replace the recording {}; give it a name of its own",
            path.display()
        )));
    }
    replace_output(path, inputs, write)
}

/// Has `write` fill a file, which is replaced only if that succeeds, and never if it is one of the `inputs`. `-` is standard output.
pub fn replace_output<E: Into<Failure>>(
    path: &Path,
    inputs: &[PathBuf],
    write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<(), Failure> {
    const BUFFER_BYTES: usize = 1 << 18;
    if path
        .canonicalize()
        .is_ok_and(|output| inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == output)))
    {
        return Err(failure(format!("the output would replace the recording {}", path.display())));
    }
    let buffered = |out: &File| {
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
        write(&mut out).map_err(|error| io::Error::other(error.into().message))?;
        out.flush()
    };
    if path == Path::new("-") {
        return Ok(buffered(&io::stdout().as_fd().try_clone_to_owned()?.into())?);
    }
    Ok(tailcone::output::replace(path, |file| Ok(buffered(file)?))?)
}

/// Reads `--profile`.
pub fn profile_parser() -> impl TypedValueParser<Value = ProfileKind> {
    PossibleValuesParser::new(ProfileKind::ALL.map(ProfileKind::name))
        .try_map(|name| ProfileKind::ALL.into_iter().find(|kind| kind.name() == name).ok_or("unknown"))
}

#[derive(clap::Args)]
pub struct TableStyle {
    /// The table's width [default: the terminal's, or else unlimited]
    #[arg(long, value_name = "N")]
    width: Option<usize>,
    /// Where text that does not fit is cut
    #[arg(long, default_value = "end", value_parser = ["beginning", "end"])]
    truncate: String,
    /// As JSON, with bytes and nanoseconds in full
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// As CSV, with the same
    #[arg(long)]
    csv: bool,
}

impl TableStyle {
    pub fn style(&self) -> Style {
        let terminal = terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
        match (self.json, self.csv) {
            (true, _) => Style::Json,
            (_, true) => Style::Csv,
            _ => Style::Text { width: self.width.or(terminal), cuts_start: self.truncate == "beginning" },
        }
    }
}

/// Draws a bar on standard error, if that is a terminal, and clears it when the last chunk is done.
pub fn show_progress(recording: &mut Recording) {
    let (start, total) = (Instant::now(), recording.headers().map(|header| header.size).sum());
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}").expect("the template is valid");
    let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden()).with_style(style);
    recording.on_progress(move |bytes| {
        if bar.is_hidden() && start.elapsed() > PATIENCE {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        bar.inc(bytes);
        if bar.position() >= total {
            bar.finish_and_clear();
        }
    });
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters (a LIST has commas between names, which may hold * and ?)")]
pub struct TypeFilters {
    /// Only these event types, by their full or simple names
    #[arg(long, value_name = "LIST", visible_alias = "include-events")]
    events: Option<String>,
    /// Only event types in these categories
    #[arg(long, value_name = "LIST", visible_alias = "include-categories")]
    categories: Option<String>,
    /// Not these event types
    #[arg(long, value_name = "LIST")]
    exclude_events: Option<String>,
    /// Not event types in these categories
    #[arg(long, value_name = "LIST")]
    exclude_categories: Option<String>,
}

fn condition(list: &Option<String>, kind: fn(Patterns) -> Condition, must_hold: bool) -> Option<(Condition, bool)> {
    Some((kind(Patterns::new(list.as_ref()?)), must_hold))
}

impl TypeFilters {
    /// A name that matches no type is probably misspelt, so it is mentioned.
    pub fn filter(&self, recording: &Recording) -> Filter {
        let lists = [
            (&self.events, Condition::Events as fn(_) -> _, true),
            (&self.categories, Condition::Categories, true),
            (&self.exclude_events, Condition::Events, false),
            (&self.exclude_categories, Condition::Categories, false),
        ];
        let checked = lists.into_iter().filter_map(|(list, kind, must_hold)| {
            let (condition, must_hold) = condition(list, kind, must_hold)?;
            for name in list.as_deref()?.split(',').filter(|name| !kind(Patterns::new(name)).matches_a_type(recording))
            {
                eprintln!("tailcone: no event type matches {}; `tailcone metadata` lists them", Plain(name));
            }
            Some((condition, must_hold))
        });
        Filter(checked.collect())
    }
}

#[derive(clap::Args)]
pub struct Filters {
    #[command(flatten)]
    types: TypeFilters,
    /// Only threads with these names
    #[arg(long, value_name = "LIST", visible_alias = "include-threads")]
    threads: Option<String>,
    /// Not threads with these names
    #[arg(long, value_name = "LIST")]
    exclude_threads: Option<String>,
    /// Only processes with these names or ids
    #[arg(long, value_name = "LIST")]
    processes: Option<String>,
    /// Only from this time on: 90s after the start, -5m before the end, or 2027-01-01T09:30:00Z
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    from: Option<String>,
    /// Only up to this time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    to: Option<String>,
}

impl Filters {
    pub fn filter(&self, recording: &Recording) -> Result<Filter, Failure> {
        let Filter(mut all) = self.types.filter(recording);
        all.extend(condition(&self.threads, Condition::Threads, true));
        all.extend(condition(&self.exclude_threads, Condition::Threads, false));
        all.extend(condition(&self.processes, Condition::Processes, true));
        for (text, kind) in [(&self.from, Condition::From as fn(_) -> _), (&self.to, Condition::To)] {
            let Some(text) = text else { continue };
            let problem = || failure(format!("{text:?} is not a time such as 90s, -5m or 2027-01-01T09:30:00Z"));
            all.push((kind(tailcone_view::parse_time(text, recording).ok_or_else(problem)?), true));
        }
        Ok(Filter(all))
    }

    pub fn apply(&self, recording: Recording) -> Result<Part, Failure> {
        let filter = self.filter(&recording)?;
        Ok(Part::of(recording, &filter)?)
    }
}

#[derive(clap::Args)]
pub struct Input {
    /// Recordings, read as one: files, packed or not, a JVM's repository folder, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub filters: Filters,
}

impl Input {
    /// Has `write` read the input and write to standard output, as it goes if `streams`.
    pub fn read<E: std::error::Error>(
        &self,
        streams: bool,
        write: impl FnOnce(&Recording, &Filter, &mut BufWriter<StdoutLock>) -> Result<(), E>,
    ) -> Outcome {
        let (mut recording, mut out) = (open(&self.files)?, BufWriter::new(std::io::stdout().lock()));
        if !(streams && out.get_ref().is_terminal()) {
            show_progress(&mut recording);
        }
        write(&recording, &self.filters.filter(&recording)?, &mut out)?;
        out.flush()?;
        Ok(0)
    }
}
