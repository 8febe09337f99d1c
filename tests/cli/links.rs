//! Each link in the manual leads to a file and a heading that exist.

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

fn pages(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| pages(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

/// Makes the anchor that GitHub makes of a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
    words.chars().filter(|it| it.is_alphanumeric() || "-_".contains(*it)).collect()
}

#[test]
fn no_link_is_broken() {
    let (root, link) = (
        Path::new(env!("CARGO_MANIFEST_DIR")),
        Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap(),
    );
    let (mut count, mut broken) = (0, Vec::new());
    for page in ["README.md", "docs", "terraform-fixtures/hetzner/README.md"]
        .into_iter()
        .flat_map(|it| pages(root.join(it)))
    {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() {
                page.clone()
            } else {
                page.parent().unwrap().join(&found[1])
            };
            let has_heading = |wanted: regex_lite::Match| {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted.as_str())
            };
            count += 1;
            if !(target.exists() && found.get(2).is_none_or(has_heading)) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty() && count > 100, "of {count} links: {broken:#?}");
}
