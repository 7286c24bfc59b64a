//! A query's result, for people and for programs.

use std::io::{self, Write};

use tailcone_jfr::metadata::Unit;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::cell::Cell;
use crate::Plain;

const MIN_COLUMN_WIDTH: usize = 8;

/// How a table is written.
#[derive(Clone, Copy, Debug)]
pub enum Style {
    /// For people. Text is cut to fit the width, at its start or else at its end.
    Text {
        /// `None` cuts nothing.
        width: Option<usize>,
        /// Whether the start goes.
        cuts_start: bool,
    },
    /// An array of objects.
    Json,
    /// With a row of labels.
    Csv,
}

/// Rows of cells.
pub struct Table {
    /// What to try, if it has no rows.
    pub advice: Option<String>,
    pub(crate) title: String,
    pub(crate) labels: Vec<String>,
    pub(crate) units: Vec<Unit>,
    pub(crate) rows: Vec<Vec<Cell>>,
    /// Whether its one row is shown with a line for each cell.
    pub(crate) is_form: bool,
    pub(crate) utc_offset: i32,
}

fn fit(text: &str, width: usize, cuts_start: bool) -> String {
    let mut room = width.saturating_sub("...".len());
    let fits = |character: &char| room.checked_sub(character.width().unwrap_or(0)).map(|left| room = left).is_some();
    match cuts_start {
        _ if text.width() <= width => text.into(),
        true => {
            "...".chars().chain(text.chars().rev().take_while(fits).collect::<Vec<_>>().into_iter().rev()).collect()
        }
        false => text.chars().take_while(fits).chain("...".chars()).collect(),
    }
}

impl Table {
    fn shown(&self, row: &[Cell]) -> Vec<String> {
        let shown = |(cell, &unit): (&Cell, _)| {
            Plain(&cell.shown(unit, self.utc_offset).replace(['\n', '\r', '\t'], " ")).to_string()
        };
        row.iter().zip(&self.units).map(shown).collect()
    }

    fn write_text(&self, limit: Option<usize>, cuts_start: bool, out: &mut impl Write) -> io::Result<()> {
        let (title, labels) =
            (Plain(&self.title).to_string(), self.labels.iter().map(|label| Plain(label).to_string()));
        let Some(first) = self.rows.first() else { return writeln!(out, "\nNo events found for '{title}'.") };
        if self.is_form {
            writeln!(out, "\n{title}\n{}", "-".repeat(title.width()))?;
            return labels.zip(self.shown(first)).try_for_each(|(label, value)| writeln!(out, "\n{label}: {value}"));
        }
        let lines: Vec<_> =
            std::iter::once(labels.collect()).chain(self.rows.iter().map(|row| self.shown(row))).collect();
        let columns = 0..self.labels.len();
        let is_text: Vec<_> =
            columns.clone().map(|index| self.rows.iter().any(|row| matches!(row[index], Cell::Text(_)))).collect();
        let mut widths: Vec<_> =
            columns.clone().map(|index| lines.iter().map(|line| line[index].width()).max().unwrap_or(0)).collect();
        let total = |widths: &[usize]| widths.iter().sum::<usize>() + widths.len().saturating_sub(1);
        // The widest text gives way first. Numbers never do.
        while limit.is_some_and(|limit| total(&widths) > limit)
            && let Some(widest) = columns
                .clone()
                .filter(|&index| is_text[index] && widths[index] > MIN_COLUMN_WIDTH)
                .max_by_key(|&index| widths[index])
        {
            widths[widest] -= 1;
        }
        writeln!(out, "\n{}{title}\n", " ".repeat(total(&widths).min(160).saturating_sub(title.width()) / 2))?;
        let rule: Vec<_> = widths.iter().map(|&width| "-".repeat(width)).collect();
        for line in [&lines[0], &rule].into_iter().chain(&lines[1..]) {
            let cells = line.iter().zip(&widths).zip(&is_text).map(|((text, &width), &is_text)| {
                let text = fit(text, width, cuts_start);
                let padding = " ".repeat(width.saturating_sub(text.width()));
                if is_text { text + &padding } else { padding + &text }
            });
            writeln!(out, "{}", cells.collect::<Vec<_>>().join(" ").trim_end())?;
        }
        Ok(())
    }

    fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        write!(out, "[")?;
        for (index, row) in self.rows.iter().enumerate() {
            let member = |((cell, &unit), label): ((&Cell, _), &String)| {
                let is_number =
                    !matches!(cell, Cell::Text(_)) && !matches!(unit, Unit::TimeInTicks | Unit::TimeInMillis);
                let quoted = |text: &str| serde_json::Value::from(text).to_string();
                let value = cell.exact(unit).map_or("null".into(), |text| if is_number { text } else { quoted(&text) });
                format!("{}: {value}", quoted(label))
            };
            let members: Vec<_> = row.iter().zip(&self.units).zip(&self.labels).map(member).collect();
            write!(out, "{}\n  {{{}}}", if index > 0 { "," } else { "" }, members.join(", "))?;
        }
        writeln!(out, "\n]")
    }

    fn write_csv(&self, out: &mut impl Write) -> io::Result<()> {
        // A spreadsheet would run text that starts like a formula.
        let inert = |text: &str| {
            let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
            format!("{}{}", if is_formula { "'" } else { "" }, crate::commands::notation::Lines(text))
        };
        let mut writer = csv::Writer::from_writer(out);
        writer.write_record(self.labels.iter().map(|label| inert(label)))?;
        for row in &self.rows {
            writer.write_record(row.iter().zip(&self.units).map(|(cell, &unit)| match cell {
                Cell::Text(text) => inert(&text.0),
                _ => cell.exact(unit).unwrap_or_default(),
            }))?;
        }
        writer.flush()
    }

    /// Writes it.
    pub fn write(&self, style: Style, out: &mut impl Write) -> io::Result<()> {
        match style {
            Style::Text { width, cuts_start } => self.write_text(width, cuts_start, out),
            Style::Json => self.write_json(out),
            Style::Csv => self.write_csv(out),
        }
    }
}
