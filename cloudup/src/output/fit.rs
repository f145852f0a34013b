//! Fits results to a terminal. What is piped is left as it is, one record to a line.

use std::ops::Range;

use console::{Term, measure_text_width};
use itertools::Itertools;

/// Deeper than a change's details, so that a continued line is not taken for one.
const HANGING_INDENT: usize = 8;
pub const COLUMN_GAP: u16 = 2;

pub fn width() -> usize {
    Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| columns.into())
}

/// Breaks long lines between words, so that names stay whole.
pub fn wrapped(text: &str, width: usize) -> String {
    let wrap = |line: &str| {
        let (mut lines, mut used) = (String::new(), 0);
        for word in line.split_inclusive(' ') {
            let length = measure_text_width(word);
            let gap = usize::from(word.ends_with(' '));
            if used > HANGING_INDENT && length > gap && used + length - gap > width {
                lines = format!("{}\n{:HANGING_INDENT$}", lines.trim_end(), "");
                used = HANGING_INDENT;
            }
            lines += word;
            used += length;
        }
        lines
    };
    text.split('\n').map(wrap).join("\n")
}

/// Divides the columns after the first among as few tables as fit. Each repeats the first.
pub fn bands(columns: &[usize], width: usize) -> Vec<Range<usize>> {
    let first = columns.first().copied().unwrap_or_default();
    let (mut bands, mut start, mut used) = (Vec::new(), 1, first);
    for (index, column) in columns.iter().enumerate().skip(1) {
        let needed = usize::from(COLUMN_GAP) + column;
        if index > start && used + needed > width {
            bands.push(start..index);
            (start, used) = (index, first);
        }
        used += needed;
    }
    bands.push(start..columns.len());
    bands
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_breaks_between_words_and_colours_take_no_room() {
        let text = "  \x1b[32m+ gce.Disk\x1b[0m a-long-name  20 GB\nshort\n";
        assert_eq!(wrapped(text, 31), text);
        assert_eq!(
            wrapped(text, 25),
            "  \x1b[32m+ gce.Disk\x1b[0m a-long-name\n        20 GB\nshort\n"
        );
    }

    #[test]
    fn columns_that_do_not_fit_go_to_further_tables() {
        assert_eq!(bands(&[10, 8, 8, 90, 4], 30), [1..3, 3..4, 4..5]);
        assert_eq!(bands(&[10, 8, 8, 90, 4], usize::MAX).len(), 1);
    }
}
