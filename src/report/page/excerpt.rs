//! The part of a long file that the page has room for.

use std::collections::BTreeSet;
use std::io::Read;

use anyhow::Result;

use crate::support::excerpt;
use crate::support::files::decode_text;

/// A file's start and its end, which says how things turned out.
#[derive(Default)]
pub struct Ends {
    pub start: String,
    pub bytes_left_out: u64,
    pub end: String,
}

impl Ends {
    pub fn read(file: &mut dyn Read, room: usize) -> Result<Self> {
        let (mut start, mut end, mut bytes_left_out) = (Vec::new(), Vec::new(), 0);
        let end_room = room - room / 4;
        file.take(room as u64 / 4).read_to_end(&mut start)?;
        while file.take(end_room.max(1 << 16) as u64).read_to_end(&mut end)? > 0 {
            bytes_left_out += end.drain(..end.len().saturating_sub(end_room)).len() as u64;
        }
        if bytes_left_out == 0 {
            start.append(&mut end);
        }
        Ok(Self { start: decode_text(&start), bytes_left_out, end: decode_text(&end) })
    }
}

pub struct Line {
    /// From 1.
    pub number: usize,
    pub text: String,
    pub is_at_fault: bool,
}

/// Consecutive lines of a proof.
#[derive(Default)]
pub struct Listing {
    pub lines: Vec<Line>,
    pub total: usize,
}

impl Listing {
    /// Around the first of `faults`, or else from the end, where the proof is.
    pub fn of(text: &str, faults: &[usize], room: usize) -> Self {
        const MARKUP_BYTES: usize = 9;
        let all: Vec<&str> = text.lines().collect();
        let Some(last) = all.len().checked_sub(1) else { return Self::default() };
        let centre = faults.first().map_or(last, |line| line.saturating_sub(1).min(last));
        let longest = room / 4;
        let mut left = room;
        let nearest_first =
            (0..all.len()).flat_map(|step| [centre.checked_sub(step), Some(centre + step + 1)]).flatten();
        let fits = |index: &usize| {
            left = left.saturating_sub(all[*index].len().min(longest) + MARKUP_BYTES);
            left > 0 || *index == centre
        };
        let shown: BTreeSet<usize> = nearest_first.filter(|index| *index <= last).take_while(fits).collect();
        let faults = BTreeSet::from_iter(faults);
        let line = |index: usize| Line {
            number: index + 1,
            text: excerpt(all[index], longest),
            is_at_fault: faults.contains(&(index + 1)),
        };
        Self { lines: shown.into_iter().map(line).collect(), total: all.len() }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn a_long_text_keeps_its_end(text in "[a-z\n]{0,400}", room in 4..300usize) {
            let Ends { start, bytes_left_out, end } = Ends::read(&mut text.as_bytes(), room).unwrap();
            prop_assert!(text.starts_with(&start) && text.ends_with(&end));
            prop_assert_eq!((start.len() + end.len(), bytes_left_out as usize), (text.len().min(room), text.len().saturating_sub(room)));
        }

        #[test]
        fn the_line_at_fault_is_always_shown(lines in prop::collection::vec("[a-zé]{1,60}", 1..80), place: prop::sample::Index, room in 0..900usize) {
            let fault = place.index(lines.len()) + 1;
            let shown = Listing::of(&lines.join("\n"), &[fault], room).lines;
            prop_assert_eq!(Vec::from_iter(shown.iter().filter(|line| line.is_at_fault).map(|line| line.number)), [fault]);
            prop_assert!(shown.windows(2).all(|pair| pair[0].number + 1 == pair[1].number));
            prop_assert!(shown.iter().all(|line| lines[line.number - 1].starts_with(line.text.trim_end_matches('…'))));
        }
    }
}
