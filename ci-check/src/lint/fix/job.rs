//! One job of a workflow, and the steps that give it its pins.

use std::collections::{BTreeMap, BTreeSet};

use super::edit::Edit;
use super::hosts::Hosts;
use super::layout;
use super::script::Script;
use super::secret::{self, HOST_KEYS, INSTALL_STEP, PinCommand, Secret};
use super::variables::Variables;
use crate::lint::scan::tree::Item;
use crate::lint::scan::{matrix, pattern};

/// What a step must have before it may run.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    KnownHosts,
    /// The secret is not empty. It comes with its hosts.
    Secret(Secret, BTreeSet<String>),
}

pub struct Job<'w> {
    source: &'w str,
    workflow: &'w Item,
    pub item: &'w Item,
    pub steps: &'w [Item],
    pub scripts: Vec<Option<Script<'w>>>,
    /// Those that its own commands do not show.
    pub further_hosts: BTreeSet<String>,
    needs: BTreeMap<usize, BTreeSet<Need>>,
    first_without_pins: Option<usize>,
}

/// A step's condition, as YAML on one line.
fn condition(step: &Item) -> Option<String> {
    let text = step.text_at("if")?.trim().replace('\n', " ");
    let is_plain =
        pattern!(r"^[\w$(]").is_match(&text) && !text.contains(": ") && !text.contains(" #");
    Some(if is_plain { text } else { format!("'{}'", text.replace('\'', "''")) })
}

fn mentions(item: &Item, word: &str) -> bool {
    let mut parts = item.items().iter().chain(item.entries().map(|(_, value)| value));
    item.text().is_some_and(|it| it.to_lowercase().contains(word))
        || parts.any(|it| mentions(it, word))
}

