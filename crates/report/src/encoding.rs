//! Source text as editors really save it.

use encoding_rs::{Encoding, GB18030, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// The text of a source file in UTF-8, UTF-16, GBK or Latin-1, with no byte-order mark and with `\n` ending its lines.
pub fn decode(bytes: &[u8]) -> String {
    let text = detect(bytes).decode_with_bom_removal(bytes).0;
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Whether a compiler that expects UTF-8 would misread the file.
///
/// It cannot read UTF-16 at all. In GBK, a character's second byte may be a backslash, which at the end of a `//`
/// comment silently swallows the next line.
pub fn needs_transcoding(bytes: &[u8]) -> bool {
    ![UTF_8, WINDOWS_1252].contains(&detect(bytes))
}

fn detect(bytes: &[u8]) -> &'static Encoding {
    if let Some((marked, _)) = Encoding::for_bom(bytes) {
        return marked;
    }
    // Code is mostly ASCII, so in UTF-16 every other byte is mostly zero.
    let zeros = |offset| bytes.iter().skip(offset).step_by(2).filter(|&&byte| byte == 0).count();
    match (zeros(0), zeros(1)) {
        (even, odd) if odd > bytes.len() / 8 && odd > 4 * even => UTF_16LE,
        (even, odd) if even > bytes.len() / 8 && even > 4 * odd => UTF_16BE,
        _ if str::from_utf8(bytes).is_ok() => UTF_8,
        _ if looks_like_gbk(bytes) => GB18030,
        _ => WINDOWS_1252,
    }
}

/// Chinese text has high bytes side by side, where accented Latin letters stand alone. A high byte before a
/// backslash that ends its line is one character too, or the comment that it ends would swallow the next line.
fn looks_like_gbk(bytes: &[u8]) -> bool {
    let runs = || bytes.split(u8::is_ascii).map(<[u8]>::len);
    let (paired, alone) = (runs().filter(|&run| run > 1).sum::<usize>(), runs().filter(|&run| run == 1).count());
    let ends_in_backslash = bytes.windows(3).any(|three| matches!(three, [0x81..=0xff, b'\\', b'\r' | b'\n']));
    (paired > alone || ends_in_backslash)
        && GB18030.decode_without_bom_handling_and_without_replacement(bytes).is_some()
}

/// Names a character that web pages and word processors put in place of ASCII, and says what to type instead.
pub fn stray_character(c: char) -> Option<String> {
    let (name, replacement) = match c {
        '\u{a0}' | '\u{202f}' => return Some(format!("a no-break space (U+{:04X}): use an ordinary space", c as u32)),
        '\u{3000}' => return Some("a full-width space (U+3000): use an ordinary space".to_owned()),
        '\u{1a}' | '\u{ad}' | '\u{2000}'..='\u{200f}' | '\u{2028}' | '\u{2060}' | '\u{feff}' => {
            return Some(format!("an invisible character (U+{:04X}): delete it, or use an ordinary space", c as u32));
        }
        '“' | '”' | '„' => ("a curly quote", '"'),
        '‘' | '’' => ("a curly quote", '\''),
        '‐' | '‑' | '–' | '—' | '−' => ("a typographic dash", '-'),
        '×' | '∗' => ("a multiplication sign", '*'),
        '\u{ff01}'..='\u{ff5e}' => ("full-width punctuation", char::from_u32(c as u32 - 0xfee0)?),
        '。' => ("full-width punctuation", '.'),
        '、' => ("full-width punctuation", ','),
        '【' => ("full-width punctuation", '['),
        '】' => ("full-width punctuation", ']'),
        '《' | '〈' => ("full-width punctuation", '<'),
        '》' | '〉' => ("full-width punctuation", '>'),
        _ => return None,
    };
    Some(format!("{name} `{c}` (U+{:04X}): use `{replacement}`", c as u32))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "int a; // 共享内存 乗\nint b;\n";

    #[test]
    fn every_encoding_gives_the_same_text() {
        let windows = TEXT.replace('\n', "\r\n");
        let marked = format!("\u{feff}{windows}");
        let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<u8>>();
        let gbk = GB18030.encode(TEXT).0.into_owned();
        assert!(gbk.windows(2).any(|pair| pair == b"\\\n"), "the comment must end in a backslash byte");
        for (bytes, transcoded) in [
            (TEXT.replace('\n', "\r").into_bytes(), false),
            (marked.clone().into_bytes(), false),
            (utf16(&marked, u16::to_le_bytes), true),
            (utf16(&marked, u16::to_be_bytes), true),
            (utf16(&windows, u16::to_le_bytes), true),
            (utf16(&windows, u16::to_be_bytes), true),
            (gbk, true),
        ] {
            assert_eq!(decode(&bytes), TEXT);
            assert_eq!(needs_transcoding(&bytes), transcoded);
        }
    }

    #[test]
    fn a_lone_character_that_ends_in_a_backslash_is_gbk() {
        assert_eq!(decode(b"// \x81\x5c\r\nint b;"), "// 乗\nint b;");
    }

    #[test]
    fn latin_1_is_not_taken_for_gbk() {
        assert_eq!(decode(b"puts(\"caf\xe9\\n\");"), "puts(\"café\\n\");");
    }
}
