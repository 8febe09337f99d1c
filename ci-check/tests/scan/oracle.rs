//! Random spellings of options, judged by `ssh -G` through a real shell.

use std::process::Command;

use fastrand::Rng;

use crate::{Files, findings, lint};

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn recased(random: &mut Rng, word: &str) -> String {
    word.chars().map(|c| if random.u8(..4) == 0 { c.to_ascii_uppercase() } else { c }).collect()
}

/// As ssh reads it, in a config file or after `-o`.
fn option(random: &mut Rng) -> String {
    let keyword = pick(
        random,
        &["stricthostkeychecking", "StrictHostKeyChecking", "Strict\"HostKeyChecking\""],
    );
    let value = pick(
        random,
        &["no", "off", "false", "accept-new", "yes", "true", "ask", "\"no\"", "n\"o\"", "\"yes\""],
    );
    format!(
        "{}{}{}",
        recased(random, keyword),
        pick(random, &["=", " ", " = ", "= ", "  ", "\t"]),
        recased(random, value)
    )
}

fn quoted(random: &mut Rng, word: &str) -> String {
    let (start, end) = word.split_at(random.usize(..=word.len()));
    let mut quote = |piece: &str| match random.u8(..4) {
        0 => format!("'{piece}'"),
        1 => format!("$'{piece}'"),
        2 if !piece.contains(char::is_whitespace) => piece.replace('"', "\\\""),
        _ => format!("\"{}\"", piece.replace('"', "\\\"")),
    };
    quote(start) + &quote(end)
}

fn script(random: &mut Rng) -> String {
    let options: Vec<_> = (0..random.usize(1..=2)).map(|_| option(random)).collect();
    if random.u8(..5) == 0 {
        let lines = options.join("\n  ");
        let writer = if random.bool() {
            format!("cat >config <<EOF\nHost *\n  {lines}\nEOF")
        } else {
            format!("printf 'Host *\\n{}\\n' >config", lines.replace('\n', "\\n"))
        };
        return format!("{writer}\nssh -G -F config host\n");
    }
    let (mut before, mut flags) = (String::new(), String::new());
    for (number, option) in options.iter().enumerate() {
        let flag = pick(random, &["-o ", "-o", "-qTo ", "-4o", "-o \\\n  "]);
        let (start, end) = option.split_at(option.find([' ', '=', '\t']).unwrap() + 1);
        let word = match random.u8(..4) {
            0 => {
                before += &format!("value{number}={}\n", quoted(random, end));
                format!("{}\"$value{number}\"", quoted(random, start))
            }
            _ => quoted(random, option),
        };
        flags += &format!(" {flag}{word}");
    }
    match random.u8(..3) {
        0 => format!("{before}ssh -G -F none{flags} host\n"),
        1 => format!("{before}ssh -G -F none host{flags}\n"),
        _ => format!("{before}flags=({flags})\nssh -G -F none \"${{flags[@]}}\" host\n"),
    }
}

#[test]
fn a_script_is_flagged_exactly_when_ssh_would_not_check() {
    let mut random = Rng::with_seed(22);
    let dir = tempfile::tempdir().unwrap();
    let (mut files, mut verdicts) = (Files::new(), Vec::new());
    for number in 0..400 {
        let script = script(&mut random);
        let output = Command::new("bash").args(["-c", &script]).current_dir(&dir).output().unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        let rule = match stdout.lines().find_map(|line| line.strip_prefix("stricthostkeychecking "))
        {
            Some("false") => Some("strict-off"),
            Some("accept-new") => Some("accept-new"),
            Some(_) => None,
            // ssh rejects this spelling, so either verdict is safe.
            None => continue,
        };
        verdicts.push(rule);
        files.push((format!("{number}.sh"), script));
    }
    assert!(
        files.len() > 250 && verdicts.contains(&None) && verdicts.contains(&Some("accept-new"))
    );
    let found = findings(&lint(&files));
    for ((path, script), expected) in files.iter().zip(verdicts) {
        let rules: Vec<_> = found
            .iter()
            .filter(|(file, ..)| file == path)
            .map(|(.., rule)| rule.as_str())
            .collect();
        assert_eq!(rules, Vec::from_iter(expected), "{script}");
    }
}
