//! Marketplace actions that connect over SSH, and what makes each check the host key.
//!
//! The table was read from each action's source. Actions that only set up keys or an agent are absent.

use Condition::{Given, Missing, NotFalse, NotTrue, Strict, True};

use super::tree::Item;
use crate::lint::rule::Rule;
use crate::lint::scan::setting::{is_false, is_true};
use crate::lint::scan::{Scanner, pattern};

/// A condition on one input.
#[derive(Clone, Copy)]
enum Condition {
    Given(&'static str),
    Missing(&'static str),
    True(&'static str),
    NotTrue(&'static str),
    NotFalse(&'static str),
    /// It puts StrictHostKeyChecking=yes ahead of the action's own option.
    Strict(&'static str),
}

struct Action {
    /// In lower case, as GitHub ignores case.
    names: &'static [&'static str],
    /// It checks the key when every condition of any one list holds.
    checks_when: &'static [&'static [Condition]],
    /// Completes "ACTION ...".
    otherwise: &'static str,
}

/// These also take their inputs from variables of the same name.
const READING_ENV: [&str; 3] =
    ["easingthemes/ssh-deploy", "up9cloud/action-rsync", "vitalyliber/dokku-github-action"];

const ACTIONS: &[Action] = &[
    Action {
        names: &[
            "appleboy/ssh-action",
            "appleboy/scp-action",
            "appleboy/drone-ssh",
            "appleboy/drone-scp",
        ],
        checks_when: &[
            &[Given("fingerprint"), Missing("proxy_host")],
            &[Given("fingerprint"), Given("proxy_fingerprint")],
        ],
        otherwise: "accepts any key without `fingerprint` (and `proxy_fingerprint` for a jump host)",
    },
    Action {
        names: &["easingthemes/ssh-deploy"],
        checks_when: &[&[Given("SSH_CMD_ARGS"), Missing("SCRIPT_BEFORE"), Missing("SCRIPT_AFTER")]],
        otherwise: "turns checking off unless `SSH_CMD_ARGS` is replaced, and always for its scripts",
    },
    Action {
        names: &["wlixcc/sftp-deploy-action"],
        checks_when: &[&[Strict("sftpArgs"), True("sftp_only"), NotTrue("delete_remote_files")]],
        otherwise: "turns checking off, which `sftpArgs` overrides only with `sftp_only`",
    },
    Action {
        names: &["dawidd6/action-ansible-playbook"],
        checks_when: &[&[Given("known_hosts")]],
        otherwise: "turns checking off without `known_hosts`",
    },
    Action {
        names: &["actions/checkout"],
        checks_when: &[&[NotFalse("ssh-strict")]],
        otherwise: "is told not to check the host key",
    },
    Action {
        names: &["dokku/github-action"],
        checks_when: &[&[Given("ssh_host_key")]],
        otherwise: "trusts a keyscan without `ssh_host_key`",
    },
    Action {
        names: &["fifsky/ssh-action"],
        checks_when: &[&[Strict("args")]],
        otherwise: "turns checking off unless `args` turns it on",
    },
    Action {
        names: &["up9cloud/action-rsync"],
        checks_when: &[&[Given("SSH_ARGS")]],
        otherwise: "turns checking off unless `SSH_ARGS` is replaced",
    },
    Action {
        names: &["wshihadeh/docker-deployment-action"],
        checks_when: &[&[NotTrue("copy_stack_file")]],
        otherwise: "ignores the pin with `copy_stack_file`",
    },
    Action {
        names: &["cssnr/stack-deploy-action"],
        checks_when: &[&[True("disable_keyscan")]],
        otherwise: "trusts a keyscan without `disable_keyscan`",
    },
    Action {
        names: &["deployphp/action"],
        checks_when: &[&[Given("known-hosts")], &[True("skip-ssh-setup")], &[Given("ssh-config")]],
        otherwise: "turns checking off for the whole job without `known-hosts`",
    },
    Action {
        names: &["d3rhase/ssh-command-action"],
        checks_when: &[&[Given("host_fingerprint")]],
        otherwise: "trusts a keyscan without `host_fingerprint`",
    },
    Action {
        names: &["pressidium/lftp-mirror-action"],
        checks_when: &[&[Given("fingerprint")]],
        otherwise: "trusts a keyscan without `fingerprint`",
    },
    Action {
        names: &["nicklasfrahm/scp-action"],
        checks_when: &[&[
            NotTrue("insecure_ignore_fingerprint"),
            NotTrue("insecure_proxy_ignore_fingerprint"),
        ]],
        otherwise: "is told to ignore the fingerprint",
    },
    Action {
        names: &["vitalyliber/dokku-github-action"],
        checks_when: &[&[Given("HOST_KEY")]],
        otherwise: "turns checking off without `HOST_KEY`",
    },
    Action {
        names: &[
            "aenterprise/rsync-deploy",
            "cross-the-world/ssh-scp-ssh-pipelines",
            "garygrossgarten/github-action-scp",
            "garygrossgarten/github-action-ssh",
            "idoberko2/dokku-deploy-github-action",
            "jimcronqvist/action-ssh",
            "kostya-ten/ssh-server-deploy",
            "pendect/action-rsyncer",
            "samkirkland/web-deploy",
        ],
        checks_when: &[],
        otherwise: "accepts any key, and has no input for a pin",
    },
    Action {
        names: &[
            "burnett01/rsync-deployments",
            "kielabokkie/ssh-key-and-known-hosts-action",
            "kitconcept/docker-stack-deploy",
            "mrsquaare/ssh-setup-action",
        ],
        checks_when: &[],
        otherwise: "at best trusts a keyscan, and has no input for a pin",
    },
];

impl Scanner<'_> {
    pub(super) fn action(&mut self, step: &Item) {
        // Drone and Woodpecker run the same programs as images, with `settings`.
        let plugin = || step.get("settings").and(step.text_at("image"));
        let Some(uses) = step.text_at("uses").or_else(plugin) else { return };
        let reference = uses.trim().trim_start_matches("docker://").trim_start_matches("ghcr.io/");
        let written = reference.split(['@', ':']).next().unwrap_or_default();
        let name = written.to_lowercase();
        let Some(action) = ACTIONS.iter().find(|action| action.names.contains(&name.as_str()))
        else {
            return;
        };
        let input = |input: &str| {
            let from_env =
                || self.variables.get(input).filter(|_| READING_ENV.contains(&name.as_str()));
            let value = step
                .get("with")
                .or(step.get("settings"))
                .and_then(|with| with.text_at(input))
                .or_else(from_env);
            value.map(|value| value.trim()).filter(|value| !matches!(*value, "" | "~" | "null"))
        };
        let holds = |condition: &Condition| match *condition {
            Given(name) => input(name).is_some(),
            Missing(name) => input(name).is_none(),
            True(name) => input(name).is_some_and(is_true),
            NotTrue(name) => !input(name).is_some_and(is_true),
            NotFalse(name) => !input(name).is_some_and(is_false),
            Strict(name) => input(name).is_some_and(|value| {
                pattern!(r#"(?i)StrictHostKeyChecking[ ="']+(yes|true)"#).is_match(value)
            }),
        };
        if !action.checks_when.iter().any(|conditions| conditions.iter().all(holds)) {
            self.report(
                Rule::ActionUnpinned,
                uses.span(),
                format!("{written} {}", action.otherwise),
            );
        }
    }
}
