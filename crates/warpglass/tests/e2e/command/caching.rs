//! What is compiled again, what is not, and what the cache survives.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::support::{Finish, Outcome, Project, real_nvcc, send, trials, wait_until};

trials![
    only_what_changed_is_compiled_again,
    a_changed_library_is_linked_again,
    twenty_runs_share_one_new_cache,
    a_failed_write_poisons_nothing,
    an_unusable_cache_is_named,
    read_only_sources_run_from_a_read_only_cache,
    an_unreadable_size_gets_one_warning,
    an_interrupted_compilation_leaves_nothing,
    what_a_killed_group_leaves_is_swept_by_the_next_run,
];

/// A project with a cache of its own, and a host compiler that logs its calls.
fn project() -> Project {
    let project = Project::new();
    project.script("tools/g++", "echo \"$*\" >> calls\n[ ! -e hang ] || exec sleep 1000\nexec g++ \"$@\"");
    project.write("main.c", "#include <stdio.h>\n#include \"n.h\"\nint main() { printf(\"n=%d\\n\", N); }\n");
    project.write("include/n.h", "#warning mind this\n#define N 1\n");
    project
}

fn isolate<'a>(project: &Project, command: &'a mut Command) -> &'a mut Command {
    command.env("WARPGLASS_CACHE", project.path("my cache")).env("WARPGLASS_NVCC", real_nvcc());
    command.env("NVCC_CCBIN", project.path("tools/g++")).env("TMPDIR", project.path("tmp"))
}

fn run(project: &Project, options: &str) -> Command {
    fs::create_dir_all(project.path("tmp")).unwrap();
    let mut command = project.warpglass(&format!("run -Iinclude main.c {options}"));
    isolate(project, &mut command);
    command
}

fn compilations(project: &Project) -> usize {
    let calls = fs::read_to_string(project.path("calls")).unwrap_or_default();
    calls.lines().filter(|call| call.contains("-c ") && call.contains("main.c")).count()
}

fn only_what_changed_is_compiled_again() {
    let project = project();
    let expect = |options, output, count| {
        let outcome = run(&project, options).finish();
        outcome.exits(0).prints(output);
        assert_eq!(compilations(&project), count, "{output}");
        outcome
    };
    expect("", "n=1", 1).says("mind this");
    expect("", "n=1", 1).says("mind this");
    project.write("include/n.h", "#define N 2\n");
    expect("", "n=2", 2).never_says("mind this");
    project.write("include/n.h", "#define N 2\n");
    expect("--threads 1", "n=2", 2);
    // A new header that hides the old one.
    project.write("n.h", "#define N M\n");
    expect("-DM=3", "n=3", 3);
    project.write("n.h", "#define N 4\n");
    expect("", "n=4", 4);

    for entry in project.listing("my cache/entries") {
        project.write(format!("my cache/entries/{entry}"), "damaged");
    }
    expect("", "n=4", 5);
    assert_eq!(fs::metadata(project.path("my cache")).unwrap().permissions().mode() & 0o777, 0o700);
}

fn a_changed_library_is_linked_again() {
    let project = project();
    project.write("include/n.h", "int n(void);\n#define N n()\n");
    for n in [5, 6] {
        project.write("n.c", format!("int n(void) {{ return {n}; }}"));
        project.shell("gcc -c n.c; ar rcs libn.a n.o").finish().exits(0);
        run(&project, "-L. -ln").finish().exits(0).prints(&format!("n={n}"));
    }
    assert_eq!(compilations(&project), 1);
}

fn twenty_runs_share_one_new_cache() {
    let project = project();
    let runs: Vec<_> = (0..20).map(|_| run(&project, "").start()).collect();
    for child in runs {
        Outcome::of(child).exits(0).prints("n=1").says("mind this");
    }
    assert_eq!(compilations(&project), 1);
    assert_eq!([project.listing("my cache/staging"), project.listing("tmp")].concat(), [""; 0]);
}

