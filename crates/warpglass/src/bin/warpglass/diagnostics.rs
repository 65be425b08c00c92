//! The bugs that only the compiler can see: host code that uses a device variable as if it were its own.
//!
//! That reads or writes a stand-in in the host's memory, so nothing goes wrong that a run could notice.

use report::{Action, AddressEvidence, Evidence, Finding, Kind, Location, ObjectKind};

/// The findings among nvcc's messages.
pub fn findings(messages: &str) -> impl Iterator<Item = Finding> {
    messages.lines().filter_map(finding)
}

/// From `sum.cu(4): warning #20092-D: a __device__ variable "x" cannot be directly written in a host function`.
fn finding(line: &str) -> Option<Finding> {
    let (place, rest) = line.split_once("): warning #")?;
    let (number, text) = rest.split_once("-D: a ")?;
    let (action, verb, call) = match number {
        "20091" => (Action::Read, "reads", "cudaMemcpyFromSymbol"),
        "20092" => (Action::Write, "writes", "cudaMemcpyToSymbol"),
        _ => return None,
    };
    let (file, line) = place.rsplit_once('(')?;
    let space = text.split(' ').next()?;
    let name = text.split('"').nth(1)?;
    let (object, help) = match space {
        "__shared__" => (
            ObjectKind::Shared,
            "shared memory exists only while a block runs: pass the data through global memory".to_owned(),
        ),
        "__constant__" => (ObjectKind::Constant, format!("use `{call}`")),
        _ => (ObjectKind::Global, format!("use `{call}`, or declare the variable `__managed__`")),
    };
    let label = "this is the host's own stand-in, which no kernel sees";
    let finding = Finding::new(Kind::WrongSpace, format!("host code {verb} the `{space}` variable `{name}`"))
        .evidence(Evidence::of(action).on(AddressEvidence::handle(object, name)));
    Some(finding.at(Location::new(file, line.parse().ok()?, 0).labelled(label)).subject(name).help(help))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_two_warnings_become_findings() {
        let messages = "a (1).cu(9): warning #20091-D: a __constant__ variable \"c\" cannot be directly read in a host function\n\
                        a.cu(3): warning #177-D: a variable \"y\" was declared but never referenced\n";
        let found: Vec<_> = findings(messages).map(|it| (it.message, it.locations[0].to_string())).collect();
        assert_eq!(found, [("host code reads the `__constant__` variable `c`".to_owned(), "a (1).cu:9".to_owned())]);
    }
}
