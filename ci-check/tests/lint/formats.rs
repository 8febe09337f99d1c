//! What each format prints.

use serde_json::json;

use crate::project::{Project, Run, SAFE, UNSAFE};

const CONFIG: (&str, &str) = ("my dir/ssh_config", "Host web\n  StrictHostKeyChecking no\n");

#[test]
fn text_marks_the_place_and_gives_the_reason_and_the_fix() {
    let run = Project::with(&[CONFIG]).lint(&[]);
    let lines: Vec<_> = run.stdout.lines().collect();
    assert!(lines[0].starts_with("error[strict-off]: "));
    assert_eq!(lines[1..3], [" --> my dir/ssh_config:2:3", "2 | StrictHostKeyChecking no"]);
    assert!(
        lines[3].starts_with("  | ^^^")
            && lines[4].starts_with("  = why: ")
            && lines[5].starts_with("  = fix: ")
    );
    assert_eq!(run.stderr, "1 finding in 1 file\n");
}

#[test]
fn long_lines_are_cut_and_columns_count_characters() {
    let project = Project::with(&[]);
    let column = |letter: &str| {
        let padding = letter.repeat(5000);
        project.write("a.sh", format!("echo {padding}; {UNSAFE} {padding}\n"));
        project.lint_json(&[]).json()["findings"][0]["column"].as_u64().unwrap()
    };
    assert_eq!(column("e"), column("é"));
    let text = project.lint(&[]).stdout;
    let excerpt = text.lines().nth(2).unwrap();
    assert!(
        excerpt.starts_with("1 | …") && excerpt.contains(UNSAFE) && excerpt.ends_with('…'),
        "{excerpt}"
    );
    assert!(excerpt.chars().count() < 230);
}

#[test]
fn a_clean_run_prints_an_empty_list() {
    let run = Project::with(&[("a.sh", SAFE)]).lint_json(&[]);
    assert_eq!((run.code, run.json()), (0, json!({ "findings": [] })));
}

#[test]
fn annotations_are_the_default_under_actions_and_escape_the_path() {
    let project = Project::with(&[("a,b:100%\n/ssh_config", CONFIG.1)]);
    let under_actions =
        |args: &[&str]| Run::of(project.ci_check().env("GITHUB_ACTIONS", "true").args(args)).stdout;
    let annotation = under_actions(&[]);
    assert!(annotation.starts_with(
        "::error file=a%2Cb%3A100%25%0A/ssh_config,line=2,col=3,title=ci-check strict-off::"
    ));
    assert_eq!(annotation.lines().count(), 1);
    assert!(under_actions(&["--format=text"]).starts_with("error["));
    assert!(under_actions(&["lint", "missing"]).starts_with("::error title=ci-check::missing: "));
}

#[test]
fn names_and_content_never_become_commands() {
    let name = "::warning::x\n::notice::##[group]\u{1B}[2J.sh";
    let script = format!(
        "{UNSAFE} '\u{1B}[2J \u{202E} ##[group] ##vso[task.complete]'\n::notice::x; {UNSAFE}\n"
    );
    let project = Project::with(&[(name, &script), (&format!("{name}.bash"), "\0")]);
    for format in ["text", "json", "github", "sarif"] {
        let run = project.lint(&["--format", format]);
        run.says("2 findings");
        for line in run.stdout.lines().chain(run.stderr.lines()) {
            let is_ours = format == "github" && line.starts_with("::error ");
            assert!(is_ours || !line.trim_start().starts_with("::"), "{line}");
            assert!(
                !["##[", "##vso[", "\u{1B}"].iter().any(|command| line.contains(command)),
                "{line}"
            );
        }
    }
    assert_eq!(project.lint_json(&[]).json()["findings"][0]["path"], name);
}

#[test]
fn sarif_locates_results_and_admits_an_incomplete_run() {
    let sarif = Project::with(&[CONFIG]).lint(&["--format=sarif", ".", "missing"]).json();
    let run = &sarif["runs"][0];
    let place = &run["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(sarif["version"], "2.1.0");
    assert_eq!(place["artifactLocation"]["uri"], "my%20dir/ssh_config");
    assert_eq!([&place["region"]["startLine"], &place["region"]["startColumn"]], [2, 3]);
    let rules = run["tool"]["driver"]["rules"].as_array().unwrap();
    assert!(rules.iter().any(|rule| rule["id"] == run["results"][0]["ruleId"]));
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
}
