//! The report's JSON text: written for people to read and compare, and read back whatever has saved it since.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{Formatter, Serializer};

/// What is nested deeper, such as an access with its 32 addresses, takes a single line.
const INDENTED_LEVELS: usize = 4;

pub fn text(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    value.serialize(&mut Serializer::with_formatter(&mut bytes, JsonLayout::default()))?;
    bytes.push(b'\n');
    Ok(bytes)
}

/// Tools that hold every number as a double write `32.0` for `32`, so whole numbers become integers again.
pub fn parse(text: &str) -> serde_json::Result<Value> {
    fn restore_integers(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(restore_integers),
            Value::Object(fields) => fields.values_mut().for_each(restore_integers),
            _ if value.is_f64() => {
                if let Some(whole) = value.as_f64().filter(|&number| number as u64 as f64 == number) {
                    *value = (whole as u64).into();
                }
            }
            _ => {}
        }
    }
    let mut value = serde_json::from_str(text)?;
    restore_integers(&mut value);
    Ok(value)
}

#[derive(Default)]
struct JsonLayout {
    depth: usize,
    /// Whether the innermost array or object has no item yet.
    is_empty: bool,
}

impl JsonLayout {
    fn open<W: Write + ?Sized>(&mut self, out: &mut W, bracket: &str) -> io::Result<()> {
        self.depth += 1;
        self.is_empty = true;
        out.write_all(bracket.as_bytes())
    }

    fn item<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.is_empty = false;
        match (self.depth <= INDENTED_LEVELS, first) {
            (true, true) => write!(out, "\n{:1$}", "", 2 * self.depth),
            (true, false) => write!(out, ",\n{:1$}", "", 2 * self.depth),
            (false, true) => Ok(()),
            (false, false) => out.write_all(b", "),
        }
    }

    fn close<W: Write + ?Sized>(&mut self, out: &mut W, bracket: &str) -> io::Result<()> {
        self.depth -= 1;
        if !std::mem::take(&mut self.is_empty) && self.depth < INDENTED_LEVELS {
            write!(out, "\n{:1$}", "", 2 * self.depth)?;
        }
        out.write_all(bracket.as_bytes())
    }
}

impl Formatter for JsonLayout {
    fn begin_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, "[")
    }

    fn begin_array_value<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.item(out, first)
    }

    fn end_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, "]")
    }

    fn begin_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, "{")
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.item(out, first)
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }

    fn end_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, "}")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_row_takes_one_line() {
        let value = json!({"a": [{"b": [{"c": [1, 2], "d": {}}], "e": []}]});
        let expected = "{\n  \"a\": [\n    {\n      \"b\": [\n        {\"c\": [1, 2], \"d\": {}}\n      ],\n      \
                        \"e\": []\n    }\n  ]\n}\n";
        assert_eq!(String::from_utf8(text(&value).unwrap()).unwrap(), expected);
    }

    #[test]
    fn only_whole_numbers_become_integers() {
        assert_eq!(parse(r#"{"a": [32.0, 1e3, 0.5, -1.0]}"#).unwrap(), json!({"a": [32, 1000, 0.5, -1.0]}));
    }
}
