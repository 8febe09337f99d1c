//! A saved plan, as `show -json` gives it. It holds private keys, so no error quotes it.
//!
//! Both programs leave out an empty list. The guard would pass a plan whose changes went unread,
//! so whatever is there must have its documented shape.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use swarmctl_core::plan::record::{Change, Verb};
use swarmctl_core::problem::{Cause, Fault};

/// What Hetzner, Google, Alibaba, Exoscale, AWS, Proxmox and Scaleway call delete protection.
const PROTECTIONS: [&str; 6] = [
    "delete_protection",
    "deletion_protection",
    "destroy_protected",
    "disable_api_termination",
    "protection",
    "protected",
];

type Object = BTreeMap<String, IgnoredAny>;

#[derive(Deserialize)]
pub struct Plan {
    format_version: String,
    /// A state has none, so this tells a plan without changes from something else.
    #[serde(rename = "planned_values")]
    _planned_values: Object,
    #[serde(default)]
    errored: bool,
    #[serde(default)]
    resource_changes: Vec<Resource>,
    #[serde(default)]
    action_invocations: Vec<Invocation>,
    #[serde(default)]
    output_changes: BTreeMap<String, Planned>,
    pub configuration: Configuration,
    #[serde(rename = "prior_state")]
    _prior_state: Option<State>,
}

#[derive(Deserialize)]
pub struct Resource {
    pub address: String,
    mode: String,
    deposed: Option<String>,
    change: Planned,
}

#[derive(Deserialize)]
struct Planned {
    actions: Vec<String>,
    /// Its attributes are the provider's own.
    #[serde(default)]
    before: Value,
    importing: Option<Object>,
    #[serde(default)]
    replace_paths: Vec<Vec<Value>>,
}

#[derive(Deserialize)]
struct Invocation {
    address: String,
}

#[derive(Deserialize)]
pub struct Configuration {
    pub root_module: Module,
}

#[derive(Deserialize)]
pub struct Module {
    #[serde(default)]
    pub resources: Vec<Block>,
    #[serde(default)]
    pub module_calls: BTreeMap<String, Call>,
}

#[derive(Deserialize)]
pub struct Block {
    pub address: String,
    #[serde(default)]
    pub provisioners: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct Call {
    pub module: Module,
}

/// The frame around the providers' attributes. A resource that went unread would count as absent,
/// and an absent server may be created.
#[derive(Deserialize)]
#[expect(dead_code, reason = "only the shape is checked")]
struct State {
    format_version: String,
    values: Option<StateValues>,
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "only the shape is checked")]
struct StateValues {
    root_module: StateModule,
    #[serde(default)]
    outputs: BTreeMap<String, Object>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateModule {
    resources: Vec<StateResource>,
    child_modules: Vec<StateModule>,
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "only the shape is checked")]
struct StateResource {
    address: String,
    mode: String,
    values: Option<Object>,
    #[serde(default)]
    tainted: bool,
    #[serde(default)]
    depends_on: Vec<String>,
}

fn unreadable(what: &str, why: &str) -> Fault {
    let message = format!("Terraform's {what} cannot be read: {why}");
    let hint = "`terraform.command` must be the program itself, or a wrapper that leaves its \
                output as it is; if it is a new release, upgrade swarmctl";
    Cause::Terraform.problem(message, hint).permanent()
}

fn typed<T: DeserializeOwned>(what: &str, json: &Value) -> Result<T, Fault> {
    serde_path_to_error::deserialize(json).map_err(|error| {
        let why = error.inner().to_string();
        // Any other message may quote the value.
        let why = if why.starts_with("missing field") { &why } else { "a value of the wrong type" };
        unreadable(what, &format!("{why} at `{}`", error.path()))
    })
}

/// A new major version may give the same fields another meaning.
fn require_known_format(what: &str, version: &str) -> Result<(), Fault> {
    match version.split('.').next() {
        Some("0" | "1") => Ok(()),
        _ => Err(unreadable(what, "its `format_version` is not 1")),
    }
}

pub fn require_state(json: &Value) -> Result<(), Fault> {
    require_known_format("state", &typed::<State>("state", json)?.format_version)
}

impl Resource {
    pub fn change(&self) -> Option<Change> {
        let actions: Vec<_> = self.change.actions.iter().map(String::as_str).collect();
        let action = match actions[..] {
            _ if self.change.importing.is_some() => Verb::Other("import".into()),
            ["no-op" | "read"] => return None,
            ["create"] => Verb::Create,
            ["update"] => Verb::Update,
            ["delete", "create"] | ["create", "delete"] => Verb::Replace,
            ["delete"] if self.deposed.is_some() => Verb::DeleteDeposed,
            ["delete"] => Verb::Delete,
            _ => Verb::Other(actions.join("+")),
        };
        Some(Change { address: self.address.clone(), action })
    }

    /// The attributes whose change forces its replacement.
    pub fn forced_by(&self) -> Vec<String> {
        let paths = self.change.replace_paths.iter();
        paths.filter_map(|path| Some(path.first()?.as_str()?.to_owned())).collect()
    }

    /// OpenTofu lists an ephemeral resource in every plan. Like a data source, it is only read.
    fn is_only_read(&self) -> bool {
        match (self.mode.as_str(), &self.change.actions[..]) {
            ("ephemeral", [action]) => matches!(action.as_str(), "open" | "no-op"),
            ("data", _) => self.change().is_none(),
            _ => false,
        }
    }
}

impl Plan {
    pub fn read(json: &Value) -> Result<Self, Fault> {
        let plan: Self = typed("plan", json)?;
        require_known_format("plan", &plan.format_version)?;
        if plan.errored {
            return Err(unreadable("plan", "it says that planning has failed"));
        }
        Ok(plan)
    }