fn loses_pins(script: &str) -> bool {
    let empties = pattern!(
        r"ssh-keygen\s.*-R\s|(^|[^>])>\s*\S*\.ssh/known_hosts|\brm\s.*\.ssh(/known_hosts|/\*?)?\W*(\n|;|&)"
    );
    let mut files = pattern!(r#"(?i)UserKnownHostsFile[ =]+["']?([^\s"']+)"#).captures_iter(script);
    empties.is_match(script)
        || script.contains("HostKeyAlias")
        || files.any(|it| !it[1].starts_with("/dev/null") && !it[1].contains(".ssh/known_hosts"))
}

impl<'w> Job<'w> {
    pub fn new(source: &'w str, workflow: &'w Item, item: &'w Item) -> Self {
        let steps = item.get("steps").map(Item::items).unwrap_or_default();
        let script = |step: &Item| Script::parse(source, step.text_at("run")?);
        let scripts = steps.iter().map(script).collect();
        let (further_hosts, needs) = Default::default();
        let runs = || steps.iter().map(|it| it.text_at("run").map_or("", |it| it));
        let scans = runs().any(|it| it.contains("ssh-keyscan") || it.contains(HOST_KEYS));
        let first_without_pins = runs().position(loses_pins).filter(|_| !scans);
        Self { source, workflow, item, steps, scripts, further_hosts, needs, first_without_pins }
    }

    /// Whether a step can be put before this one, and would run there.
    pub fn can_guard(&self, step: usize) -> bool {
        let strategy = self
            .item
            .get("strategy")
            .filter(|_| self.item.get("runs-on").is_some_and(|it| mentions(it, "matrix.")));
        !self.item.get("runs-on").into_iter().chain(strategy).any(|it| mentions(it, "windows"))
            && !self.item.is_alias
            && !self.item.get("steps").is_some_and(|it| it.is_alias)
            && layout::add_step(self.source, &self.steps[step], "name").is_some()
            && (self.has_host_keys() || self.host_keys_entry().is_some())
    }

    /// Whether the job itself keeps this step's ssh from the pins, and has no scan that brings them
    /// back.
    pub fn would_miss_pins(&self, step: usize) -> bool {
        self.first_without_pins.is_some_and(|first| first <= step)
    }

    pub fn need(&mut self, step: usize, need: Need) {
        self.needs.entry(step).or_default().insert(need);
    }

    pub fn secret(&self, name: &str, action: Option<String>) -> Secret {
        let environment =
            self.item.get("environment").and_then(|it| it.text().or(it.text_at("name")));
        let is_plain = |name: &str| pattern!(r"^\w[\w. -]*$").is_match(name);
        let environment = environment
            .map(|it| if is_plain(it) { it.to_string() } else { "${ENVIRONMENT}".into() });
        Secret { name: name.into(), environment, action }
    }

    pub fn variables(&self, step: &Item) -> Variables {
        let mut variables = Variables::default();
        matrix::values(self.item).for_each(|(name, value)| variables.may_set(name, value));
        for (name, value) in
            [self.workflow, self.item, step].iter().flat_map(|it| it.entries_at("env"))
        {
            value.text().inspect(|value| variables.set(name, value));
        }
        variables
    }

    /// The names of the secrets that the new steps use, and the edits that add them.
    pub fn guards(&self) -> (BTreeSet<String>, Vec<Edit>) {
        let (mut secrets, mut edits) = (BTreeSet::new(), Vec::new());
        // Each is a step's name with its condition.
        let mut guarded = BTreeSet::new();
        let mut hosts = None;
        for (index, step) in self.steps.iter().enumerate() {
            let condition = condition(step);
            for need in self.needs.get(&index).into_iter().flatten() {
                let (name, secret, hosts) = match need {
                    Need::KnownHosts => {
                        let hosts = &*hosts.get_or_insert_with(|| self.hosts());
                        (INSTALL_STEP.into(), self.secret(HOST_KEYS, None), hosts)
                    }
                    Need::Secret(secret, hosts) => {
                        (format!("Require the secret {}", secret.name), secret.clone(), hosts)
                    }
                };
                secrets.insert(secret.name.clone());
                if !guarded.contains(&(name.clone(), None))
                    && guarded.insert((name.clone(), condition.clone()))
                {
                    let lines = self.guard(step, &name, PinCommand(&secret, hosts));
                    edits.extend(layout::add_step(self.source, step, &lines));
                }
            }
            guarded.extend(step.text_at("name").map(|name| (name.to_string(), condition)));
        }
        // The new step has made this folder already.
        let mkdir = pattern!(
            r#"\bmkdir (?:-m ?\d+ )?["']?(?:~|\$\{?HOME\}?|/root|/home/runner)/\.ssh/?(?:["'\s;]|$)"#
        );
        let runs = self
            .steps
            .iter()
            .filter(|it| hosts.is_some() && !it.is_alias)
            .filter_map(|it| it.text_at("run"));
        for run in runs {
            let ends = mkdir.find_iter(run).map(|it| run.origin(it.start()) + "mkdir".len());
            edits.extend(ends.map(|end| Edit::insert(end, " -p")));
        }
        if hosts.is_some() && !self.has_host_keys() {
            edits.extend(self.host_keys_entry());
        }
        (secrets, edits)
    }

    fn guard(&self, step: &Item, name: &str, command: PinCommand) -> String {
        let (secret, installs) = (&command.0.name, name == INSTALL_STEP);
        let mut lines = vec![format!("name: {name}"), format!("# {command}")];
        let mut variables = Vec::new();
        if let Some(condition) = condition(step) {
            // The condition may test a variable that only its own step has.
            let tested = step
                .entries_at("env")
                .filter(|(it, _)| condition.contains(&format!("env.{}", &***it)));
            let tested = tested.filter_map(|(name, value)| Some((name, value.text()?)));
            variables.extend(tested.map(|(name, value)| format!("  {}: {:?}", &**name, &**value)));
            lines.push(format!("if: {condition}"));
        }
        variables
            .extend((!installs).then(|| format!("  {secret}: {}", secret::expression(secret))));
        lines.extend((!variables.is_empty()).then(|| "env:".into()).into_iter().chain(variables));
        for (key, value) in [("shell", "sh"), ("working-directory", ".")] {
            let is_set =
                |it: &&Item| it.get("defaults").and_then(|it| it.get("run")?.get(key)).is_some();
            lines.extend(
                [self.workflow, self.item].iter().any(is_set).then(|| format!("{key}: {value}")),
            );
        }
        lines.push(secret::guard_script(secret, installs));
        lines.join("\n")
    }

    fn hosts(&self) -> BTreeSet<String> {
        let mut hosts = Hosts::default();
        hosts.add(self.further_hosts.clone());
        for (step, script) in self.steps.iter().zip(&self.scripts) {
            let mut variables = self.variables(step);
            if let Some(script) = script {
                hosts.read_statements(&script.statements(), &mut variables);
            }
            let config = step.get("with").and_then(|it| it.text_at("config"));
            config.or(step.text_at("run")).inspect(|text| hosts.read_config(text, &variables));
        }
        hosts.all()
    }

    fn has_host_keys(&self) -> bool {
        [self.workflow, self.item]
            .iter()
            .any(|it| it.get("env").is_some_and(|it| it.get(HOST_KEYS).is_some()))
    }

    /// All steps get the pins, which are public, since a script of any of them may read them.
    fn host_keys_entry(&self) -> Option<Edit> {
        let position = self.item.entries().position(|(key, _)| &**key == "steps")?;
        let value = secret::expression(HOST_KEYS);
        layout::set_entry(self.source, self.item, ("env", position), HOST_KEYS, &value)
    }
}
