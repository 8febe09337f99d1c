//! Which files are read, and what happens to those that cannot be.

use std::os::unix::fs::symlink;

use crate::project::{Project, Run, SAFE, UNSAFE};

#[test]
fn the_bare_command_lints_the_whole_repository_from_any_folder() {
    let project = Project::with(&[(".hidden/a.sh", UNSAFE), ("docs/README.md", UNSAFE)]);
    project.run_tool("git", &["init", "-q"]);
    project.write(".git/hooks/deploy.sh", UNSAFE);
    Run::of(project.ci_check().arg("--format=json")).expect(1, &[".hidden/a.sh:1 strict-off"]);

    let from_docs =
        |format| Run::of(project.ci_check().current_dir(project.path("docs")).arg(format));
    from_docs("--format=json").expect(1, &["../.hidden/a.sh:1 strict-off"]);
    assert!(from_docs("--format=github").stdout.starts_with("::error file=.hidden/a.sh,line=1,"));
}

#[test]
fn gitignore_hides_only_what_is_neither_tracked_nor_named() {
    let project = Project::with(&[
        (".gitignore", "out/\n"),
        (".ignore", "*.sh\n"),
        ("ok.sh", SAFE),
        ("out/built.sh", UNSAFE),
        ("out/deleted.sh", UNSAFE),
        ("out/tracked.sh", UNSAFE),
    ]);
    project.lint_json(&[]).expect(0, &[]);
    project.run_tool("git", &["init", "-q"]);
    project.run_tool("git", &["add", "-f", "out/tracked.sh", "out/deleted.sh"]);
    std::fs::remove_file(project.path("out/deleted.sh")).unwrap();
    project.lint_json(&[]).expect(1, &["out/tracked.sh:1 strict-off"]);
    project.lint_json(&["out/built.sh"]).expect(1, &["out/built.sh:1 strict-off"]);

    Run::of(project.ci_check().env("PATH", project.path("no-git")).arg("--format=json"))
        .expect(1, &["out/built.sh:1 strict-off", "out/tracked.sh:1 strict-off"])
        .says("cannot tell which files are tracked");
}

#[test]
fn exclude_leaves_out_what_is_not_named() {
    let project = Project::with(&[("a.sh", SAFE), ("vendor/x/b.sh", UNSAFE)]);
    project.lint_json(&["--exclude", "vendor/"]).expect(0, &[]);
    project
        .lint_json(&["--exclude", "vendor/", "vendor/x/b.sh"])
        .expect(1, &["vendor/x/b.sh:1 strict-off"]);
}

#[test]
fn overlapping_paths_report_a_finding_once() {
    let project = Project::with(&[("bin/deploy", &format!("\u{FEFF}#!/bin/sh\n{UNSAFE}\n"))]);
    project.lint_json(&[".", "bin", "./bin/deploy"]).expect(1, &["bin/deploy:2 strict-off"]);
}

#[test]
fn what_cannot_be_checked_exits_2_and_findings_are_still_printed() {
    let project = Project::with(&[
        ("a.sh", UNSAFE),
        ("notes.txt", UNSAFE),
        (".github/workflows/x.yml", "a: [b\n"),
    ]);
    project.write("big.sh", "#".repeat((2 << 20) + 1));
    project.write("utf16.sh", b"\xFF\xFEs\0s\0h\0");
    project.write("binary.sh", b"\x7FELF\0\0");
    project.run_tool("mkfifo", &["pipe.sh"]);
    symlink("/dev/zero", project.path("device.sh")).unwrap();
    for (path, cause) in [
        ("missing.sh", "No such file"),
        ("notes.txt", "unknown kind"),
        ("big.sh", "limit of 2 MiB"),
        ("utf16.sh", "saved as UTF-16"),
        ("binary.sh", "binary"),
        ("pipe.sh", "a pipe"),
        ("device.sh", "a device"),
        (".github/workflows/x.yml", "YAML"),
    ] {
        let run = project.lint_json(&["a.sh", path]);
        run.expect(2, &["a.sh:1 strict-off"])
            .says(&format!("error: {path}"))
            .says(cause)
            .says("hint: ");
        assert_eq!(run.json()["problems"][0]["path"], path);
    }
    project.lint_json(&[]).expect(2, &["a.sh:1 strict-off"]);
}

#[test]
fn nothing_to_check_is_no_pass() {
    Project::with(&[("README.md", SAFE)]).lint_json(&[]).expect(2, &[]).says("nothing to check");
}

#[test]
fn links_to_files_are_read_and_loops_end() {
    let project = Project::with(&[("real.txt", UNSAFE)]);
    symlink("real.txt", project.path("link.sh")).unwrap();
    symlink(".", project.path("again")).unwrap();
    symlink("loop.sh", project.path("loop.sh")).unwrap();
    project.run_tool("mkfifo", &["pipe"]);
    project.lint_json(&[]).expect(1, &["link.sh:1 strict-off"]).says("warning: loop.sh");
}

#[test]
fn a_bom_crlf_and_latin_1_change_nothing() {
    let project = Project::with(&[("a.sh", &format!("{UNSAFE}\n# café\n{UNSAFE}\n"))]);
    let clean = project.lint(&[]);
    let line = UNSAFE.as_bytes();
    project.write("a.sh", [b"\xEF\xBB\xBF", line, b"\r\n# caf\xE9\r\n", line, b"\r\n"].concat());
    assert_eq!((clean.code, project.lint(&[]).stdout), (1, clean.stdout));
}
