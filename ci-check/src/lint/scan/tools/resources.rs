//! Terraform's and Pulumi's connections, which check no host key unless they are given one.

use crate::lint::keyword::Keyword;
use crate::lint::rule::Rule;
use crate::lint::scan::text::Text;
use crate::lint::scan::tree::{Item, is_null};
use crate::lint::scan::{Scanner, pattern};

pub const KEYWORDS: [Keyword; 2] = [
    Keyword::new("provisioner").as_in(r#"\bconnection(\s*\{|"\s*:\s*[\[{])"#),
    Keyword::new("command:remote:"),
];

/// A `connection` block.
struct Connection {
    keyword: Text,
    /// Those of its arguments that have a value.
    arguments: Vec<String>,
    is_winrm: bool,
}

impl Connection {
    /// A provisioner's block adds to that of its resource.
    fn lacks(&self, inherited: Option<&Self>) -> Option<&'static str> {
        let blocks = || inherited.into_iter().chain([self]);
        let has = |name| blocks().any(|it| it.arguments.iter().any(|argument| argument == name));
        if blocks().any(|it| it.is_winrm) {
            None
        } else if !has("host_key") {
            Some("host_key")
        } else {
            (has("bastion_host") && !has("bastion_host_key")).then_some("bastion_host_key")
        }
    }

    fn in_hcl(keyword: Text, body: &str) -> Self {
        let arguments = pattern!(r"(\w+)\s*=\s*([^\s}]+)").captures_iter(body);
        let given = arguments.filter(|it| !matches!(&it[2], "null" | "\"\""));
        Self {
            keyword,
            arguments: given.map(|it| it[1].into()).collect(),
            is_winrm: pattern!(r#"\btype\s*=\s*"winrm""#).is_match(body),
        }
    }

    fn in_json(holder: &Item) -> Option<Self> {
        let (keyword, block) = holder.entries().find(|(key, _)| &***key == "connection")?;
        let block = block.items().first().unwrap_or(block);
        let given = block.entries().filter(|(name, _)| is_given(block, name));
        Some(Self {
            keyword: keyword.clone(),
            arguments: given.map(|(name, _)| name.to_string()).collect(),
            is_winrm: block.text_at("type").is_some_and(|it| &**it == "winrm"),
        })
    }
}

fn is_given(mapping: &Item, key: &str) -> bool {
    mapping.get(key).is_some_and(|value| value.text().is_none_or(|it| !is_null(it)))
}

impl Scanner<'_> {
    /// `provisioners` are those that connect, each with its own block if it has one.
    fn terraform_resource(
        &mut self,
        shared: Option<Connection>,
        provisioners: &[Option<Connection>],
    ) {
        for own in provisioners {
            let Some(connection) = own.as_ref().or(shared.as_ref()) else { continue };
            if let Some(argument) = connection.lacks(shared.as_ref()) {
                let message = format!("this connection accepts any host key without `{argument}`");
                self.report(Rule::UncheckedByDefault, connection.keyword.span(), message);
            }
        }
    }

    /// `code` has no comments.
    pub(in crate::lint::scan) fn terraform_connections(&mut self, code: &Text) {
        if !code.contains("provisioner") {
            return;
        }
        let (mut shared, mut provisioners) = (None, Vec::new());
        let mut open: Vec<regex_lite::Match> = Vec::new();
        let is_provisioner = |block: &regex_lite::Match| {
            block.as_str().starts_with("provisioner") && !block.as_str().contains("local-exec")
        };
        for brace in
            pattern!(r#"\b(connection|provisioner\s+"?[\w-]+"?)\s*\{|[{}]"#).find_iter(code)
        {
            if brace.as_str() != "}" {
                provisioners.extend((open.len() == 1 && is_provisioner(&brace)).then_some(None));
                open.push(brace);
                continue;
            }
            let Some(block) = open.pop() else { continue };
            let connection = || {
                let keyword = code.slice(block.start()..block.start() + "connection".len());
                Some(Connection::in_hcl(keyword, &code[block.end()..brace.start()]))
            };
            match (&open[..], provisioners.last_mut()) {
                ([], _) => {
                    self.terraform_resource(shared.take(), &std::mem::take(&mut provisioners))
                }
                _ if !block.as_str().starts_with("connection") => {}
                ([_], _) => shared = connection(),
                ([_, outer], Some(own)) if is_provisioner(outer) => *own = connection(),
                _ => {}
            }
        }
    }

    /// Judges a resource in Terraform's JSON or in Pulumi's YAML.
    pub(in crate::lint::scan) fn resource(&mut self, resource: &Item) {
        if let Some(blocks) = resource.get("provisioner") {
            let by_type = blocks.one_or_many().flat_map(Item::entries);
            let remote = by_type.filter(|(kind, _)| matches!(&***kind, "file" | "remote-exec"));
            let own: Vec<_> = remote.map(|(_, block)| Connection::in_json(block)).collect();
            self.terraform_resource(Connection::in_json(resource), &own);
        }
        if !resource.text_at("type").is_some_and(|kind| kind.starts_with("command:remote:")) {
            return;
        }
        let properties = resource.entries_at("properties");
        let has_key = |connection| is_given(connection, "hostKey");
        for (key, connection) in properties.filter(|(key, _)| &***key == "connection") {
            let is_pinned = match connection.text() {
                // It names a variable.
                Some(_) => self.source.contains("hostKey"),
                None => has_key(connection) && connection.get("proxy").is_none_or(has_key),
            };
            if !is_pinned {
                let message = "Pulumi's remote connection, and its proxy, each accept any host \
                               key without `hostKey`";
                self.report(Rule::UncheckedByDefault, key.span(), message);
            }
        }
    }
}
