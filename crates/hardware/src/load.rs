//! Reading device files, built in or the user's.

use std::path::Path;

use toml::{Table, Value};

use crate::{DEFAULT_SHARED_PER_BLOCK, DeviceModel, MAX_THREADS_PER_BLOCK, WARP_SIZE};

pub const DEFAULT_DEVICE: &str = "a100";

/// Holds what the models have in common; every device file is laid over it.
const COMMON: &str = include_str!("../devices/common.toml");

const BUILT_IN: [(&str, &str); 8] = [
    ("t4", include_str!("../devices/t4.toml")),
    ("v100", include_str!("../devices/v100.toml")),
    ("a100", include_str!("../devices/a100.toml")),
    ("rtx3090", include_str!("../devices/rtx3090.toml")),
    ("rtx4090", include_str!("../devices/rtx4090.toml")),
    ("h100", include_str!("../devices/h100.toml")),
    ("h200", include_str!("../devices/h200.toml")),
    ("rtx5090", include_str!("../devices/rtx5090.toml")),
];

#[derive(Debug, thiserror::Error)]
pub enum DeviceError {
    #[error("there is no GPU model or device file named `{0}`; the models are {models}", models = model_names())]
    Unknown(String),
    #[error("cannot read the device file {path}: {source}")]
    Unreadable { path: String, source: std::io::Error },
    #[error("the device file {path} is not valid: {reason}")]
    Invalid { path: String, reason: String },
}

fn model_names() -> String {
    BUILT_IN.map(|(name, _)| name).join(", ")
}

impl DeviceModel {
    /// What `--gpu` names: a built-in model, or else the path of a device file.
    pub fn load(name_or_path: &str) -> Result<DeviceModel, DeviceError> {
        let path = name_or_path.to_owned();
        let text = match DeviceModel::built_in_source(name_or_path) {
            Some(text) => text.to_owned(),
            None if !path.contains(['/', '.']) && !Path::new(&path).exists() => return Err(DeviceError::Unknown(path)),
            None => match std::fs::read(&path) {
                Ok(bytes) => report::text::decode(&bytes),
                Err(source) => return Err(DeviceError::Unreadable { path, source }),
            },
        };
        let stem = Path::new(name_or_path).file_stem().unwrap_or_default().to_string_lossy();
        parse(&text, &stem).map_err(|reason| DeviceError::Invalid { path, reason })
    }

    /// The built-in models, oldest first.
    pub fn built_in() -> impl Iterator<Item = DeviceModel> {
        BUILT_IN.iter().map(|(name, text)| parse(text, name).expect("the built-in device files are valid"))
    }

    /// The built-in model of this product, or else the oldest that can run its code.
    pub fn nearest(product: &str, compute_capability: (u32, u32)) -> Option<DeviceModel> {
        let able = DeviceModel::built_in().filter(|model| model.compute_capability >= compute_capability);
        able.min_by_key(|model| (model.compute_capability, model.product != product))
    }

    /// The TOML text of a built-in model, if `name` is one.
    pub fn built_in_source(name: &str) -> Option<&'static str> {
        BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, text)| text)
    }
}

fn parse(text: &str, default_name: &str) -> Result<DeviceModel, String> {
    let mut own = table(text)?;
    if own.is_empty() {
        return Err(format!("it is empty; start from a model with `base = \"{DEFAULT_DEVICE}\"`"));
    }
    let base = own.remove("base");
    let mut fields = inherited(base.as_ref())?;
    let name = own.entry("name").or_insert_with(|| default_name.into()).clone();
    own.entry("product").or_insert(name);
    overlay(&mut fields, own);
    let device: DeviceModel = fields.try_into().map_err(|error: toml::de::Error| {
        let reason = error.to_string().trim_end().replace('\n', " ");
        match base {
            None if reason.starts_with("missing field") => {
                format!("{reason}; give it, or start from a model with `base = \"{DEFAULT_DEVICE}\"`")
            }
            _ => reason,
        }
    })?;
    validate(&device)?;
    Ok(device)
}

/// The fields that a file with this `base` starts from.
fn inherited(base: Option<&Value>) -> Result<Table, String> {
    let Some(base) = base else { return table(COMMON) };
    let source = base.as_str().and_then(DeviceModel::built_in_source);
    let mut own = table(source.ok_or_else(|| format!("`base` must be one of {}", model_names()))?)?;
    let mut fields = inherited(own.remove("base").as_ref())?;
    overlay(&mut fields, own);
    Ok(fields)
}

fn table(text: &str) -> Result<Table, String> {
    text.parse().map_err(|error: toml::de::Error| {
        let number = text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|&byte| byte == b'\n').count();
        let code = text.lines().nth(number).and_then(|line| line.split('#').next()).unwrap_or_default();
        let reason = error.to_string().trim_end().to_owned();
        match report::text::name_non_ascii(code) {
            Some(names) => format!("{reason}\nline {} has {names}", number + 1),
            None => reason,
        }
    })
}

fn overlay(fields: &mut Table, changes: Table) {
    for (key, value) in changes {
        match (fields.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(changes)) => overlay(inner, changes),
            (_, value) => drop(fields.insert(key, value)),
        }
    }
}

