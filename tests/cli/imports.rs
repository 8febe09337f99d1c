//! The layout that docs/contributing/architecture.md describes, checked against the sources.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{Attribute, BinOp, Expr, ExprBinary, ExprMatch, ItemMod, ItemUse, Pat, UseTree};

const CRATES: [&str; 4] = ["src", "core/src", "ci-check/src", "pinned-ssh/src"];
/// Within these, a module may import only those before it.
const LAYERS: [(&str, &[&str]); 3] = [
    ("src", &["files", "report", "live", "cli"]),
    ("core/src", &["text", "secrecy", "problem", "cluster", "config", "plan", "run"]),
    (
        "core/src/plan",
        &[
            "record",
            "protocol",
            "guards",
            "phases",
            "jobs",
            "preflight",
            "queue",
            "push_keys",
            "emergency",
            "doctor",
            "displaced",
            "risks",
        ],
    ),
];

/// What one file names, less its unit tests.
#[derive(Default)]
struct Module {
    paths: Vec<Vec<String>>,
    /// Each name that it passes on, with the module that has it.
    exports: BTreeMap<String, String>,
    children: Vec<String>,
    /// The enums of matches that end in a catch-all arm.
    open_matches: Vec<String>,
    /// The enums of variants that stand on the right of `==` or `!=`.
    compared: Vec<String>,
    current_type: String,
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| attribute.path().is_ident("cfg"))
        && attributes
            .iter()
            .any(|it| it.meta.require_list().is_ok_and(|list| list.tokens.to_string() == "test"))
}

fn flatten(tree: &UseTree, prefix: &[String]) -> Vec<Vec<String>> {
    let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
    match tree {
        UseTree::Path(path) => flatten(&path.tree, &with(&path.ident)),
        UseTree::Name(name) => vec![with(&name.ident)],
        UseTree::Rename(rename) => vec![with(&rename.ident)],
        UseTree::Glob(_) => vec![prefix.to_vec()],
        UseTree::Group(group) => group.items.iter().flat_map(|it| flatten(it, prefix)).collect(),
    }
}

fn enum_of(pattern: &Pat) -> Option<String> {
    let path = match pattern {
        Pat::Or(cases) => return enum_of(&cases.cases[0]),
        Pat::Path(it) => &it.path,
        Pat::Struct(it) => &it.path,
        Pat::TupleStruct(it) => &it.path,
        _ => return None,
    };
    Some(path.segments.iter().rev().nth(1)?.ident.to_string())
}

impl Visit<'_> for Module {
    fn visit_item_mod(&mut self, item: &ItemMod) {
        if !is_for_tests(&item.attrs) {
            self.children.push(item.ident.to_string());
        }
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        for path in flatten(&item.tree, &[]) {
            self.exports.insert(path[path.len() - 1].clone(), path[0].clone());
            self.paths.push(path);
        }
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        if let syn::Type::Path(it) = &*item.self_ty {
            self.current_type = it.path.segments[0].ident.to_string();
        }
        visit::visit_item_impl(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|it| it.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_expr_binary(&mut self, expression: &ExprBinary) {
        if let (BinOp::Eq(_) | BinOp::Ne(_), Expr::Path(it)) = (expression.op, &*expression.right) {
            self.compared
                .extend(it.path.segments.iter().rev().nth(1).map(|it| it.ident.to_string()));
        }
        visit::visit_expr_binary(self, expression);
    }

    fn visit_expr_match(&mut self, expression: &ExprMatch) {
        let arms = || expression.arms.iter();
        if arms().any(|arm| matches!(arm.pat, Pat::Wild(_) | Pat::Ident(_)) && arm.guard.is_none())
        {
            let named = arms().filter_map(|arm| enum_of(&arm.pat));
            let named =
                named.map(|name| if name == "Self" { self.current_type.clone() } else { name });
            self.open_matches.extend(named.collect::<Vec<_>>());
        }
        visit::visit_expr_match(self, expression);
    }
}

/// The keys are the files' paths, without `.rs` or `/mod.rs`.
fn modules() -> BTreeMap<String, Module> {
    let mut modules = BTreeMap::new();
    let mut waiting: Vec<_> = CRATES.map(String::from).into();
    while let Some(name) = waiting.pop() {
        let files = [".rs", "/mod.rs", "/main.rs", "/lib.rs"].map(|end| format!("{name}{end}"));
        let read = |file| fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).ok();
        let mut module = Module::default();
        module.visit_file(&syn::parse_file(&files.iter().find_map(read).unwrap()).unwrap());
        waiting.extend(module.children.iter().map(|child| format!("{name}/{child}")));
        modules.insert(name, module);
    }
    modules
}

