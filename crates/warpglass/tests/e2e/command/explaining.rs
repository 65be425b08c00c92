//! `warpglass explain`: each wrong example has its kind, and each right one has nothing at all.

use std::collections::BTreeSet;

use explain::{Explanation, mode_of};
use report::{Kind, Mode};

use crate::support::{Finish, Project, items, trials};

trials![
    each_finding_comes_and_goes,
    each_hint_comes_and_goes,
    the_commands_to_try_work_as_printed,
    every_kind_is_listed_and_explained,
];

/// All the examples as one program, so that nvcc runs once. Each has a namespace, and a run starts just one of them.
struct Examples(Project);

impl Examples {
    fn new() -> Self {
        let mut includes = BTreeSet::new();
        let mut bodies = String::new();
        let mut calls = String::new();
        for &kind in Kind::ALL {
            let explanation = Explanation::of(kind);
            for (form, program) in [("wrong", explanation.wrong()), ("right", explanation.right())] {
                let name = format!("{kind:?}_{form}");
                includes.extend(program.lines().filter(|line| line.starts_with("#include")).map(str::to_owned));
                bodies += &format!("namespace {name} {{\n{}}}\n", program.replace("int main()", "void start()"));
                calls += &format!("if (!strcmp(argv[1], \"{name}\")) return {name}::start(), 0;\n");
            }
        }
        // Their guards then make the includes inside the namespaces empty.
        let includes = Vec::from_iter(includes).join("\n");
        let project = Project::new();
        project.write("all.cu", format!("{includes}\n{bodies}int main(int, char** argv) {{\n{calls}return 9;\n}}\n"));
        Self(project)
    }

    /// The kinds of the findings and hints of one example.
    fn kinds(&self, command: &str, kind: Kind, form: &str) -> BTreeSet<String> {
        let arguments = format!("{command} --timeout 300 --json report.json all.cu -- {kind:?}_{form}");
        let outcome = self.0.warpglass(&arguments).finish();
        let report = self.0.report();
        assert!(
            report["program_exit_code"] == 0 && report["compiler_output"] == "",
            "{kind}\n{}",
            outcome.transcript()
        );
        let remarks = items(&report["findings"]).chain(items(&report["hints"]));
        remarks.map(|remark| remark["kind"].as_str().unwrap().to_owned()).collect()
    }
}

/// Those that a single run of this mode can show.
fn kinds_of(mode: Mode) -> impl Iterator<Item = Kind> {
    let need_more = [Kind::Regression, Kind::HardwareMismatch];
    Kind::ALL.iter().copied().filter(move |kind| mode_of(*kind) == mode && !need_more.contains(kind))
}

fn each_finding_comes_and_goes() {
    let examples = Examples::new();
    for kind in kinds_of(Mode::Check) {
        assert_eq!(Vec::from_iter(examples.kinds("check", kind, "wrong")), [kind.name()]);
    }
    // No example that is held up as right has a bug, and a slow one is only slow.
    let right = Kind::ALL.iter().map(|&kind| (kind, "right"));
    for (kind, form) in right.chain(kinds_of(Mode::Profile).map(|kind| (kind, "wrong"))) {
        assert_eq!(examples.kinds("check", kind, form), BTreeSet::new(), "{kind}, {form}");
    }
}

fn each_hint_comes_and_goes() {
    let examples = Examples::new();
    for kind in kinds_of(Mode::Profile) {
        assert!(examples.kinds("profile", kind, "wrong").contains(kind.name()), "{kind}");
        // Sums in registers are the last step before tensor cores.
        let next = (kind == Kind::RegisterTiling).then(|| Kind::TensorCores.name().to_owned());
        assert_eq!(examples.kinds("profile", kind, "right"), BTreeSet::from_iter(next), "{kind}");
    }
}

/// With `regression`, which needs two programs whose kernels have the same name.
fn the_commands_to_try_work_as_printed() {
    let project = Project::new();
    let text = project.warpglass("explain regression").finish().stdout;
    let script = text.split_once("Try it\n").unwrap().1.replace("warpglass", "\"$WARPGLASS\"");
    project.shell(&script).finish().exits(1).says("error[regression]: `twice` got worse");
    project.warpglass("profile --baseline before.json right.cu").finish().exits(0).never_says("regression");
}

fn every_kind_is_listed_and_explained() {
    let project = Project::new();
    let list = project.warpglass("explain").finish();
    let completions = project.warpglass("completions bash").finish();
    for kind in Kind::ALL {
        list.exits(0).prints(&format!("  {kind} "));
        completions.prints(kind.name());
        let answer = project.warpglass(&format!("explain {kind}")).finish();
        answer.exits(0).prints(&format!("[{kind}]: ")).prints("Why the hardware cares");
        assert!(!answer.stdout.contains('\x1b'), "a pipe got colour");
    }
    project.warpglass("explain bank-conflicts").finish().exits(125).says("'bank-conflict'");

    let forced = || {
        let mut command = project.warpglass("explain leak");
        command.env("CLICOLOR_FORCE", "1");
        command
    };
    forced().finish().prints("\x1b[32m+     cudaFree(scratch);");
    assert!(!forced().env("NO_COLOR", "1").finish().stdout.contains('\x1b'));
}
