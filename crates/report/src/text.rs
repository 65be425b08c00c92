//! Numbers and users' text, as they appear in messages.

use std::borrow::Cow;
use std::path::Path;

pub use crate::encoding::decode;
pub use crate::pasted::name_non_ascii;

/// Stands for a double quote in the file names of line tables, since ptxas accepts none there, even escaped. It is
/// the private character that Cygwin and WSL use for the same.
pub const QUOTE_IN_PATH: &str = "\u{f022}";

pub fn with_quotes(path: String) -> String {
    if path.contains(QUOTE_IN_PATH) { path.replace(QUOTE_IN_PATH, "\"") } else { path }
}

/// `3,584`.
pub fn number(value: u64) -> String {
    let digits = value.to_string();
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 launch`, `2 launches`, `3 copies`.
pub fn counted(count: u64, noun: &str) -> String {
    let shown = number(count);
    match noun.strip_suffix('y') {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) if !stem.ends_with(['a', 'e', 'o']) => format!("{shown} {stem}ies"),
        _ if noun.ends_with("ch") || noun.ends_with('s') => format!("{shown} {noun}es"),
        _ => format!("{shown} {noun}s"),
    }
}

/// At most three significant digits of a value under 1000, without trailing zeros.
pub fn short(value: f64) -> String {
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    let text = format!("{value:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').to_owned() }
}

/// `512 B`, `4.12 KiB`, `40 GiB`.
pub fn bytes(count: u64) -> String {
    let power = (count.max(1).ilog2() / 10).min(4);
    let unit = ["B", "KiB", "MiB", "GiB", "TiB"][power as usize];
    format!("{} {unit}", short(count as f64 / 1024f64.powi(power as i32)))
}

/// `12.3 µs`, `1.2 s`.
pub fn seconds(value: f64) -> String {
    let units = [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)];
    let (unit, size) = units.into_iter().find(|&(_, size)| value >= 0.9995 * size).unwrap_or(("ns", 1e-9));
    format!("{} {unit}", short(value / size))
}

/// `12.5%`, from a fraction.
pub fn percent(fraction: f64) -> String {
    format!("{}%", short((fraction * 1000.0).round() / 10.0))
}

/// `×7.4 worse`, `12.5% better` or `same`, from two times.
pub fn time_change(before: f64, after: f64) -> String {
    let verdict = if after > before { "worse" } else { "better" };
    let factor = after / before;
    match () {
        _ if (after - before).abs() <= 0.001 * before => "same".to_owned(),
        _ if !factor.is_finite() => verdict.to_owned(),
        _ if factor >= 2.0 => format!("×{} {verdict}", short(factor)),
        _ => format!("{} {verdict}", percent((factor - 1.0).abs())),
    }
}

/// `█████···············`, from a fraction.
pub fn bar(fraction: f64) -> String {
    const WIDTH: usize = 20;
    let filled = (fraction.clamp(0.0, 1.0) * WIDTH as f64).round() as usize;
    "█".repeat(filled) + &"·".repeat(WIDTH - filled)
}

/// `(16,16,1)`.
pub fn dimensions([x, y, z]: [u32; 3]) -> String {
    format!("({x},{y},{z})")
}

/// The last component of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A path relative to the working folder, if it lies inside.
pub fn shown_path(file: &str) -> String {
    let inside = std::env::current_dir().ok().and_then(|folder| Path::new(file).strip_prefix(folder).ok());
    printable(inside.and_then(Path::to_str).unwrap_or(file)).replace('\n', " ")
}

/// Text that a terminal will show rather than obey. Line breaks and tabs are kept.
pub fn printable(text: &str) -> Cow<'_, str> {
    let visible = |c: char| match c {
        '\n' | '\t' => c,
        '\0'..='\x1f' => char::from_u32(0x2400 + c as u32).unwrap_or(char::REPLACEMENT_CHARACTER),
        // The other controls, and the marks that reorder text.
        '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    if text.chars().all(|c| visible(c) == c) { Cow::Borrowed(text) } else { text.chars().map(visible).collect() }
}

/// Lays out rows in columns two spaces apart. `alignment` has a `<` or a `>` for each column.
pub fn table(indent: &str, alignment: &str, rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let widths: Vec<_> = (0..alignment.len()).map(|column| width(column).unwrap_or(0)).collect();
    let mut text = String::new();
    for row in rows {
        let cells = row.iter().zip(&widths).zip(alignment.chars()).map(|((cell, &width), side)| match side {
            '>' => format!("{cell:>width$}"),
            _ => format!("{cell:<width$}"),
        });
        text += format!("{indent}{}", cells.collect::<Vec<_>>().join("  ")).trim_end();
        text.push('\n');
    }
    text
}

/// A paragraph, indented by two spaces, in lines of at most `width` characters where its words allow.
pub fn wrapped(text: &str, width: usize) -> String {
    let mut lines = vec![" ".to_owned()];
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < width => *line += &format!(" {word}"),
            _ => lines.push(format!("  {word}")),
        }
    }
    lines.join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_read_well() {
        assert_eq!([number(0), number(999), number(1_234_567)], ["0", "999", "1,234,567"]);
        assert_eq!(
            [counted(1, "copy"), counted(2, "copy"), counted(2, "launch")],
            ["1 copy", "2 copies", "2 launches"]
        );
        assert_eq!([bytes(0), bytes(1000), bytes(4224), bytes(40 << 30)], ["0 B", "1000 B", "4.12 KiB", "40 GiB"]);
        assert_eq!([seconds(0.0), seconds(1.234e-5), seconds(0.99999)], ["0 ns", "12.3 µs", "1 s"]);
        assert_eq!([percent(0.125), percent(1.0), percent(0.0)], ["12.5%", "100%", "0%"]);
    }

    #[test]
    fn escape_codes_become_visible() {
        assert_eq!(printable("a\x1b[2J\u{9b}\r\n"), "a␛[2J\u{fffd}␍\n");
    }
}
