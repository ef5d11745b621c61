//! Tables for a paper.

use super::table::Table;
use super::words::printable;

pub const PREAMBLE_NOTE: &str = "% Needs \\usepackage{booktabs,graphicx}.\n";

/// Also breaks up what TeX would join or take for an argument: `--`, and `[` or `*` at the start of a row.
pub fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        '[' | ']' | '*' | '-' | '`' | '\'' | '"' => format!("{{{c}}}"),
        '\\' => "\\textbackslash{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '<' => "\\textless{}".into(),
        '>' => "\\textgreater{}".into(),
        '|' => "\\textbar{}".into(),
        _ => c.to_string(),
    };
    let text = printable(text);
    let lone_hyphens = !text.contains("--");
    text.chars().map(|c| if c == '-' && lone_hyphens { c.to_string() } else { escape(c) }).collect()
}

/// A float cannot break across pages, so a long table becomes several.
pub fn table(table: &Table) -> String {
    const ROWS_ON_A_PAGE: usize = 40;
    let parts = table.rows.chunks(ROWS_ON_A_PAGE).enumerate();
    parts.map(|(index, rows)| float(table, if index == 0 { "" } else { ", continued" }, rows)).collect()
}

/// It shrinks to the width of the text if it must.
fn float(table: &Table, sequel: &str, rows: &[Vec<String>]) -> String {
    let line = |cells: &Vec<String>| cells.iter().map(|cell| escaped(cell)).collect::<Vec<_>>().join(" & ") + " \\\\\n";
    let columns = "l".repeat(table.labels) + &"r".repeat(table.header.len() - table.labels);
    let note = |note: &String| format!("\\par\\smallskip{{\\footnotesize\\raggedright {}\\par}}\n", escaped(note));
    format!(
        "\n\\begin{{table}}[htbp]\n\\centering\n\\caption{{{}{sequel}}}\\smallskip\n\
         \\resizebox{{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}}{{!}}{{%\n\
         \\begin{{tabular}}{{{columns}}}\n\\toprule\n{}\\midrule\n{}\\bottomrule\n\\end{{tabular}}}}\n{}\\end{{table}}\n",
        escaped(&table.title),
        line(&table.header),
        rows.iter().map(line).collect::<String>(),
        table.notes.iter().map(note).collect::<String>()
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn no_text_becomes_a_command(text in r"[\\&%$#_{}~^\[\]*a-z\n -]{0,30}") {
            let harmless = ["\\textbackslash{}", "\\textasciitilde{}", "\\textasciicircum{}", "\\&", "\\%", "\\$", "\\#", "\\_", "\\{", "\\}", "{[}", "{]}", "{*}", "{-}"];
            let rest = harmless.iter().fold(super::escaped(&text), |rest, word| rest.replace(word, " "));
            prop_assert!(!rest.contains("--") && rest.chars().all(|c| c.is_ascii_lowercase() || c == ' ' || c == '-'), "{rest}");
        }
    }
}
