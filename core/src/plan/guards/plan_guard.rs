//! The Terraform plan guard: an allow-list of (address, action) pairs.
//!
//! Terraform ignores a wrong `-replace` or `-target` in silence and pulls in every index of a
//! dependency, so only the plan itself shows what an apply would do.

use crate::config;
use crate::plan::protocol::{TerraformPlan, ToReplace};
use crate::plan::record::{Change, Verb};
use crate::problem::{Cause, Override, Problem, hint, listed};

/// The changes that are not on the allow-list.
pub fn extra_changes(
    name: &str,
    node: &config::Node,
    to_replace: ToReplace,
    changes: &[Change],
) -> Option<Problem> {
    let due = to_replace.addresses(node);
    let is_allowed = |change: &Change| {
        let is_companion = node.attachments().any(|address| *address == change.address);
        match change.action {
            Verb::Create | Verb::Replace => is_companion || due.contains(&&change.address),
            Verb::Update => is_companion,
            Verb::DeleteDeposed => node.addresses().any(|address| *address == change.address),
            Verb::Delete | Verb::Other(_) => false,
        }
    };
    let extra: Vec<_> = changes.iter().filter(|change| !is_allowed(change)).collect();
    if extra.is_empty() {
        return None;
    }
    let lines: String = extra.iter().map(|change| format!("\n{change}")).collect();
    if let Some(change) =
        extra.iter().find(|change| change.address.split('.').any(|part| part == "action"))
    {
        return Some(Cause::PlanGuard.problem(
            format!("the Terraform plan for {name} also invokes an action:{lines}"),
            hint!(
                "if it is safe while {name} is out of the swarm, pass {}",
                Override::Follow.of(&change.address)
            ),
        ));
    }
    Some(Cause::PlanGuard.problem(
        format!("the Terraform plan does more than replace {name}:{lines}"),
        format!(
            "give each node its own nonce (`count`, and `[count.index]` in \
             `replace_triggered_by`) and settle pending changes apart from this; a resource that \
             belongs to {name} alone goes in `nodes.{name}.companions`"
        ),
    ))
}

pub fn inspect(
    name: &str,
    node: &config::Node,
    to_replace: ToReplace,
    changes: &[Change],
) -> Vec<Problem> {
    let due = to_replace.addresses(node);
    let is_made = |address: &String| changes.iter().any(|it| it.address == *address && it.makes());
    let missing: Vec<_> = due.iter().filter(|address| !is_made(address)).collect();

    let mut problems = Vec::from_iter(extra_changes(name, node, to_replace, changes));
    if !missing.is_empty() {
        let opening = if changes.is_empty() { "changes nothing: it does" } else { "does" };
        problems.push(Cause::PlanGuard.problem(
            format!("the Terraform plan {opening} not replace {}", listed(missing)),
            format!(
                "compare `nodes.{name}` with `terraform state list`: each address needs its \
                 index, such as `[1]`"
            ),
        ));
    }
    problems
}

/// The provider would refuse only in the apply, when the node is already out of the swarm.
pub fn protected(plan: &TerraformPlan) -> impl Iterator<Item = Problem> {
    plan.protected.iter().map(|(address, attribute)| {
        Cause::PlanGuard.problem(
            format!("{address} cannot be destroyed, because `{attribute}` is set on it"),
            format!("turn `{attribute}` off, apply that change alone, and run this again"),
        )
    })
}

/// A retired node's plan deletes its server, or changes nothing because it is still declared.
pub fn inspect_removal(
    name: &str,
    node: &config::Node,
    plan: &TerraformPlan,
    changes: &[Change],
) -> Vec<Problem> {
    let changes = deletions(changes);
    let is_ours = |change: &Change| node.addresses().any(|address| *address == change.address);
    let is_allowed = |change: &&Change| {
        is_ours(change) && matches!(change.action, Verb::Delete | Verb::DeleteDeposed)
    };
    let extra = changes.iter().filter(|change| !is_allowed(change));
    let lines: String = extra.map(|change| format!("\n{change}")).collect();
    let deletes_server = |change: &Change| {
        Some(&change.address) == node.server.as_ref() && change.action == Verb::Delete
    };
    if !lines.is_empty() {
        vec![Cause::PlanGuard.problem(
            format!("the Terraform plan does more than delete {name}:{lines}"),
            "with `count`, only the last index can be deleted without renumbering the others; \
             undo that edit, and change to `for_each` as docs/nodes.md shows",
        )]
    } else if !changes.is_empty()
        && plan.before.server_id.is_some()
        && !changes.iter().any(deletes_server)
    {
        vec![Cause::PlanGuard.problem(
            format!("the Terraform plan deletes part of {name}, but not {}", listed(&node.server)),
            format!("delete all of these from Terraform, or none: {}", listed(node.addresses())),
        )]
    } else {
        Vec::new()
    }
}

