//! Headings, facts and tables, as plain text, Markdown or LaTeX. Whatever is put in stays text.

use std::fmt::Write;

use super::latex;
use super::table::Table;
use super::words::printable;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Text,
    Markdown,
    Latex,
}

pub struct Document {
    style: Style,
    text: String,
}

impl Document {
    pub fn new(markdown: bool) -> Self {
        Self::in_style(if markdown { Style::Markdown } else { Style::Text })
    }

    pub fn in_style(style: Style) -> Self {
        Self { style, text: if style == Style::Latex { latex::PREAMBLE_NOTE.into() } else { String::new() } }
    }

    fn escaped(&self, text: &str) -> String {
        let special = |c: char| self.style == Style::Markdown && "\\`*[]<>|&".contains(c);
        printable(text).chars().flat_map(|c| special(c).then_some('\\').into_iter().chain([c])).collect()
    }

    /// LaTeX has it as a comment, and a fact too: a paper has its own text around the tables.
    pub fn heading(&mut self, level: usize, title: &str) {
        let marks = match self.style {
            Style::Text => String::new(),
            Style::Markdown => "#".repeat(level) + " ",
            Style::Latex => "% ".into(),
        };
        let gap = if self.text.is_empty() || self.text.ends_with("\n\n") { "" } else { "\n" };
        let _ = writeln!(self.text, "{gap}{marks}{}\n", self.escaped(title));
    }

    pub fn fact(&mut self, name: &str, value: impl AsRef<str>) {
        let (name, value) = (self.escaped(name), self.escaped(value.as_ref()));
        let _ = match self.style {
            Style::Text => writeln!(self.text, "{:<26}{value}", name + ": "),
            Style::Markdown => writeln!(self.text, "- **{name}**: {value}"),
            Style::Latex => writeln!(self.text, "% {name}: {value}"),
        };
    }

    /// With its title and its notes.
    pub fn add(&mut self, table: &Table) {
        if self.style == Style::Latex {
            return self.text += &latex::table(table);
        }
        self.heading(2, &table.title);
        self.grid(table);
        for (index, note) in table.notes.iter().enumerate() {
            let gap = if index == 0 || self.style == Style::Markdown { "\n" } else { "" };
            let _ = writeln!(self.text, "{gap}{}", self.escaped(note));
        }
    }

    pub fn table<const N: usize>(&mut self, header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        self.grid(&Table::new("", header, rows));
    }

    fn grid(&mut self, table: &Table) {
        const WIDEST: usize = 80;
        let escaped = |row: &Vec<String>| row.iter().map(|cell| self.escaped(cell)).collect();
        let rows: Vec<Vec<String>> = [&table.header].into_iter().chain(&table.rows).map(escaped).collect();
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(WIDEST);
        let widths: Vec<usize> = (0..table.header.len()).map(width).collect();
        for (index, row) in rows.iter().enumerate() {
            let _ = if self.style == Style::Markdown {
                let rule = if index == 0 { format!("\n{}|", "|---".repeat(row.len())) } else { String::new() };
                writeln!(self.text, "| {} |{rule}", row.join(" | "))
            } else {
                let cells: Vec<String> =
                    row.iter().zip(&widths).map(|(cell, width)| format!("{cell:<width$}")).collect();
                writeln!(self.text, "{}", cells.join("  ").trim_end())
            };
        }
    }

    pub fn finish(self) -> String {
        self.text
    }
}
