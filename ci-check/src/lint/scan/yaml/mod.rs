//! Workflows, other CI files, playbooks, inventories, cloud-init and JSON.
//!
//! Few keys are special. Any value that is not prose may be a script, a config or a list of
//! options.

mod documents;

use super::keyscan::{self, names_a_pin, names_known_hosts};
use super::names::{is_among, is_inert_variable, is_prose, program};
use super::setting::is_unsafe_value;
use super::text::Text;
use super::tree::{Item, Value};
use super::{Kind, Rule, Scanner, actions, is_relevant, matrix};

const ENVIRONMENTS: [&str; 4] = ["env", "variables", "environment", "vars"];
const SCRIPTS: &str = "run script before_script after_script commands runcmd bash";

fn compares_output_with_pin(test: &Text) -> bool {
    test.contains(".stdout") && test.split(' ').any(|it| !it.contains(".stdout") && names_a_pin(it))
}

/// Whether a job or a step runs something other than bash. `None` if it does not say.
fn runs_foreign_scripts(mapping: &Item) -> Option<bool> {
    let starts = |key, names: &[&str]| {
        mapping.text_at(key).is_some_and(|it| names.iter().any(|name| it.starts_with(name)))
    };
    let shells = ["pwsh", "powershell", "cmd", "python", "node", "ruby", "perl"];
    let is_foreign = (starts("shell", &shells) && mapping.get("run").is_some())
        || (mapping.text_at("shell").is_none() && starts("runs-on", &["windows"]))
        || starts("uses", &["actions/github-script"]);
    if starts("shell", &["bash"]) { Some(false) } else { is_foreign.then_some(true) }
}

/// How the values under a key are to be read.
#[derive(Clone, Copy, Default)]
struct Place {
    is_script: bool,
    is_foreign: bool,
    /// An Ansible task keeps the output, for known_hosts as far as one can tell.
    is_registered: bool,
}

struct Reader<'r, 's> {
    scanner: &'r mut Scanner<'s>,
    /// Without this, only actions can be at fault.
    is_relevant: bool,
    names_known_hosts: bool,
    /// A variable holds a keyscan command, so any value that uses one may run it.
    has_stored_keyscan: bool,
}

impl<'r, 's> Reader<'r, 's> {
    fn new(scanner: &'r mut Scanner<'s>, text: &str) -> Self {
        let has_stored_keyscan = scanner.shared.keyscan_is_named_in(Kind::Yaml, text);
        let is_relevant = has_stored_keyscan || is_relevant(text);
        let names_known_hosts = is_relevant && names_known_hosts(text);
        Self { scanner, is_relevant, names_known_hosts, has_stored_keyscan }
    }

    fn item(&mut self, item: &Item, place: Place) {
        match &*item.value {
            _ if item.is_alias => {}
            Value::Scalar(text) => self.scalar(text, place),
            Value::Sequence(items) => {
                let written = items.iter().filter(|item| self.is_relevant && !item.is_alias);
                let words: Vec<_> = written.filter_map(Item::text).cloned().collect();
                let is_argument_list =
                    words.iter().any(|word| word.starts_with('-') && !word.contains(' '));
                if is_argument_list {
                    self.scanner.arguments(&words);
                }
                if place.is_registered
                    && words.first().is_some_and(|it| program(it) == keyscan::PROGRAM)
                {
                    let command = self.scanner.without_expressions(&Text::joined(&words, " "));
                    self.scanner.captured(&command);
                }
                items.iter().for_each(|item| self.item(item, place));
            }
            Value::Mapping(_) => {
                let mark = self.scanner.variables.mark();
                self.mapping(item, place);
                self.scanner.variables.undo_to(mark);
            }
        }
    }

    fn scalar(&mut self, text: &Text, place: Place) {
        // A line of a script may set a variable for the next, or compare an earlier scan.
        let bears_on_others = || {
            self.scanner.keyscans.is_following()
                || (self.has_stored_keyscan && text.contains(['$', '{']))
                || (place.is_script && text.contains('=') && !text.trim().contains('\n'))
        };
        let has_options = self.is_relevant && is_relevant(text);
        if !(has_options || (self.is_relevant && bears_on_others())) {
            return;
        }
        let text = self.scanner.without_expressions(text);
        if place.is_foreign {
            self.scanner.loosely(&text);
        } else if place.is_registered {
            self.scanner.captured(&text);
        } else if place.is_script && has_options {
            self.scanner.script(&text);
        } else {
            self.scanner.setting_lines(&text);
            self.scanner.fragment(&text);
        }
    }