/// The plan, if it deletes anything. Any other is never applied for a retired node.
pub fn deletions(changes: &[Change]) -> &[Change] {
    if changes.iter().any(|change| change.action == Verb::Delete) { changes } else { &[] }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Machine;
    use crate::plan::record::Identity;

    fn node() -> config::Node {
        toml::from_str("role = 'manager'\nserver = 'server'\nkey = 'key'\ncompanions = ['link']")
            .unwrap()
    }

    fn changes(pairs: &[(&str, Verb)]) -> Vec<Change> {
        let change = |(address, action): &(&str, Verb)| Change {
            address: (*address).into(),
            action: action.clone(),
        };
        pairs.iter().map(change).collect()
    }

    fn verdict(to_replace: ToReplace, pairs: &[(&str, Verb)]) -> String {
        listed(
            inspect("m2", &node(), to_replace, &changes(pairs))
                .iter()
                .map(|problem| &problem.message),
        )
    }

    #[test]
    fn a_removal_takes_the_server_or_nothing() {
        let verdict = |server_id: Option<&str>, deleted: &[&str]| {
            let pairs: Vec<_> = deleted.iter().map(|address| (*address, Verb::Delete)).collect();
            let before = Machine { server_id: server_id.map(Into::into), ..Machine::default() };
            let plan = TerraformPlan {
                hash: String::new(),
                changes: changes(&pairs),
                before,
                protected: Vec::new(),
            };
            listed(
                inspect_removal("m2", &node(), &plan, &plan.changes)
                    .iter()
                    .map(|problem| &problem.message),
            )
        };
        assert_eq!(verdict(Some("s1"), &[]), "");
        assert_eq!(verdict(Some("s1"), &["link", "server", "key"]), "");
        assert_eq!(verdict(None, &["key"]), "");
        assert!(verdict(Some("s1"), &["link"]).ends_with("but not server"));
        assert!(verdict(Some("s1"), &["server", "other"]).ends_with("\ndelete other"));
    }

    #[test]
    fn allows_only_what_is_owed() {
        use Verb::{Create, Delete, Replace, Update};
        let server_only = ToReplace { key: false, server: true };
        assert_eq!(
            verdict(ToReplace::ALL, &[("key", Replace), ("server", Create), ("link", Update)]),
            ""
        );
        assert_eq!(verdict(server_only, &[("server", Replace), ("link", Replace)]), "");
        assert!(
            verdict(server_only, &[("key", Replace), ("server", Create)])
                .ends_with("\nreplace key")
        );
        assert!(
            verdict(ToReplace::ALL, &[("key", Replace), ("server", Replace), ("link", Delete)])
                .ends_with("\ndelete link")
        );
        // As when the server ignores changes to its user data.
        assert!(verdict(ToReplace::ALL, &[("key", Replace)]).ends_with("does not replace server"));
        assert!(
            verdict(ToReplace::ALL, &[("key", Replace), ("server", Update)])
                .contains("\nupdate server")
        );
    }

    #[test]
    fn a_rotated_key_is_never_owed_again() {
        let old = Identity {
            server_id: Some("s1".into()),
            key_id: Some("k1".into()),
            ..Identity::default()
        };
        let to_replace = |key: Option<&str>, server: Option<&str>, is_tainted| {
            let machine = Machine {
                key_id: key.map(Into::into),
                server_id: server.map(Into::into),
                is_tainted,
                ..Machine::default()
            };
            let to_replace = ToReplace::since(&node(), &old, &machine);
            (to_replace.key, to_replace.server)
        };
        assert_eq!(to_replace(Some("k1"), Some("s1"), false), (true, true));
        assert_eq!(to_replace(None, None, false), (true, true));
        assert_eq!(to_replace(Some("k1"), Some("s2"), false), (true, true));
        assert_eq!(to_replace(Some("k2"), None, false), (false, true));
        assert_eq!(to_replace(Some("k2"), Some("s1"), false), (false, true));
        assert_eq!(to_replace(Some("k2"), Some("s2"), true), (false, true));
        assert_eq!(to_replace(Some("k2"), Some("s2"), false), (false, false));
    }
}
