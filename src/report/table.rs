//! Headings, facts and tables, as plain text or as Markdown. Whatever is put in stays text.

use std::fmt::Write;

pub struct Document {
    markdown: bool,
    text: String,
}

/// Without the control characters that could steer a terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}

impl Document {
    pub fn new(markdown: bool) -> Self {
        Self { markdown, text: String::new() }
    }

    fn escaped(&self, text: &str) -> String {
        let special = |c: char| self.markdown && "\\`*[]<>|&".contains(c);
        printable(text).chars().flat_map(|c| special(c).then_some('\\').into_iter().chain([c])).collect()
    }

    pub fn heading(&mut self, level: usize, title: &str) {
        let marks = if self.markdown { "#".repeat(level) + " " } else { String::new() };
        let gap = if self.text.is_empty() || self.text.ends_with("\n\n") { "" } else { "\n" };
        let _ = writeln!(self.text, "{gap}{marks}{}\n", self.escaped(title));
    }

    pub fn fact(&mut self, name: &str, value: impl AsRef<str>) {
        let (name, value) = (self.escaped(name), self.escaped(value.as_ref()));
        let _ = if self.markdown {
            writeln!(self.text, "- **{name}**: {value}")
        } else {
            writeln!(self.text, "{:<26}{value}", name + ": ")
        };
    }

    pub fn table<const N: usize>(&mut self, header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        let rows: Vec<[String; N]> = std::iter::once(header.map(str::to_owned))
            .chain(rows)
            .map(|row| row.map(|cell| self.escaped(&cell)))
            .collect();
        let widths: [usize; N] =
            std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(80));
        for (index, row) in rows.iter().enumerate() {
            if self.markdown {
                let _ = writeln!(
                    self.text,
                    "| {} |{}",
                    row.join(" | "),
                    if index == 0 { format!("\n{}|", "|---".repeat(N)) } else { String::new() }
                );
            } else {
                let cells: Vec<String> =
                    row.iter().zip(widths).map(|(cell, width)| format!("{cell:<width$}")).collect();
                let _ = writeln!(self.text, "{}", cells.join("  ").trim_end());
            }
        }
    }

    pub fn finish(self) -> String {
        self.text
    }
}
