//! Judges PTX that a program hands over as text, as the driver's compiler would.

use gpu::{Call, Code, Result, Source};

/// Of the PTX that CUDA 13 writes. Its later releases are taken too, since they only add instructions.
const NEWEST_MAJOR_VERSION: u32 = 9;
/// Devices older than this take its code too.
const OLDEST_ARCHITECTURE: u32 = 75;

/// Passes on what was read from `image`, unless that is text which a GPU would refuse.
pub fn judged(call: &Call, image: &[u8], sources: Vec<Source>) -> Result<Vec<Source>> {
    if str::from_utf8(image).is_ok() {
        sources.iter().try_for_each(|source| judge(call, &source.ptx))?;
    }
    Ok(sources)
}

fn judge(call: &Call, ptx: &str) -> Result<()> {
    if !ptx.contains(".version") {
        return Err(Code::InvalidKernelImage.because("the image is neither PTX nor a fat binary"));
    }
    if let Some(major) = number_after(ptx, ".version", "").filter(|major| *major > NEWEST_MAJOR_VERSION) {
        return Err(Code::UnsupportedPtxVersion.because(format!("version {major} of PTX is newer than the driver")));
    }
    let present = call.model().sm_version();
    if let Some(wanted) = number_after(ptx, ".target", "sm_").filter(|it| *it > present.max(OLDEST_ARCHITECTURE)) {
        return Err(Code::InvalidPtx
            .because(format!("the code is for sm_{wanted}, and the {} is sm_{present}", call.model().name))
            .help(format!("compile with `-arch=sm_{present}`, or choose a newer device with `--gpu`")));
    }
    match complaints(ptx, present) {
        Some(complaints) => Err(Code::InvalidPtx.because(format!("the PTX is not valid: {complaints}"))),
        None => Ok(()),
    }
}

/// The number that starts a directive's value, after `prefix`.
fn number_after(ptx: &str, directive: &str, prefix: &str) -> Option<u32> {
    let value = ptx.lines().find_map(|line| line.trim_start().strip_prefix(directive))?;
    value.trim_start().strip_prefix(prefix)?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// What `ptxas` has against lines of the text. A large module would take it too long, and one that is newer than
/// `ptxas` itself is beyond it.
fn complaints(ptx: &str, architecture: u32) -> Option<String> {
    let outcome = (ptx.len() <= toolkit::SMALL_MODULE).then(|| toolkit::kernel_resources(ptx, architecture, ""))?;
    let Err(toolkit::Error::Assemble { output }) = outcome else { return None };
    let lines = output.lines().filter(|line| line.contains(", line ") && !line.contains("; warning"));
    let reasons: Vec<_> = lines.filter_map(|line| Some(line.split_once(": ")?.1)).take(5).collect();
    (!reasons.is_empty() && !output.contains("Unsupported .version")).then(|| reasons.join("; "))
}

#[cfg(test)]
mod tests {
    use super::number_after;

    #[test]
    fn directives_are_read_from_the_start_of_a_line() {
        let ptx = "// .target sm_1\n.version 8.7\n\t.target sm_90a, debug\n";
        assert_eq!(number_after(ptx, ".version", ""), Some(8));
        assert_eq!(number_after(ptx, ".target", "sm_"), Some(90));
    }
}
