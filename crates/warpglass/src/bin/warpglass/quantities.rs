//! Numbers in options, as people write them.

use std::time::Duration;

type QuantityResult<T> = Result<T, &'static str>;

pub fn seconds(text: &str) -> QuantityResult<Duration> {
    let seconds =
        text.strip_suffix('s').unwrap_or(text).parse().ok().filter(|seconds| *seconds > 0.0 && *seconds <= 1e9);
    seconds.map(Duration::from_secs_f64).ok_or("expected a positive number of seconds, such as 10 or 0.5")
}

pub fn percent(text: &str) -> QuantityResult<f64> {
    let percent = text.strip_suffix('%').unwrap_or(text).parse::<f64>().ok();
    percent.filter(|percent| percent.is_finite() && *percent >= 0.0).ok_or("expected a percentage, such as 5")
}

pub fn count(text: &str) -> QuantityResult<u64> {
    scaled(text, 1).ok_or("expected a positive number, such as 5000000 or 5e6")
}

pub fn bytes(text: &str) -> QuantityResult<u64> {
    let text = text.to_ascii_uppercase();
    let text = text.strip_suffix("IB").or(text.strip_suffix('B')).unwrap_or(&text);
    let unit = |(power, letter): (usize, char)| Some((text.strip_suffix(letter)?, 1024 << (10 * power)));
    let (number, size) = "KMGT".chars().enumerate().find_map(unit).unwrap_or((text, 1));
    scaled(number, size).ok_or("expected a positive size, such as 1048576, 512M or 2GiB")
}

/// Unlike a budget, it may be nothing.
pub fn shared_bytes(text: &str) -> QuantityResult<u32> {
    if text == "0" { Ok(0) } else { bytes(text)?.try_into().map_err(|_| "that is more than any GPU has") }
}

fn scaled(number: &str, unit: u64) -> Option<u64> {
    let number = number.trim().replace('_', "");
    let approximate =
        || Some(number.parse::<f64>().ok()? * unit as f64).filter(|v| *v < u64::MAX as f64).map(|v| v as u64);
    number.parse::<u64>().ok().and_then(|exact| exact.checked_mul(unit)).or_else(approximate).filter(|value| *value > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_read_as_people_write_them() {
        assert_eq!(["4096", "4k", "1.5 MiB", "2GB"].map(bytes), [4096, 4096, 3 << 19, 2 << 30].map(Ok));
        assert_eq!(["5e6", "5_000_000"].map(count), [Ok(5_000_000); 2]);
        assert_eq!(seconds("0.5s"), Ok(Duration::from_millis(500)));
        for wrong in ["", "0", "-1", "nan", "inf", "1e30", "lots"] {
            assert!(bytes(wrong).is_err() && count(wrong).is_err() && seconds(wrong).is_err(), "{wrong}");
        }
    }
}