    fn define_variables(&mut self, mapping: &Item) {
        for (name, value) in matrix::values(mapping).filter(|(_, it)| is_unsafe_value(it)) {
            self.scanner.variables.set(&format!("matrix.{}", &**name), value.clone());
        }
        for (name, value) in ENVIRONMENTS.iter().flat_map(|key| mapping.entries_at(key)) {
            if let Some(value) = value.text().or(value.text_at("value")) {
                let may_be_empty = actions::may_be_empty(value, &self.scanner.variables);
                let value = self.scanner.without_expressions(value);
                self.has_stored_keyscan |= value.starts_with(keyscan::PROGRAM);
                self.scanner.variables.set(name, value);
                if may_be_empty {
                    self.scanner.variables.doubt(name);
                }
            }
        }
        let holders = mapping.entries_at("on").map(|(_, trigger)| trigger).chain([mapping]);
        for (holder, key) in holders.flat_map(|it| [(it, "inputs"), (it, "parameters")]) {
            for (name, input) in holder.entries_at(key) {
                if let Some(default) = input.text_at("default") {
                    self.scanner.variables.set(&format!("{key}.{}", &**name), default.clone());
                }
            }
        }
    }

    fn mapping(&mut self, mapping: &Item, outer: Place) {
        self.define_variables(mapping);
        self.scanner.action(mapping);
        self.scanner.resource(mapping);
        let is = |key, value| mapping.text_at(key).is_some_and(|text| &**text == value);
        if is("state", "absent")
            || is("language", "pygrep")
            || is("cell_type", "markdown")
            || mapping.get("output_type").is_some()
        {
            return;
        }
        let name = ["name", "option", "key"].into_iter().find_map(|key| mapping.text_at(key));
        if let Some((name, value)) = name.zip(mapping.text_at("value")) {
            self.setting(name, value, false);
        }
        let is_foreign = runs_foreign_scripts(mapping).unwrap_or(outer.is_foreign);
        let is_registered =
            outer.is_registered || (self.names_known_hosts && mapping.get("register").is_some());

        for (key, value) in mapping.entries() {
            if let Some(text) = value.text() {
                self.setting(key, text, true);
            }
            let is_environment = ENVIRONMENTS.contains(&&**key) && value.entries().next().is_some();
            let inner = Place { is_script: is_among(SCRIPTS, key), is_foreign, is_registered };
            match &**key {
                _ if !self.is_relevant && value.text().is_some() => {}
                _ if is_environment => {
                    value.entries().for_each(|(name, value)| self.variable(name, value))
                }
                "addons" => {
                    let message = "Travis fills known_hosts from ssh-keyscan";
                    for (key, _) in value.entries().filter(|(it, _)| &***it == "ssh_known_hosts") {
                        self.scanner.report(Rule::KeyscanTrusted, key.span(), message);
                    }
                    self.item(value, inner);
                }
                "that" | "failed_when" | "when" => {
                    if value.one_or_many().filter_map(Item::text).any(compares_output_with_pin) {
                        self.scanner.keyscans.compare_latest();
                    }
                    // A test is text, but CircleCI's `when` holds steps.
                    let steps = value.one_or_many().filter(|it| it.entries().next().is_some());
                    steps.for_each(|step| self.item(step, inner));
                }
                "powershell" | "pwsh" => self.item(value, Place { is_foreign: true, ..outer }),
                key if value.entries().next().is_none() && is_prose(key) => {}
                _ => self.item(value, inner),
            }
        }
        // A comparison in one job excuses no scan in another.
        if mapping.get("runs-on").is_some() {
            self.scanner.report_keyscans();
        }
    }

    fn variable(&mut self, name: &Text, value: &Item) {
        if let Some(text) = value.text() {
            self.setting(name, text, false);
        }
        if self.is_relevant && !is_prose(name) && !is_inert_variable(name) {
            self.item(value, Place::default());
        }
    }

    fn setting(&mut self, name: &Text, value: &Text, may_be_ssh_option: bool) {
        if self.is_relevant
            && name.contains(['h', 'H'])
            && (!value.contains(' ') || value.contains('{'))
            && is_relevant(&format!("{}: {}", &**name, &**value))
        {
            let value = self.scanner.value_of(name, value);
            self.scanner.named_setting(name, &value);
            self.scanner.switches(&Text::joined(&[name.clone(), value.clone()], ": "));
            if may_be_ssh_option {
                self.scanner.option_by_another_name(name, &value);
            }
        }
    }
}
