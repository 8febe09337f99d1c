//! `ci-check: allow` comments.

use crate::project::{Project, Run, SAFE, UNSAFE};

const ALLOW: &str = "# ci-check: allow strict-off -- a throwaway VM";

fn lint(script: &str) -> Run {
    Project::with(&[("a.sh", script)]).lint_json(&[])
}

#[test]
fn an_exception_lifts_the_finding_beside_or_below_it() {
    for script in [
        format!("{UNSAFE} {ALLOW}"),
        format!("{ALLOW}\n# shellcheck disable=SC2029\n{UNSAFE}\n"),
        format!("{ALLOW}\ncat >config <<'END'\nHost *\nStrictHostKeyChecking no\nEND\n"),
        format!("{ALLOW}\noptions=(\n  -o StrictHostKeyChecking=no\n)\n"),
        format!("{ALLOW}\n{UNSAFE}\n"),
        format!("{ALLOW}  \r\n{UNSAFE}\r\n"),
        format!("{ALLOW}\nssh -v \\\n  -p 22 \\\n  -o StrictHostKeyChecking=no web\n"),
        format!("{UNSAFE} #CI-Check: Allow Strict-Off until 2999-01-01 -- it's a \"VM\""),
        "# ci-check: allow strict-off, keyscan-trusted -- a VM\nssh-keyscan web >> \
         ~/.ssh/known_hosts; ssh -o StrictHostKeyChecking=no web"
            .to_owned(),
    ] {
        lint(&script).expect(0, &[]);
    }
}

#[test]
fn an_exception_lifts_one_command_however_the_lines_end() {
    for end in ["\n", "\r\n", "\r"] {
        lint(&[ALLOW, UNSAFE, UNSAFE, ""].join(end)).expect(1, &["a.sh:3 strict-off"]);
    }
}

#[test]
fn each_language_uses_its_own_comments() {
    let workflow = format!("jobs:\n  a:\n    steps:\n      {ALLOW}\n      - run: {UNSAFE}\n");
    let project = Project::with(&[
        (".github/workflows/a.yml", &workflow),
        (
            "ansible.cfg",
            "[defaults]\n; ci-check: allow ansible-off -- a VM\nhost_key_checking = False\n",
        ),
        (
            "main.tf",
            &format!(
                "locals {{\n  // ci-check: allow strict-off -- a VM\n  command = \
                 \"{UNSAFE}\"\n}}\n"
            ),
        ),
    ]);
    project.lint_json(&[]).expect(0, &[]).says("in 3 files");
}

#[test]
fn an_exception_reaches_one_command_and_one_rule() {
    lint(&format!("{UNSAFE} {ALLOW}\n{UNSAFE}\n")).expect(1, &["a.sh:2 strict-off"]);
    lint(&format!("{ALLOW}\n\n{UNSAFE}\n"))
        .expect(1, &["a.sh:1 exception-unused", "a.sh:3 strict-off"]);
    lint(&format!("# ci-check: allow strict-off,accept-new -- a VM\n{UNSAFE}"))
        .expect(1, &["a.sh:1 exception-unused"]);
    lint(&format!("{SAFE} {ALLOW}")).expect(1, &["a.sh:1 exception-unused"]);
}

#[test]
fn in_yaml_an_exception_covers_the_step_or_key_below_it_and_no_more() {
    let action = "# ci-check: allow action-unpinned -- a VM";
    let workflow = format!(
        "steps:
{ALLOW}
{action}
- name: Covered
  uses: appleboy/ssh-action@v1

  with:
    script: |
      {UNSAFE}
      {UNSAFE}
- run: {UNSAFE}
- env:
    Options: >- {ALLOW}
      -o
      StrictHostKeyChecking=no
    More: -o StrictHostKeyChecking=no
{ALLOW}
script:
- {UNSAFE}
after_script: {UNSAFE}
"
    );
    Project::with(&[("a.yml", &workflow)])
        .lint_json(&[])
        .expect(1, &["a.yml:11 strict-off", "a.yml:16 strict-off", "a.yml:20 strict-off"]);
}

#[test]
fn a_faulty_exception_is_a_finding_and_lifts_nothing() {
    for (terms, rule) in [
        ("strict-off", "invalid"),
        ("strict-off -- ", "invalid"),
        ("-- a VM", "invalid"),
        ("strict-off,everything -- a VM", "invalid"),
        ("strict-off until 2999-02-30 -- a VM", "invalid"),
        ("strict-off until -- a VM", "invalid"),
        ("strict-off until 2020-01-01 -- a VM", "expired"),
        ("accept-new -- a VM", "unused"),
    ] {
        lint(&format!("# ci-check: allow {terms}\n{UNSAFE}\n"))
            .expect(1, &[&format!("a.sh:1 exception-{rule}"), "a.sh:2 strict-off"]);
    }
}

#[test]
fn strings_and_prose_are_not_exceptions() {
    for line in [format!("echo \"see {ALLOW}\""), "# ci-check: allowed hosts are pinned".to_owned()]
    {
        lint(&format!("{line}\n{UNSAFE}\n")).expect(1, &["a.sh:2 strict-off"]);
    }
}

#[test]
fn no_exceptions_forbids_them() {
    Project::with(&[("a.sh", &format!("{ALLOW}\n{UNSAFE}\n"))])
        .lint_json(&["--no-exceptions"])
        .expect(1, &["a.sh:1 exception-forbidden", "a.sh:2 strict-off"]);
}

#[test]
fn no_jumble_of_comments_crashes_any_format() {
    let pieces = [
        ALLOW,
        UNSAFE,
        "# ci-check: allow",
        "until",
        "2020-01-01",
        "--",
        ",",
        " ",
        "\\",
        "\n",
        "\r\n",
        "\r",
        "'",
        "\"",
        "İ",
        "日本",
        "\u{1B}",
        "//",
        ";",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let project = Project::with(&[]);
    for file in 0..300 {
        let text: String = (0..30).map(|_| random.choice(pieces).unwrap()).collect();
        project.write(&format!("{file}.sh"), text);
    }
    for format in ["text", "json", "github", "sarif"] {
        let run = project.lint(&["--format", format]);
        assert_eq!(run.says("in 300 files").code, 1);
    }
}
