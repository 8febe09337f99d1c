//! What the linter finds, and what it leaves alone.
#![cfg(test)]

mod oracle;
#[expect(dead_code, reason = "the tests of the command use the rest")]
#[path = "../lint/project.rs"]
mod project;

use std::collections::BTreeSet;

use project::{Project, Run};
use serde_json::Value;

/// Files start at `=== PATH`. A line that ends in ` <-- RULE,RULE` must have those findings, and no
/// other line any.
const CASES: &str = include_str!("cases.txt");

type Files = Vec<(String, String)>;
type Findings = BTreeSet<(String, u64, String)>;

fn cases() -> (Files, Findings) {
    let (mut files, mut expected) = (Files::new(), Findings::new());
    for case in CASES.split("=== ").skip(1) {
        let (path, body) = case.split_once('\n').unwrap();
        let mut text = String::new();
        for (line, number) in body.lines().zip(1..) {
            let (line, rules) = line.split_once(" <-- ").unwrap_or((line, ""));
            expected
                .extend(rules.split_terminator(',').map(|rule| (path.into(), number, rule.into())));
            text += &format!("{line}\n");
        }
        files.push((path.into(), text));
    }
    (files, expected)
}

fn lint(files: &[(String, String)]) -> Run {
    let files: Vec<_> = files.iter().map(|(path, text)| (&**path, &**text)).collect();
    Project::with(&files).lint_json(&["."])
}

fn findings(output: &Run) -> Findings {
    let report = output.json();
    let text = |value: &Value| value.as_str().unwrap().trim_start_matches("./").to_owned();
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .map(|finding| {
            (text(&finding["path"]), finding["line"].as_u64().unwrap(), text(&finding["rule"]))
        })
        .collect()
}

#[track_caller]
fn assert_findings(output: &Run, expected: &Findings) {
    let found = findings(output);
    let all = output.json()["findings"].as_array().unwrap().len();
    assert_eq!(all, found.len(), "a bypass is reported twice");
    let (missed, unexpected): (Vec<_>, Vec<_>) =
        (expected.difference(&found).collect(), found.difference(expected).collect());
    assert!(
        missed.is_empty() && unexpected.is_empty(),
        "missed {missed:?}\nunexpected {unexpected:?}"
    );
}

#[test]
fn each_case_has_exactly_its_findings_however_it_was_saved() {
    let (files, expected) = cases();
    let savings: [fn(&str) -> String; 3] = [
        str::to_owned,
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
        |text| text.trim_end().into(),
    ];
    for save in savings {
        let output =
            lint(&files.iter().map(|(path, text)| (path.clone(), save(text))).collect::<Files>());
        assert_findings(&output, &expected);
        let stderr = &output.stderr;
        assert!(output.code == 1 && !stderr.contains("does not parse"), "{stderr}");
    }
}

#[test]
fn a_script_that_does_not_parse_is_still_read_and_is_named() {
    let output =
        lint(&[("broken.sh".into(), "echo 'oops\nssh -o StrictHostKeyChecking=no h\n".into())]);
    assert_findings(&output, &[("broken.sh".into(), 2, "strict-off".into())].into());
    output.says("does not parse as a shell script");
}

#[test]
fn bombs_are_refused_at_their_limits() {
    let aliases: String = (1..40)
        .map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1))
        .collect();
    let calls: String = (1..40)
        .map(|level| format!("f{level}() {{ f{0} \"$1\"; f{0} \"$1\"; }}\n", level - 1))
        .collect();
    for (path, text) in [
        ("aliases.yml", format!("a0: &a0 x\n{aliases}")),
        ("flow.yml", "[".repeat(100_000)),
        ("block.yml", "- ".repeat(100_000)),
        ("nested.sh", format!("{}ssh{}", "$(".repeat(20_000), ")".repeat(20_000))),
        ("calls.sh", format!("{calls}f39 ssh-keyscan\n")),
    ] {
        let output = lint(&[(path.into(), format!("# ssh-keyscan\n{text}"))]);
        let stderr = &output.stderr;
        assert!(output.code == 2 && stderr.contains("limit"), "{path}: {stderr}");
    }
}

#[test]
fn no_mangled_file_makes_it_panic() {
    const JUNK: [&str; 24] = [
        "\"",
        "'",
        "\\",
        "$(",
        "${",
        "${{",
        "}}",
        "}",
        ")",
        "<<",
        "<<E\n",
        "\n",
        "\r",
        "\t",
        "é",
        "𝄞",
        "\u{1}",
        "\u{1}7\u{1}",
        "|",
        ">",
        "&a ",
        "*a",
        ": ",
        "%s",
    ];
    let (files, _) = cases();
    let mut random = fastrand::Rng::with_seed(7);
    let mangled: Files = (0..1200)
        .map(|number| {
            let (path, text) = &files[number % files.len()];
            let mut text = text.clone();
            for _ in 0..random.usize(1..12) {
                let start = text.floor_char_boundary(random.usize(..=text.len()));
                let end =
                    text.floor_char_boundary(start + random.choice([0, 0, 1, 30, 2000]).unwrap());
                text.replace_range(start..end, random.choice(JUNK).unwrap());
            }
            (format!("{number}/{path}"), text)
        })
        .collect();
    let output = lint(&mangled);
    let stderr = &output.stderr;
    assert!(
        !stderr.contains("panicked") && output.code == 2,
        "{}",
        &stderr[stderr.find("panicked").unwrap_or(0)..]
    );
    assert!(findings(&output).len() > 1000);
}