    /// All that an apply could change, whether this one does or not.
    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.resource_changes.iter().filter(|resource| !resource.is_only_read())
    }

    pub fn managed_resources(&self) -> impl Iterator<Item = &Resource> {
        self.resources().filter(|resource| resource.mode != "data")
    }

    pub fn changes(&self) -> Vec<Change> {
        let invocations = self.action_invocations.iter().map(|action| Change {
            address: action.address.clone(),
            action: Verb::Other("invoke".into()),
        });
        self.resources().filter_map(Resource::change).chain(invocations).collect()
    }

    pub fn changes_outputs(&self) -> bool {
        self.output_changes.values().any(|output| output.actions != ["no-op"])
    }

    /// What it would destroy against a provider's protection, with the attribute that sets that.
    pub fn protected(&self) -> Vec<(String, String)> {
        let found = self.resources().filter_map(|resource| {
            let change = resource.change().filter(Change::destroys)?;
            let before = &resource.change.before;
            // AWS lifts its protection by itself under `force_destroy`.
            let is_lifted =
                |name: &str| name == "disable_api_termination" && before["force_destroy"] == true;
            let attribute =
                PROTECTIONS.into_iter().find(|name| before[name] == true && !is_lifted(name))?;
            Some((change.address, attribute.to_owned()))
        });
        found.collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::graph::Graph;
    use super::super::whole_plan;
    use super::*;

    fn resource(address: &str, actions: &[&str], before: Value) -> Value {
        let mode = if address.starts_with("ephemeral.") { "ephemeral" } else { "managed" };
        json!({ "address": address, "mode": mode, "change": { "actions": actions, "before": before } })
    }

    fn plan_of(resources: &[Value]) -> Value {
        json!({
            "format_version": "1.2", "planned_values": {}, "configuration": { "root_module": {} },
            "resource_changes": resources,
        })
    }

    #[test]
    fn protection_and_actions_are_read_from_a_plan() {
        let mut plan = plan_of(&[
            resource(
                "hcloud_server.a",
                &["delete", "create"],
                json!({ "delete_protection": true }),
            ),
            resource("hcloud_server.b", &["update"], json!({ "delete_protection": true })),
            resource("hcloud_server.c", &["delete"], json!({ "delete_protection": false })),
            resource("aws_instance.d", &["delete"], json!({ "disable_api_termination": true })),
        ]);
        plan["action_invocations"] = json!([{ "address": "action.hcloud_server_reboot.all" }]);
        let plan = Plan::read(&plan).unwrap();
        let found: Vec<_> = plan.protected().into_iter().map(|(address, _)| address).collect();
        assert_eq!(found, ["hcloud_server.a", "aws_instance.d"]);
        assert_eq!(plan.changes()[4].to_string(), "invoke action.hcloud_server_reboot.all");
    }

    #[test]
    fn opening_is_no_change_only_for_an_ephemeral_resource() {
        let plan = Plan::read(&plan_of(&[
            resource("ephemeral.random_password.a", &["open"], Value::Null),
            resource("ephemeral.random_password.b", &["delete"], Value::Null),
            resource("hcloud_server.c", &["open"], Value::Null),
        ]))
        .unwrap();
        let changes: Vec<_> = plan.changes().iter().map(Change::to_string).collect();
        assert_eq!(changes, ["delete ephemeral.random_password.b", "open hcloud_server.c"]);
        let whole = whole_plan::read(&plan, &Graph::default());
        assert_eq!(whole.resources.len(), 2);
        assert!(!whole.instances.contains_key("ephemeral.random_password.a"));
    }

    #[test]
    fn a_plan_of_another_shape_is_an_error_that_quotes_nothing() {
        let whole = plan_of(&[resource("hcloud_server.a", &["delete"], json!({}))]);
        for (pointer, value) in [
            ("", json!({})),
            ("", json!({ "format_version": "1.0", "values": { "root_module": {} } })),
            ("/format_version", json!("2.0")),
            ("/resource_changes", json!("PRIVATE")),
            ("/resource_changes", json!({ "0": whole["resource_changes"][0] })),
            ("/resource_changes/0/address", Value::Null),
            ("/resource_changes/0/change", json!({})),
            ("/resource_changes/0/change/actions", json!("PRIVATE")),
            ("/resource_changes/0/change/actions", json!(["no-op", 1])),
            ("/configuration", json!({})),
        ] {
            let mut plan = whole.clone();
            *plan.pointer_mut(pointer).unwrap() = value;
            let message = Plan::read(&plan).err().expect(pointer).problem.message;
            assert!(
                message.contains("cannot be read") && !message.contains("PRIVATE"),
                "{message}"
            );
        }
        let mut failed = whole;
        failed["errored"] = json!(true);
        assert!(Plan::read(&failed).is_err());
    }

    #[test]
    fn a_state_whose_resources_cannot_be_read_does_not_pass_for_one_without_them() {
        let state =
            |module| json!({ "format_version": "1.0", "values": { "root_module": module } });
        let server = json!({ "address": "hcloud_server.a", "mode": "managed", "values": {} });
        assert!(require_state(&state(json!({ "resources": [server] }))).is_ok());
        for module in [
            json!({ "resources": { "a": server } }),
            json!({ "resources": [{ "mode": "managed", "values": {} }] }),
            json!({ "child_modules": [{ "resources": "none" }] }),
        ] {
            assert!(require_state(&state(module.clone())).is_err(), "{module}");
        }
    }
}
