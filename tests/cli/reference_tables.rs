//! The tables of docs/config.md and docs/output.md against the types that they describe.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde::de::value::{Error, U32Deserializer};
use toml_edit::{DocumentMut, Value};

use swarmctl_core::config::Config;
use swarmctl_core::problem::Cause;

const CONFIG_PAGE: &str = include_str!("../../docs/config.md");
const OUTPUT_PAGE: &str = include_str!("../../docs/output.md");

fn in_backticks(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// The cells of each row, in every table whose first column has this title.
fn rows<'a>(page: &'a str, title: &str) -> Vec<Vec<&'a str>> {
    let tables = page.split("\n\n").filter(|block| block.starts_with(&format!("| {title} |")));
    let lines = tables.flat_map(|table| table.lines().skip(2));
    lines.map(|line| line.split('|').skip(1).map(str::trim).collect()).collect()
}

#[track_caller]
fn assert_lists(page: &str, title: &str, real: impl IntoIterator<Item = String>) {
    let real: BTreeSet<_> = real.into_iter().collect();
    let rows = rows(page, title);
    let listed = rows.iter().flat_map(|row| in_backticks(row[0])).map(String::from).collect();
    let missing: Vec<_> = real.difference(&listed).collect();
    let invented: Vec<_> = listed.difference(&real).collect();
    assert!(
        missing.is_empty() && invented.is_empty(),
        "the page lacks {missing:?}, and the code lacks {invented:?}"
    );
}

/// The keys at or below `prefix`, learnt from what serde expects in place of an unknown one.
fn keys(prefix: &str) -> Vec<String> {
    if prefix == "publishers." {
        let error = toml::from_str::<Config>("publishers = [{ unknown = 1 }]").unwrap_err();
        return in_backticks(error.message()).skip(1).map(|key| format!("{prefix}{key}")).collect();
    }
    let error = toml::from_str::<Config>(&format!("{prefix}unknown = 1")).unwrap_err();
    match error.message().strip_prefix("unknown field `unknown`") {
        Some(expected) => {
            in_backticks(expected).flat_map(|key| keys(&format!("{prefix}{key}."))).collect()
        }
        // The key was taken and its value was not, so this table's keys are free.
        None if error.message().starts_with("invalid type: integer") => {
            keys(&format!("{prefix}NAME."))
        }
        None => vec![prefix.trim_end_matches('.').to_owned()],
    }
}

fn loaded(text: &str) -> String {
    format!("{:?}", Config::parse(text).unwrap())
}

#[test]
fn the_config_page_lists_exactly_the_real_keys() {
    assert_lists(CONFIG_PAGE, "Key", keys(""));
}

#[test]
fn stating_a_documented_default_changes_nothing() {
    let bare = "version = 1\n[cluster]\nid = 'a'\n[terraform]\n[github]\n[nodes.NAME]\nrole = \
                'worker'\nserver = 's'\nkey = 'k'\n";
    let read = |text: &str| format!("{:?}", toml::from_str::<Config>(text).unwrap());
    let rows = rows(CONFIG_PAGE, "Key");
    let literal = |row: &&Vec<&str>| row[1].ends_with('`') && !row[1].contains(" in ");
    let mut count = 0;
    for row in rows.iter().filter(literal) {
        // From the end, since a row may begin with a key that has no default.
        let (keys, defaults): (Vec<_>, Vec<_>) =
            (in_backticks(row[0]).collect(), in_backticks(row[1]).collect());
        for (key, default) in keys.iter().rev().zip(defaults.into_iter().rev()) {
            let mut config: DocumentMut = bare.parse().unwrap();
            *key.split('.').fold(config.as_item_mut(), |item, part| &mut item[part]) =
                default.parse().unwrap_or_else(|_| Value::from(default)).into();
            assert_eq!(read(&config.to_string()), read(bare), "{key} is not {default}");
            count += 1;
        }
    }
    assert!(count >= 25, "only {count} defaults were found");
}

#[test]
fn the_example_config_loads_however_it_was_saved() {
    let example = CONFIG_PAGE.split("```").find_map(|block| block.strip_prefix("toml\n")).unwrap();
    let saved = [
        example.replace('\n', "\r\n"),
        format!("\u{feff}{example}"),
        example.replace('\n', " \t\n"),
    ];
    for text in saved {
        assert_eq!(loaded(&text), loaded(example), "{text:?}");
    }
}

#[test]
fn the_output_page_lists_exactly_the_real_causes() {
    // serde also takes a variant by its index, and gives `Other` past the last.
    let causes =
        (0..).map(|index| Cause::deserialize(U32Deserializer::<Error>::new(index)).unwrap());
    let causes = causes.take_while(|cause| *cause != Cause::Other).chain([Cause::Other]);
    let names = causes.map(|cause| serde_json::json!(cause).as_str().unwrap().to_owned());
    assert_lists(OUTPUT_PAGE, "Cause", names);
}
