//! Every parser, given any bytes. None may panic, hang or swell. The fuzzer in `fuzz/` runs these too.

use std::io::sink;
use std::path::Path;

use tailcone_box::read::spool::Spool;
use tailcone_box::read::{BoxFile, Manifest};
use tailcone_decode::{Evidence, OpenBox};
use tailcone_jfr::Recording;
use tailcone_view::{Diff, Filter, Layout, Options, Overview, Part, Profiles, Report, Request, Side, Style, export};

/// It gets a private folder too, and says whether the bytes could be read.
pub type Target = fn(&[u8], &Path) -> bool;

pub const TARGETS: [(&str, Target); 3] = [("recording", recording), ("box", box_or_spool), ("settings", settings)];

fn report(recording: &Recording) -> tailcone_jfr::Result<String> {
    Overview::of(recording, Options::default()).map(|overview| Report::of(&overview).to_string())
}

fn recording(bytes: &[u8], folder: &Path) -> bool {
    let Ok(recording) = Recording::from_bytes(bytes.into()) else { return false };
    let (filter, out) = (Filter::default(), &mut sink());
    let view = |name: &str| {
        let table = tailcone_view::query(&recording, &filter, &Request { name: name.into(), ..Request::default() });
        table.map(|table| table.write(Style::Text { width: Some(40), cuts_start: true }, &mut sink()))
    };
    let profiles = || Profiles::choose(&recording, &filter, None);
    // One command for each input keeps the fuzzer quick.
    match bytes.iter().fold(0_u8, |sum, &byte| sum.wrapping_add(byte)) % 9 {
        0 => _ = (tailcone_view::declare(&recording, &filter, out), tailcone_view::scrub(&recording, &filter, out)),
        1 => {
            _ = [Layout::Text, Layout::Json, Layout::Xml]
                .map(|layout| tailcone_view::print(&recording, &filter, layout, 5, out))
        }
        2 => _ = ["*", "allocation-by-site", "memory-growth", "contention-by-site"].map(view),
        3 => _ = report(&recording),
        4 => {
            _ = Part::of(Recording::from_bytes(bytes.into()).unwrap(), &filter)
                .map(|part| tailcone_view::write_page(&part, None, out))
        }
        5 => _ = export::perfetto(&recording, &filter, out),
        6 => {
            _ = (
                export::parquet(&recording, &filter, None, &folder.join("tree")),
                std::fs::remove_dir_all(folder.join("tree")),
            )
        }
        7 => {
            _ = profiles().map(|(profiles, kind)| {
                (export::collapsed(&profiles, kind, sink()), export::pprof(&profiles, kind, out))
            })
        }
        _ => {
            let sides =
                [(); 2].map(|()| Side { name: String::new(), recording: &recording, filter: Filter::default() });
            _ = Diff::of(&sides, None, false).map(|(diff, _)| tailcone_view::write_diff_page(&diff, [""; 2], out));
        }
    }
    tailcone_view::summarize(&recording, &filter, &mut sink()).is_ok()
}

/// Whatever is decoded must be a sound recording.
fn box_or_spool(bytes: &[u8], folder: &Path) -> bool {
    // Reading the system's symbols would take nearly all the time, so the build id before each library's path is spoilt.
    let (path, mut copy) = (folder.join("0.spool"), bytes.to_vec());
    let paths = bytes
        .as_chunks::<8>()
        .0
        .iter()
        .enumerate()
        .skip(3)
        .filter(|(_, word)| word.starts_with(b"/lib") || word.starts_with(b"/usr/lib"));
    paths.for_each(|(index, _)| copy[8 * (index - 3)] ^= 1);
    std::fs::write(&path, copy).unwrap();
    let image = BoxFile::open(&path).and_then(|file| file.image());
    let Ok(spool) = Spool::open(folder, None) else { return false };
    let evidence = Evidence {
        manifest: Manifest::parse(bytes).unwrap_or_default(),
        boxes: Vec::from_iter(image.map(|image| OpenBox { image, is_alive: false })),
        spool,
        ..Evidence::default()
    };
    let mut written = Vec::new();
    tailcone_decode::decode(&evidence, &mut written)
        .map(|()| report(&Recording::from_bytes(written).unwrap()).unwrap())
        .is_ok()
}

fn settings(bytes: &[u8], folder: &Path) -> bool {
    let (path, text) = (folder.join("settings.jfc"), String::from_utf8_lossy(bytes));
    std::fs::write(&path, bytes).unwrap();
    // A program gets its list from the environment, unchecked.
    let list = tailcone_core::settings::Settings(&text);
    tailcone_core::settings::defaults()
        .take(12)
        .for_each(|known| assert!(list.number(known.event, known.name).is_some()));
    tailcone::settings::resolve(Some(&path), &[], &[]).is_ok()
        | tailcone::settings::resolve(None, &[], &[text.to_string()]).is_ok()
}
