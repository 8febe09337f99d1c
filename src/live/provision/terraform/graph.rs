//! Which blocks of the configuration depend on which.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;
use swarmctl_core::plan::protocol::Address;
use swarmctl_core::problem::{Cause, Problem};

use super::json;
use crate::live::items;

static EDGE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\s*"((?:\\.|[^"\\])*)" -> "((?:\\.|[^"\\])*)""#)
        .expect("the pattern is constant")
});

/// Its edges may lead through locals, variables, outputs and data sources.
#[derive(Clone, Default)]
pub struct Graph {
    needs: BTreeMap<String, BTreeSet<String>>,
    needed_by: BTreeMap<String, BTreeSet<String>>,
}

fn is_resource(name: &str) -> bool {
    let parts: Vec<_> = name.split('.').collect();
    let mut own = &parts[..];
    while let ["module", _, rest @ ..] = own {
        own = rest;
    }
    matches!(own, [kind, _] if !["var", "local", "output", "check"].contains(kind))
        && !name.contains([' ', '['])
}

fn reachable<'a>(edges: &'a BTreeMap<String, BTreeSet<String>>, from: &'a str) -> BTreeSet<String> {
    let (mut seen, mut next) = (BTreeSet::new(), vec![from]);
    while let Some(name) = next.pop() {
        let neighbours = edges.get(name).into_iter().flatten().map(String::as_str);
        next.extend(neighbours.filter(|it| seen.insert(*it)));
    }
    seen.into_iter().filter(|name| is_resource(name)).map(str::to_owned).collect()
}

impl Graph {
    /// Reads the output of `terraform graph`. Anything else would read as a graph in which nothing
    /// depends on a server.
    pub fn read(dot: &str) -> Result<Self, Problem> {
        let mut lines = dot.lines().skip_while(|line| !line.starts_with("digraph"));
        if !lines.any(|line| line.trim_end() == "}") {
            return Err(Cause::Terraform.problem(
                "`terraform graph` gave no whole graph",
                "`terraform.command` must be the program itself, or a wrapper that passes every \
                 subcommand on",
            ));
        }
        Ok(Self::parse(dot))
    }

    /// OpenTofu and Terraform before 1.7 add words to each name.
    fn parse(dot: &str) -> Self {
        let name = |text: &str| {
            text.trim_start_matches("[root] ").trim_end_matches(" (expand)").to_owned()
        };
        let mut graph = Self::default();
        for edge in dot.lines().filter_map(|line| EDGE.captures(line)) {
            graph.add(name(&edge[1]), name(&edge[2]));
        }
        graph
    }

    /// The state still knows what depended on a block that has been deleted from the files.
    pub fn with_state(mut self, state: &Value) -> Self {
        for (address, resource) in json::resources(state) {
            for needed in items(&resource["depends_on"]).filter_map(Value::as_str) {
                self.add(Address::of(address).block, Address::of(needed).block);
            }
        }
        self
    }

    fn add(&mut self, from: String, to: String) {
        self.needs.entry(from.clone()).or_default().insert(to.clone());
        self.needed_by.entry(to).or_default().insert(from);
    }

    /// The resources that a block depends on, at any depth.
    pub fn needs(&self, block: &str) -> BTreeSet<String> {
        reachable(&self.needs, block)
    }

    pub fn dependents(&self, block: &str) -> BTreeSet<String> {
        reachable(&self.needed_by, block)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_graph_that_is_missing_or_cut_short_is_an_error() {
        let whole = "digraph G {\n  subgraph \"m\" {\n  }\n  \"x_ip.a\" -> \"x_vm.m\";\n}\n";
        assert_eq!(Graph::read(whole).unwrap().dependents("x_vm.m").len(), 1);
        for dot in ["", "Usage: wrapper plan|apply\n", &whole[..34]] {
            assert!(Graph::read(dot).is_err(), "{dot}");
        }
    }

    #[test]
    fn dependents_are_found_through_outputs_locals_and_data_sources() {
        let graph = Graph::parse(
            r#"digraph {
            "[root] module.a.x_vm.m (expand)" [label = "module.a.x_vm.m", shape = "box"]
            "[root] module.a.x_vm.m (expand)" -> "[root] provider[\"registry.opentofu.org/x/x\"]"
            "[root] module.a.output.ids (expand)" -> "[root] module.a.x_vm.m (expand)"
            "[root] module.a (close)" -> "[root] module.a.output.ids (expand)"
            "[root] local.ids (expand)" -> "[root] module.a.output.ids (expand)"
            "data.x_image.last" -> "local.ids"
            "x_firewall.all" -> "data.x_image.last";
            "[root] root" -> "[root] x_firewall.all (expand)"
            }"#,
        );
        assert_eq!(graph.dependents("module.a.x_vm.m"), ["x_firewall.all".to_owned()].into());
        assert_eq!(graph.needs("x_firewall.all"), ["module.a.x_vm.m".to_owned()].into());
    }
}