fn resolve(modules: &BTreeMap<String, Module>, from: &str, path: &[String]) -> Option<String> {
    let mut at = match path[0].as_str() {
        "crate" => (*CRATES.iter().find(|root| from.starts_with(*root))?).to_owned(),
        "super" => from.to_owned(),
        _ => return None,
    };
    for name in path.iter().filter(|name| *name != "crate") {
        if name == "super" {
            at.truncate(at.rfind('/')?);
            continue;
        }
        // Follow a name that is passed on to the module that has it.
        let module = &modules[&at];
        let child = module
            .children
            .iter()
            .find(|child| *child == name || module.exports.get(name) == Some(child));
        let Some(child) = child else { break };
        at = format!("{at}/{child}");
    }
    Some(at)
}

/// Imports between the children of one module, each with a file that makes it.
fn sibling_imports() -> BTreeMap<(String, String), String> {
    let (modules, mut imports) = (modules(), BTreeMap::new());
    for (from, module) in &modules {
        for to in module.paths.iter().filter_map(|path| resolve(&modules, from, path)) {
            let (ours, theirs): (Vec<_>, Vec<_>) =
                (from.split('/').collect(), to.split('/').collect());
            if let Some(fork) = ours.iter().zip(&theirs).position(|(a, b)| a != b) {
                imports.insert((ours[..=fork].join("/"), theirs[..=fork].join("/")), from.clone());
            }
        }
    }
    assert!(imports.len() > 200, "only {} imports were found", imports.len());
    imports
}

#[test]
fn imports_go_down_the_layers() {
    let mut upwards = Vec::new();
    for ((from, to), file) in sibling_imports() {
        for (parent, layers) in LAYERS {
            let rank = |module: &str| {
                let name = module
                    .strip_prefix(parent)?
                    .strip_prefix('/')
                    .filter(|it| !it.contains('/'))?;
                Some(
                    layers
                        .iter()
                        .position(|it| *it == name)
                        .unwrap_or_else(|| panic!("{module} has no layer")),
                )
            };
            upwards.extend((rank(&from) < rank(&to)).then(|| format!("{file} imports {to}")));
        }
    }
    assert_eq!(upwards, [""; 0]);
}

#[test]
fn no_modules_import_each_other() {
    let mut imports = sibling_imports();
    // What is left once nothing more can be peeled off either end is a cycle.
    loop {
        let (importers, imported): (BTreeSet<_>, BTreeSet<_>) = imports.keys().cloned().unzip();
        let before = imports.len();
        imports.retain(|(from, to), _| importers.contains(to) && imported.contains(from));
        if imports.len() == before {
            break;
        }
    }
    assert!(imports.is_empty(), "{imports:#?}");
}

#[test]
fn no_match_on_a_job_goal_action_or_fact_has_a_catch_all_arm() {
    let is_closed =
        |name: &&String| ["Job", "Goal", "GoalState", "Action", "Fact"].contains(&name.as_str());
    let modules = modules();
    let open =
        modules.iter().filter(|(_, module)| module.open_matches.iter().any(|it| is_closed(&it)));
    assert_eq!(open.map(|(name, _)| name).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn nothing_is_compared_with_a_job_or_a_goal() {
    let modules = modules();
    let compares = |kind: &str| {
        let found =
            modules.iter().filter(|(_, module)| module.compared.iter().any(|it| it == kind));
        found.map(|(name, _)| name).collect::<Vec<_>>()
    };
    assert!(!compares("Role").is_empty());
    assert_eq!([compares("Job"), compares("Goal")].concat(), [""; 0]);
}

#[test]
fn phases_do_not_know_their_callers() {
    let modules = modules();
    let phases = modules.iter().filter(|(name, _)| name.starts_with("core/src/plan/phases/"));
    // A service's `Mode::Job` is another thing.
    let is_caller =
        |path: &Vec<String>| path[0] != "Mode" && path.iter().any(|it| it == "Job" || it == "Goal");
    let knowing = phases.filter(|(_, module)| module.paths.iter().any(is_caller));
    assert_eq!(knowing.map(|(name, _)| name).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_planner_depends_on_nothing_that_does_io() {
    let manifest: toml::Table = include_str!("../../core/Cargo.toml").parse().unwrap();
    let dependencies = manifest["dependencies"].as_table().unwrap();
    let pure = "derive_more http icu_properties ipnet jiff pinned-ssh regex-lite serde serde_json \
                shlex smart-default ssh-key strsim toml";
    assert_eq!(dependencies.keys().collect::<Vec<_>>(), pure.split(' ').collect::<Vec<_>>());
    assert_eq!(dependencies["pinned-ssh"]["default-features"].as_bool(), Some(false));
}
