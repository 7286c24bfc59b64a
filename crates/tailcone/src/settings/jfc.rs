//! The JDK's settings files.

use std::io::Read;
use std::path::Path;

use roxmltree::{Document, Node};
use tailcone_core::settings::{Setting, ValueKind};
use tailcone_decode::near_miss;

use super::{built_in_events, check_event, check_value, names_for};
use crate::error::{Error, Result};

const MAX_FILE_BYTES: u64 = 1 << 20;
/// The JDK has these, and tailcone has nothing like them.
const FOREIGN_SETTINGS: [&str; 3] = ["cutoff", "level", "filter"];

/// The file's settings, as `EVENT#SETTING=VALUE`. Those for events of the JDK's that tailcone lacks are left out.
pub fn read(path: &Path) -> Result<Vec<String>> {
    let mut text = String::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text));
    let parsed = match read {
        Ok(size) if size as u64 > MAX_FILE_BYTES => Err("it is larger than 1 MiB".into()),
        Ok(_) => parse(&text),
        Err(error) => Err(error.to_string()),
    };
    parsed.map_err(|problem| Error::Setting(format!("bad settings in {}: {problem}", path.display())))
}

fn parse(text: &str) -> std::result::Result<Vec<String>, String> {
    let document =
        Document::parse(text).map_err(|error| format!("line {}: it is not XML: {error}", error.pos().row))?;
    let at = |node: Node, problem: String| format!("line {}: {problem}", document.text_pos_at(node.range().start).row);
    let named = |node, tag: &str| name_of(node, tag).map_err(|problem| at(node, problem));
    let root = document.root_element();
    if !root.has_tag_name("configuration") {
        return Err(at(root, "expected <configuration>".into()));
    }
    let mut entries = Vec::new();
    // A control is for Mission Control's dialogs. The values that it has chosen are in the settings themselves.
    for node in root.children().filter(|node| node.is_element() && !node.has_tag_name("control")) {
        let event = named(node, "event")?;
        // The events of HotSpot's collectors are named very like the general ones.
        let is_of_collector = ["jdk.G1", "jdk.PS", "jdk.Z"].iter().any(|start| event.starts_with(start));
        if is_of_collector || event.starts_with("jdk.") && near_miss(event, built_in_events()).is_none() {
            continue;
        }
        check_event(event).map_err(|problem| at(node, problem))?;
        for node in node.children().filter(Node::is_element) {
            let value: String = node.children().filter(Node::is_text).filter_map(|part| part.text()).collect();
            let setting = Setting { event, name: named(node, "setting")?, value: value.trim() };
            let is_only_the_jdks = event.starts_with("jdk.")
                && ValueKind::of(setting.name).is_some()
                && !names_for(event).contains(&setting.name);
            if !is_only_the_jdks && !FOREIGN_SETTINGS.contains(&setting.name) {
                check_value(setting).map_err(|problem| at(node, problem))?;
                entries.push(format!("{event}#{}={}", setting.name, setting.value));
            }
        }
    }
    Ok(entries)
}

fn name_of<'a>(node: Node<'a, '_>, tag: &str) -> std::result::Result<&'a str, String> {
    let name = node.attribute("name").filter(|_| node.has_tag_name(tag));
    name.map(str::trim).ok_or_else(|| format!("expected <{tag} name=\"...\">, not this <{}>", node.tag_name().name()))
}