/// A limit on file sizes stands in for a disk that fills up.
fn a_failed_write_poisons_nothing() {
    let project = project();
    let cramped = || {
        let mut shell = project.shell("trap '' XFSZ; ulimit -f 8; exec \"$WARPGLASS\" run -Iinclude main.c");
        isolate(&project, &mut shell).finish()
    };
    cramped().exits(125).says("cannot write to the cache");
    isolate(&project, &mut project.warpglass("run true")).finish().exits(0);
    cramped().exits(125);
    run(&project, "").finish().exits(0).prints("n=1");
    assert_eq!(project.listing("my cache/staging"), [""; 0]);
}

fn an_unusable_cache_is_named() {
    let project = project();
    for (cache, cause) in [("main.c/cache", "cannot write to the cache"), ("a,b", "punctuation")] {
        run(&project, "").env("WARPGLASS_CACHE", cache).finish().exits(125).says(cause).says("set WARPGLASS_CACHE");
    }
}

fn read_only_sources_run_from_a_read_only_cache() {
    const CAP_DAC_OVERRIDE: libc::c_ulong = 1;
    let project = project();
    project.write("book/page.c", "#include <stdio.h>\nint main() { printf(\"n=%d\\n\", M); }\n");
    fs::create_dir(project.path("tmp")).unwrap();
    let run = |n: u32| {
        let mut command = project.warpglass(&format!("run book/page.c -DM={n}"));
        // Root could write anywhere. For other users the call fails, and is not needed.
        // SAFETY: the child makes one system call, on integers.
        unsafe { command.pre_exec(|| Ok(_ = libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE))) };
        isolate(&project, &mut command).finish()
    };
    project.shell("chmod -R a-w book").finish().exits(0);
    let first = run(1);
    project.shell("chmod -R a-w 'my cache'").finish().exits(0);
    let cached = run(1);
    let fresh = run(2);
    project.shell("chmod -R u+w book 'my cache'").finish().exits(0);

    first.exits(0).prints("n=1");
    cached.exits(0).prints("n=1");
    fresh.exits(125).says("cannot write to the cache").says("set WARPGLASS_CACHE");
}

fn an_unreadable_size_gets_one_warning() {
    let project = Project::new();
    for command in ["run true", "doctor"] {
        let outcome = project.warpglass(command).env("WARPGLASS_CACHE_MB", "2G").finish();
        assert_eq!(outcome.stderr.matches("warning: WARPGLASS_CACHE_MB is `2G`").count(), 1, "{command}");
    }
    project.warpglass("run true").env("WARPGLASS_CACHE_MB", "4096").finish().exits(0).never_says("warning");
}

fn an_interrupted_compilation_leaves_nothing() {
    let project = project();
    isolate(&project, &mut project.warpglass("env")).finish().exits(0);
    project.write("hang", "").write("calls", "");
    let child = run(&project, "--json report.json").start();
    wait_until(|| fs::metadata(project.path("calls")).unwrap().len() > 0);
    send(libc::SIGTERM, &child);
    Outcome::of(child).exits(143).says("interrupted").never_says("did not compile");
    assert_eq!(project.report()["exit_code"], 143);
    assert_eq!([project.listing("my cache/staging"), project.listing("tmp")].concat(), [""; 0]);
}

fn what_a_killed_group_leaves_is_swept_by_the_next_run() {
    let project = project();
    isolate(&project, &mut project.warpglass("env")).finish().exits(0);
    project.write("hang", "").write("calls", "").write("report.json", "earlier");
    let child = run(&project, "--json report.json").process_group(0).start();
    wait_until(|| fs::metadata(project.path("calls")).unwrap().len() > 0);
    // SAFETY: `killpg` takes integers only. The child leads the group, and keeps its id until it is waited for.
    assert_eq!(unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) }, 0);
    assert_eq!(Outcome::of(child).status, None);
    assert_ne!(project.listing("my cache/staging"), [""; 0]);

    // It need not compile anything. The claims of the dead may outlast their pipes by a moment.
    wait_until(|| {
        isolate(&project, &mut project.warpglass("run true")).finish().exits(0);
        project.listing("my cache/staging").is_empty()
    });
    assert_eq!(project.listing("tmp"), [""; 0]);
    assert_eq!(fs::read_to_string(project.path("report.json")).unwrap(), "earlier");
}
