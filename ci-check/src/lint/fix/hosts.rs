//! The hosts that a job connects to, as arguments for `ci-check pin`.
//!
//! What only GitHub knows, such as a secret, becomes a shell variable of the same name.

use std::collections::{BTreeSet, HashMap};

use regex_lite::Captures;

use crate::lint::scan::names::{program, unwrapped};
use crate::lint::scan::pattern;

/// Nothing is this long in real use, and variables that repeat each other would grow without end.
const LONGEST_VALUE: usize = 2048;
pub const UNKNOWN: &str = "${HOST}";

#[derive(Clone, Default)]
pub struct Variables(HashMap<String, String>);

impl Variables {
    pub fn set(&mut self, name: &str, value: &str) {
        let value = self.filled_in(value);
        if value.len() <= LONGEST_VALUE && !value.contains(['(', '`']) {
            self.0.insert(name.into(), value);
        }
    }

    /// The text without quotes, and with each variable as its value or as `${NAME}`.
    pub fn filled_in(&self, text: &str) -> String {
        let variable = pattern!(
            r"\$\{\{[^}]*?(?:(env)|secrets|vars|inputs|outputs|matrix)\.([\w-]+).*?\}\}|\$\{\{.*?\}\}|\$+[{(](\w+)(?:[:-][^}]*)?[})]|\$+(\w+)"
        );
        let value = |found: &Captures| {
            let name = (2..=4).find_map(|it| found.get(it)).map_or("VALUE", |it| it.as_str());
            let is_ours = found.get(1).is_some() || found.get(2).is_none();
            let known = self.0.get(name).filter(|_| is_ours).cloned();
            known.unwrap_or_else(|| format!("${{{}}}", name.replace('-', "_")))
        };
        variable.replace_all(text, value).replace(['"', '\'', '\\'], "").trim().into()
    }
}

/// `HOST` or `HOST:PORT`, if nothing in it has another meaning to a shell.
pub fn endpoint(destination: &str, port: Option<&str>) -> Option<String> {
    let host = destination.rsplit('@').next()?;
    let is_plain = |text: &str| {
        pattern!(r"^(\w|\$\{[A-Za-z_]\w*\})([\w.-]|\$\{[A-Za-z_]\w*\})*$").is_match(text)
    };
    match port.filter(|port| *port != "22" && is_plain(port)) {
        Some(port) => is_plain(host).then(|| format!("{host}:{port}")),
        None => is_plain(host).then(|| host.into()),
    }
}

/// What a command connects to. Its words have been filled in.
fn destinations(words: &[&str]) -> Vec<String> {
    let words = unwrapped(words);
    let address =
        pattern!(r"^(?:ssh://(?:[^@/]+@)?([^:/]+)(?::(\w+|\$\{\w+\}))?(?:/|$)|[^@/]+@([^:/]+):)");
    let is_address = |word: &&&str| word.starts_with("ssh://") || words.contains(&"git");
    let addresses = words.iter().filter(is_address).filter_map(|word| address.captures(word));
    let addresses = addresses.filter_map(|it| {
        endpoint(it.get(1).or(it.get(3))?.as_str(), it.get(2).map(|it| it.as_str()))
    });
    let jumps = words.windows(2).filter(|pair| pair[0] == "-J").flat_map(|pair| pair[1].split(','));
    let jumps = jumps.filter_map(with_port);
    addresses.chain(jumps).chain(operand_hosts(words)).collect()
}

/// The same for a destination that may end in `:PORT`.
pub fn with_port(destination: &str) -> Option<String> {
    let (host, port) = destination.split_once(':').unzip();
    endpoint(host.unwrap_or(destination), port)
}

