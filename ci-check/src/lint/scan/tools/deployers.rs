//! The deploy tools that read known_hosts, but accept any host that is not in it.
//!
//! That does little harm on a laptop. In a CI job that installs no pins, every host is new.

use regex_lite::Regex;

use crate::lint::keyword::Keyword;
use crate::lint::rule::Rule;
use crate::lint::scan::keyscan::names_known_hosts;
use crate::lint::scan::names::{is_inert, is_prose};
use crate::lint::scan::text::Text;
use crate::lint::scan::tree::Item;
use crate::lint::scan::{Clue, Scanner, Violation, pattern};

pub struct Deployer {
    name: &'static str,
    letters: &'static str,
    /// A command that connects to the servers.
    command: &'static str,
    /// This shows that the project decides the matter itself, one way or the other.
    setting: Option<Clue>,
}

impl Deployer {
    pub fn keyword(&self) -> Keyword {
        Keyword::new(self.letters).as_in(self.command)
    }
}

pub static DEPLOYERS: [Deployer; 4] = [
    Deployer {
        name: "Kamal",
        letters: "kamal",
        command: r"\bkamal\s+(setup|deploy|redeploy|rollback|details|audit|remove|upgrade|accessory|app|lock|proxy|prune|server)\b",
        setting: None,
    },
    Deployer {
        name: "Capistrano",
        letters: "cap",
        command: r"\bcap\s+(-\S+\s+)*(\S*\{\{[^}]*\}\}\S*|<<[^>]*>>|\S+)\s+deploy\b",
        setting: Some(Clue::InAnyFile {
            globs: &["Capfile", "deploy.rb", "**/deploy/*.rb"],
            pattern: r"(?m)^[^#\n]*\b(verify_host_key|paranoid)\W*(:|=>)",
        }),
    },
    Deployer {
        name: "Fabric",
        letters: "fab",
        command: r#"(^|run|[:;&|"'-])\s*(?<at>\bfab)[ \t]+[\w$-]"#,
        // Later versions ignore known_hosts, which is reported in the fabfile.
        setting: Some(Clue::InAnyFile {
            globs: &["fabfile.py", "**/fabfile/*.py"],
            pattern: r"(?m)^[^#\n]*(\b(reject_unknown_hosts|disable_known_hosts)\b|from fabric2? import.*\b(task|Connection)\b)",
        }),
    },
    Deployer {
        name: "pyinfra",
        letters: "pyinfra",
        command: r"\bpyinfra\s+(-\S+\s+)*[^@\s-]\S*\s+\S+\.py\b",
        setting: Some(Clue::InAnyFile {
            globs: &["*.py"],
            pattern: r"(?m)^[^#\n]*\bssh_strict_host_key_checking\b",
        }),
    },
];

/// Every value below `item` that is not prose, with its key.
fn values<'a>(key: &'a str, item: &'a Item, found: &mut Vec<(&'a str, &'a Text)>) {
    found.extend(item.text().filter(|_| !is_prose(key)).map(|text| (key, text)));
    item.items().iter().for_each(|item| values(key, item, found));
    item.entries().for_each(|(key, value)| values(key, value, found));
}

fn sets_up_pins((key, value): &(&str, &Text)) -> bool {
    names_known_hosts(value)
        || (names_known_hosts(key) && !matches!(value.trim(), "" | "unnecessary"))
        || pattern!(r"(?i)StrictHostKeyChecking[ =]|\bfab\b.*\s(-r|-D|--reject-unknown-hosts)\b")
            .is_match(value)
}

impl Scanner<'_> {
    pub(in crate::lint::scan) fn deployers(&mut self, document: &Item) {
        // An action's caller may install the pins, and Bitbucket installs those from its settings.
        if document.get("runs").or(document.get("pipelines")).is_some() {
            return;
        }
        let letters = Keyword::letters_of(self.source);
        let named = DEPLOYERS.iter().filter(|it| letters.contains(it.letters));
        let named: Vec<_> =
            named.map(|it| (it, Regex::new(it.command).expect("a constant pattern"))).collect();
        // GitHub's jobs share nothing. Elsewhere, one part of the file may set up the others.
        let jobs = document.entries_at("jobs").map(|(_, job)| job);
        let jobs: Vec<_> = jobs.filter(|job| job.get("runs-on").is_some()).collect();
        for job in if jobs.is_empty() { vec![document] } else { jobs } {
            let mut all = Vec::new();
            values("", job, &mut all);
            if !all.iter().any(sets_up_pins) {
                self.job_without_pins(&all, &named);
            }
        }
    }

    fn job_without_pins(&mut self, values: &[(&str, &Text)], deployers: &[(&Deployer, Regex)]) {
        let paths = values.iter().flat_map(|(_, it)| it.captured(pattern!(r"[\w.-]*/[\w./-]+")));
        let local_files = paths.filter(|path| !path.starts_with('/') && !path.contains(".."));
        let in_file =
            |path: Text| Clue::InFile { path: path.to_string(), pattern: r"(?i)known[_-]hosts" };
        let pins_elsewhere: Vec<_> = local_files.take(64).map(in_file).collect();
        for line in values.iter().flat_map(|(_, value)| value.each_line()) {
            let first = line.split_whitespace().next().unwrap_or("#");
            if first.starts_with('#') || (is_inert(first) && !line.contains(['&', ';'])) {
                continue;
            }
            for (deployer, command) in deployers {
                let found = command.captures(&line).and_then(|it| it.name("at").or(it.get(0)));
                let Some(found) = found else { continue };
                self.add(Violation {
                    rule: Rule::UncheckedByDefault,
                    span: line.slice(found.range()).span(),
                    message: format!(
                        "{} accepts any new host, and this job puts no pins in known_hosts",
                        deployer.name
                    ),
                    void_if: deployer.setting.iter().chain(&pins_elsewhere).cloned().collect(),
                });
            }
        }
    }
}
