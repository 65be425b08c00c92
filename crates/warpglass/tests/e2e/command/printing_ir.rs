//! `--print-ir`, and snapshots of what it prints, so that a change to lowering or to a pass reads as a difference.
//!
//! Each PTX file in `tests/ir/` starts with its `launch` options. `UPDATE_EXPECT=1` writes the `.ir` file beside it.

use std::fs;
use std::path::Path;

use crate::support::{Finish, Project, trials};

trials![the_ir_is_as_it_was];

fn the_ir_is_as_it_was() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ir");
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    for path in files.filter(|path| path.extension().is_some_and(|extension| extension == "ptx")) {
        let text = fs::read_to_string(&path).unwrap();
        let options = text.lines().next().and_then(|line| line.strip_prefix("// launch ")).unwrap();
        let outcome = Project::new().warpglass(&format!("launch --print-ir --quiet {options}")).arg(&path).finish();
        let (ir, _summary) = outcome.exits(0).stderr.rsplit_once("\n\n").unwrap();
        expect_test::expect_file![path.with_extension("ir")].assert_eq(&format!("{ir}\n"));
    }
}
