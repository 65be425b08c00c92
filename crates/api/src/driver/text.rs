//! Judges PTX that a program hands over as text, as the driver's compiler would.

use gpu::{Call, Code, PtxSource, Result};

/// Of the PTX that CUDA 13 writes. Its later releases are taken too, since they only add instructions.
const NEWEST_MAJOR_VERSION: u32 = 9;
/// Devices older than this take its code too.
const OLDEST_ARCHITECTURE: u32 = 75;
/// The first whose name may end in a letter.
const FIRST_SPECIFIC_ARCHITECTURE: u32 = 90;

/// Passes on what was read from `image`, unless that is text which a GPU would refuse.
pub fn judged(call: &Call, image: &[u8], sources: Vec<PtxSource>) -> Result<Vec<PtxSource>> {
    if str::from_utf8(image).is_ok() {
        sources.iter().try_for_each(|source| judge(call, &source.ptx))?;
    }
    Ok(sources)
}

fn judge(call: &Call, ptx: &str) -> Result<()> {
    if !ptx.contains(".version") {
        return Err(Code::InvalidKernelImage.because("the image is neither PTX nor a fat binary"));
    }
    if let Some(version) = word_after(ptx, ".version").filter(|version| is_unknown(version)) {
        return Err(Code::UnsupportedPtxVersion.because(format!("the driver does not know version {version} of PTX")));
    }
    let present = call.model().sm_version();
    let target = word_after(ptx, ".target").and_then(|target| target.strip_prefix("sm_")).unwrap_or_default();
    let number = target.trim_end_matches(['a', 'f']);
    if number.parse().is_ok_and(|wanted: u32| wanted > present.max(OLDEST_ARCHITECTURE)) {
        return Err(Code::InvalidPtx
            .because(format!("the code is for sm_{number}, and the {} is sm_{present}", call.model().name))
            .help(format!("compile with `-arch=sm_{present}`, or choose a newer device with `--gpu`")));
    }
    // A target such as `sm_90a` must be checked under that very name, whatever the GPU.
    let is_specific = number != target && number.parse().is_ok_and(|number: u32| number >= FIRST_SPECIFIC_ARCHITECTURE);
    let architecture = if is_specific { target.to_owned() } else { present.max(OLDEST_ARCHITECTURE).to_string() };
    match complaints(ptx, &format!("compute_{architecture}")) {
        Some(complaints) => Err(Code::InvalidPtx.because(format!("the PTX is not valid: {complaints}"))),
        None => Ok(()),
    }
}

/// The first word of a directive's value.
fn word_after<'a>(ptx: &'a str, directive: &str) -> Option<&'a str> {
    let value = ptx.lines().find_map(|line| line.trim_start().strip_prefix(directive))?;
    value.trim_start().split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '.' | '_')).next()
}

/// No minor version has had two digits.
fn is_unknown(version: &str) -> bool {
    let (major, minor) = version.split_once('.').unwrap_or((version, ""));
    major.parse().is_ok_and(|major: u32| major > NEWEST_MAJOR_VERSION) || minor.len() > 1
}

/// What `ptxas` has against lines of the text. One that is newer than `ptxas` itself is beyond it, and one that nests
/// too deep for it is left to our parser, which names its limit.
fn complaints(ptx: &str, architecture: &str) -> Option<String> {
    let Err(toolkit::Error::Assemble { output }) = toolkit::check_ptx(ptx, architecture) else { return None };
    let lines = output.lines().filter(|line| line.contains(", line ") && !line.contains("; warning"));
    let reasons: Vec<_> = lines.filter_map(|line| Some(line.split_once(": ")?.1)).take(5).collect();
    let is_beyond_it = ["Unsupported .version", "memory exhausted"].iter().any(|sign| output.contains(sign));
    (!reasons.is_empty() && !is_beyond_it).then(|| reasons.join("; "))
}

#[cfg(test)]
mod tests {
    use super::word_after;

    #[test]
    fn directives_are_read_from_the_start_of_a_line() {
        let ptx = "// .target sm_1\n.version 8.7\n\t.target sm_90a, debug\n";
        assert_eq!(word_after(ptx, ".version"), Some("8.7"));
        assert_eq!(word_after(ptx, ".target"), Some("sm_90a"));
    }
}