fn operand_hosts(words: &[&str]) -> Vec<String> {
    let is_client =
        |it: &&str| matches!(program(it), "ssh" | "scp" | "sftp" | "rsync" | "ssh-keyscan");
    let start = words.iter().position(is_client).filter(|at| *at == 0 || words[0] == "sshpass");
    let Some([client, arguments @ ..]) = start.map(|start| &words[start..]) else {
        return Vec::new();
    };
    let client = program(client);
    let (port_flag, with_value) = match client {
        "ssh-keyscan" => ("-p", "fpTt"),
        "scp" | "sftp" => ("-P", "bcFiJloPS"),
        _ => ("-p", "bcDEFIiJLlmOopRSW"),
    };
    let takes_value = |flag: &str| {
        flag == "--chown"
            || (flag.starts_with('-')
                && flag.len() < 4
                && flag.ends_with(|c| with_value.contains(c)))
    };
    let is_operand = |at: &usize| {
        !(arguments[*at].starts_with('-') || (*at > 0 && takes_value(arguments[at - 1])))
    };
    let operands: Vec<_> = (0..arguments.len()).filter(is_operand).collect();
    let (hosts, options): (Vec<&str>, _) = match client {
        "ssh-keyscan" => {
            (operands.iter().flat_map(|at| arguments[*at].split(',')).collect(), arguments)
        }
        "scp" | "rsync" => {
            let remote = operands.iter().filter_map(|at| Some(arguments[*at].split_once(':')?.0));
            (remote.collect(), arguments)
        }
        // What follows the destination is the remote command.
        _ => match operands
            .iter()
            .take(3)
            .find(|at| arguments[**at].contains('@'))
            .or(operands.first())
        {
            Some(at) => (vec![arguments[*at]], &arguments[..arguments.len().min(at + 3)]),
            None => return Vec::new(),
        },
    };
    let port = options.iter().enumerate().find_map(|(at, word)| {
        let attached =
            word.strip_prefix(port_flag).or(word.trim_start_matches("-o").strip_prefix("Port="))?;
        let port = if attached.is_empty() { *options.get(at + 1)? } else { attached };
        pattern!(r"^(\d+|\$\{\w+\})$").is_match(port).then_some(port)
    });
    hosts.into_iter().filter_map(|host| endpoint(host, port)).collect()
}

/// The hosts that `host` stands for, if it holds the variable of a loop over plain words.
fn in_each_round(host: &str, loops: &HashMap<String, String>) -> Option<Vec<String>> {
    let mut variables = pattern!(r"\$\{(\w+)\}").captures_iter(host);
    let (variable, list) = variables.find_map(|it| Some((it.get(0)?, loops.get(&it[1])?)))?;
    // An unknown list could be several hosts, which one argument cannot hold.
    let is_known = list.len() <= LONGEST_VALUE && !pattern!(r"^\$\S*$").is_match(list);
    let hosts = list.split_whitespace().map(|it| with_port(&host.replace(variable.as_str(), it)));
    is_known.then(|| hosts.collect())?
}

/// Gathers the hosts of one job or one script.
#[derive(Default)]
pub struct Hosts {
    found: BTreeSet<String>,
    /// The names that an ssh config gives, which no pin is under.
    aliases: BTreeSet<String>,
}

impl Hosts {
    pub fn add(&mut self, hosts: impl IntoIterator<Item = String>) {
        self.found.extend(hosts);
    }

    pub fn read_statements(&mut self, statements: &[String], variables: &mut Variables) {
        let assignment = pattern!(r#"(?s)^(\w+)=("[^"]*"|'[^']*'|\$\{\{.*?\}\}|\S*)$"#);
        let spaced = pattern!(r#"(-o ?["']\w+) +"#);
        let mut loops = HashMap::new();
        for statement in statements {
            if let Some(found) = assignment.captures(statement) {
                variables.set(&found[1], &found[2]);
            } else if let Some(found) = pattern!(r"^for (\w+) in ([^;\n]*)").captures(statement) {
                loops.insert(found[1].to_owned(), variables.filled_in(&found[2]));
                variables.0.remove(&found[1]);
            } else {
                let command = variables.filled_in(&spaced.replace_all(statement, "$1="));
                let hosts = destinations(&command.split_whitespace().collect::<Vec<_>>());
                for host in hosts {
                    self.add(in_each_round(&host, &loops).unwrap_or_else(|| vec![host]));
                }
            }
        }
    }

    /// Reads any ssh config or inventory that the text writes.
    pub fn read_config(&mut self, text: &str, variables: &Variables) {
        let text = variables.filled_in(&text.replace("\\n", "\n"));
        let inventory = pattern!(r"\bansible_(?:ssh_)?host[ =:]+(\S+)(?:.*\bansible_port=(\S+))?")
            .captures_iter(&text);
        self.add(inventory.filter_map(|it| endpoint(&it[1], it.get(2).map(|it| it.as_str()))));
        for block in text.split("Host ").skip(1) {
            let value =
                |pattern: &regex_lite::Regex| Some(pattern.captures(block)?.get(1)?.as_str());
            if let Some(host) = value(pattern!(r"(?i)\bHostName[ =]+(\S+)")) {
                let alias = block.split_whitespace().next().filter(|alias| *alias != host);
                self.aliases.extend(alias.map(String::from));
                self.add(endpoint(host, value(pattern!(r"\bPort[ =]+(\S+)"))));
            }
        }
    }

    pub fn all(&self) -> BTreeSet<String> {
        self.found.difference(&self.aliases).cloned().collect()
    }
}