/// Refuses what would make the arithmetic meaningless, or the cache model larger than the machine.
fn validate(device: &DeviceModel) -> Result<(), String> {
    let ranges = [
        ("the major `compute_capability`", device.compute_capability.0, 7, 99),
        ("the minor `compute_capability`", device.compute_capability.1, 0, 9),
        ("`sms`", device.sms, 1, 1024),
        ("`clock_mhz`", device.clock_mhz, 1, 100_000),
        ("`threads_per_sm`", device.threads_per_sm, MAX_THREADS_PER_BLOCK, 8192),
        ("`blocks_per_sm`", device.blocks_per_sm, 1, 256),
        ("`registers_per_sm`", device.registers_per_sm, 65_536, 1 << 20),
        ("`l1_and_shared_kib`", device.l1_and_shared_kib, 64, 4096),
        ("`shared_reserved_bytes`", device.shared_reserved_bytes, 0, 16 << 10),
        ("`l2_kib`", device.l2_kib, 64, 1 << 20),
        ("`l2_partitions`", device.l2_partitions, 1, 8),
        ("`memory_mib`", device.memory_mib, 1, 1 << 20),
        ("`memory_clock_mhz`", device.memory_clock_mhz, 1, 1_000_000),
        ("`memory_bus_bits`", device.memory_bus_bits, 8, 65_536),
        ("`pcie_generation`", device.pcie_generation, 1, 8),
    ];
    if let Some((field, value, low, high)) = ranges.iter().find(|(_, value, low, high)| value < low || value > high) {
        return Err(format!("{field} is {value}, and must be from {low} to {high}"));
    }
    if device.sm_groups.contains(&0) {
        return Err("each of `sm_groups` must have at least one SM".to_owned());
    }
    if !device.threads_per_sm.is_multiple_of(WARP_SIZE) {
        return Err(format!("`threads_per_sm` must be a multiple of {WARP_SIZE}"));
    }
    if let Some((field, value)) = device.timing.fields().find(|(_, value)| !(1e-3..=1e9).contains(value)) {
        return Err(format!("`timing.{field}` is {value}, and must be from 0.001 to 1e9"));
    }
    if device.timing.dram_efficiency > 1.0 {
        return Err("`timing.dram_efficiency` is a fraction, and must be at most 1".to_owned());
    }
    let carveouts = &device.shared_carveouts_kib;
    let least = (DEFAULT_SHARED_PER_BLOCK + device.shared_reserved_bytes).div_ceil(1024);
    if !carveouts.is_sorted() || !carveouts.last().is_some_and(|most| (least..device.l1_and_shared_kib).contains(most))
    {
        return Err(format!(
            "`shared_carveouts_kib` must rise to at least {least}, and stay below `l1_and_shared_kib`"
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_models_have_their_published_bandwidths_and_limits() {
        let facts = |d: DeviceModel| ((d.dram_bandwidth() / 1e9).round() as u32, d.shared_per_block_optin() >> 10);
        let expected = [(320, 64), (898, 96), (1555, 163), (936, 99), (1008, 99), (3352, 227), (4814, 227), (1792, 99)];
        assert_eq!(DeviceModel::built_in().map(facts).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_file_changes_only_what_it_names() {
        let device = parse("base = 'rtx3090'\nsms = 56\n[timing]\nlaunch_us = 4", "a4500").unwrap();
        assert_eq!((&*device.name, &*device.product, device.sms, device.l2_kib), ("a4500", "a4500", 56, 6144));
        assert_eq!((device.timing.launch_us, device.timing.l2_latency_cycles), (4.0, 250.0));
        let device = parse("base = 'h200'", "mine").unwrap();
        assert_eq!((device.sms, device.l2_kib), (132, 61440));
    }

    #[test]
    fn a_file_from_another_editor_loads() {
        let text = "\u{feff}# 显卡\r\nbase = 't4'\r\n\tsms = 20\r\n";
        let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes().to_vec(), utf16, b"# \xcf\xd4\xbf\xa8\nbase = 't4'\nsms = 20".to_vec()] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            assert_eq!(DeviceModel::load(file.path().to_str().unwrap()).unwrap().sms, 20);
        }
    }

    #[test]
    fn a_bad_file_is_refused_with_the_cause() {
        for (text, cause) in [
            ("sms = = 3", "line 1"),
            ("# nothing yet\n", "it is empty"),
            ("base = 't4'\nsms\u{a0}= 3", "line 2 has non-ASCII `\\u{a0}` (U+00A0)"),
            ("base = “t4”", "line 1 has non-ASCII `“` (U+201C)"),
            ("```toml\nbase = 't4'\n```", "at line 1"),
            ("sms = 3", "or start from a model with `base"),
            ("base = 'a200'", "`base` must be one of t4, v100"),
            ("base = 't4'\nsmz = 3", "unknown field `smz`"),
            ("base = 't4'\nsms = 'many'", "`sms`"),
            ("base = 't4'\nsms = 0", "`sms` is 0, and must be from 1 to 1024"),
            ("base = 'h100'\nsm_groups = [16, 0]", "each of `sm_groups` must have"),
            ("base = 't4'\nshared_carveouts_kib = []", "must rise to at least 48"),
            ("base = 't4'\ntiming.launch_us = nan", "`timing.launch_us` is NaN"),
        ] {
            let reason = parse(text, "mine").unwrap_err();
            assert!(reason.contains(cause), "{reason}");
        }
        assert!(DeviceModel::load("a200").unwrap_err().to_string().contains("the models are t4, v100, a100"));
    }
}
