//! The hosts that a job connects to, as arguments for `ci-check pin`.

use std::collections::BTreeSet;

use super::script::Statement;
use super::variables::Variables;
use crate::lint::scan::names::{is_among, program, unwrapped};
use crate::lint::scan::pattern;

/// This stands for the hosts that the text does not show.
pub const UNKNOWN: &str = "${HOST}";
const GIT_SERVERS: &str = "github.com gitlab.com bitbucket.org";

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

/// What a command connects to, or `None` for a host that cannot be told. It has been filled in.
fn destinations(command: &str) -> Vec<Option<String>> {
    let words: Vec<_> = command.split_whitespace().collect();
    let words = unwrapped(&words);
    let address =
        pattern!(r"^(?:ssh://(?:[^@/]+@)?([^:/]+)(?::(\w+|\$\{\w+\}))?(?:/|$)|[^@/]+@([^:/]+):)");
    let is_address = |word: &&&str| word.starts_with("ssh://") || words.contains(&"git");
    let addresses = words.iter().filter(is_address).filter_map(|word| address.captures(word));
    let addresses = addresses
        .map(|it| endpoint(it.get(1).or(it.get(3))?.as_str(), it.get(2).map(|it| it.as_str())));
    let jumps = words.windows(2).filter(|pair| pair[0] == "-J").flat_map(|pair| pair[1].split(','));
    let jumps = jumps.map(with_port);
    addresses.chain(jumps).chain(operand_hosts(words)).collect()
}

/// The same for a destination that may end in `:PORT`.
pub fn with_port(destination: &str) -> Option<String> {
    let (host, port) = destination.split_once(':').unzip();
    endpoint(host.unwrap_or(destination), port)
}

fn operand_hosts(words: &[&str]) -> Vec<Option<String>> {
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
        // Its hosts come from a file or a pipe.
        "ssh-keyscan" if operands.is_empty() => return vec![None],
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
    hosts.into_iter().map(|host| endpoint(host, port)).collect()
}

/// Gathers the hosts of one job or one script.
#[derive(Default)]
pub struct Hosts {
    found: BTreeSet<String>,
    /// The names that an ssh config gives, which no pin is under.
    aliases: BTreeSet<String>,
    has_unknown: bool,
    runs_ansible: bool,
    /// A scan or an inventory names servers, and so most likely all of them.
    has_list: bool,
}

impl Hosts {
    pub fn add(&mut self, hosts: impl IntoIterator<Item = String>) {
        self.found.extend(hosts);
    }

    /// Returns whether one of them is a known server.
    fn add_cases(&mut self, hosts: Vec<Option<String>>, variables: &Variables) -> bool {
        let cases = |host: Option<String>| match host {
            Some(host) => variables.cases_of(&host).iter().map(|it| with_port(it)).collect(),
            None => vec![None],
        };
        let hosts: Vec<_> = hosts.into_iter().flat_map(cases).collect();
        self.has_unknown |= hosts.contains(&None);
        let has_server = hosts.iter().flatten().any(|it| !is_among(GIT_SERVERS, it));
        self.add(hosts.into_iter().flatten());
        has_server
    }

    pub fn read_statements(&mut self, statements: &[Statement], variables: &mut Variables) {
        let assignment = pattern!(
            r#"(?s)^(\w+)=(?:\(([^()]*)\)|("[^"]*"|'[^']*'|\$\{\{.*?\}\}|\$\(.*\)|\S*))$"#
        );
        for Statement { text, is_conditional } in statements {
            if let Some(found) = assignment.captures(text) {
                let value = found.get(2).or(found.get(3)).map_or("", |it| it.as_str());
                let set = if *is_conditional { Variables::may_set } else { Variables::set };
                set(variables, &found[1], value);
            } else if let Some(found) = pattern!(r"^for (\w+) in ([^;\n]*)").captures(text) {
                variables.set_each(&found[1], &found[2]);
            } else {
                self.read_command(text, variables);
            }
        }
    }

    fn read_command(&mut self, command: &str, variables: &Variables) {
        // Once the quotes are gone, nothing tells where such a command ends.
        let proxy = pattern!(
            r#"(?i)ProxyCommand=(?:"([^"]*)"|'([^']*)')|"ProxyCommand[ =]([^"]*)"|'ProxyCommand[ =]([^']*)'"#
        );
        let proxies =
            proxy.captures_iter(command).filter_map(|it| it.iter().skip(1).find_map(|it| it));
        let own = proxy.replace_all(command, "ProxyCommand=ssh");
        for command in proxies.map(|it| it.as_str()).chain([&*own]) {
            let command = pattern!(r#"(-o ?["']\w+) +"#).replace_all(command, "$1=");
            let has_server =
                self.add_cases(destinations(&variables.filled_in(&command)), variables);
            self.has_list |= has_server && command.contains("ssh-keyscan");
            self.runs_ansible |= command.contains("ansible-playbook");
        }
    }

    /// Reads any ssh config or inventory that the text writes.
    pub fn read_config(&mut self, text: &str, variables: &Variables) {
        let text = variables.filled_in(&text.replace("\\n", "\n"));
        let inventory = pattern!(r"\bansible_(?:ssh_)?host[ =:]+(\S+)(?:.*\bansible_port=(\S+))?")
            .captures_iter(&text)
            .map(|it| endpoint(&it[1], it.get(2).map(|it| it.as_str())));
        self.has_list |= self.add_cases(inventory.collect(), variables);
        let jumps = pattern!(r"(?i)\bProxyJump[ =]+(\S+)").captures_iter(&text);
        for jump in jumps.filter(|it| &it[1] != "none") {
            self.add_cases(jump[1].split(',').map(with_port).collect(), variables);
        }
        for proxy in
            pattern!(r"(?im)^(?:\s*echo)?\s*ProxyCommand[ =]+([^>\n]*)").captures_iter(&text)
        {
            self.add_cases(destinations(&proxy[1]), variables);
        }
        for block in text.split("Host ").skip(1) {
            let value =
                |pattern: &regex_lite::Regex| Some(pattern.captures(block)?.get(1)?.as_str());
            if let Some(host) = value(pattern!(r"(?i)\bHostName[ =]+(\S+)")) {
                let alias = block.split_whitespace().next().filter(|alias| *alias != host);
                self.aliases.extend(alias.map(String::from));
                let host = endpoint(host, value(pattern!(r"\bPort[ =]+(\S+)")));
                self.add_cases(vec![host], variables);
            }
        }
    }

    pub fn all(&self) -> BTreeSet<String> {
        // Ansible's hosts are in an inventory, which the job need not show.
        let lacks_some = (self.has_unknown || self.runs_ansible) && !self.has_list;
        let known = self.found.difference(&self.aliases).cloned();
        known.chain(lacks_some.then(|| UNKNOWN.into())).collect()
    }
}
