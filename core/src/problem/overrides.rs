//! The flags that lift a safety check. Each is defined once, here.

use std::fmt::{self, Display};

use serde::{Serialize, Serializer};

use crate::text::quoted;

pub struct Definition {
    /// The flag without its dashes. With underscores, it is also the stored field.
    pub name: &'static str,
    /// What the flag's value names. A switch has none.
    pub value_name: Option<&'static str>,
    pub help: &'static str,
    /// What the operator agrees to, when asked. `{}` stands for the value.
    consequence: &'static str,
}

/// Makes the enum and the list of its variants from one table, so that neither can lack a row.
macro_rules! overrides {
    ($($variant:ident: $name:literal, $value_name:expr, $help:literal, $consequence:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Override {
            $($variant),*
        }

        impl Override {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn definition(self) -> Definition {
                let (name, value_name, help, consequence) = match self {
                    $(Self::$variant => ($name, $value_name, $help, $consequence)),*
                };
                Definition { name, value_name, help, consequence }
            }
        }
    };
}

overrides! {
    Dead: "dead", Some("NODE"),
        "This node is gone for good: power it off, and give up whatever is on its disk",
        "{} is powered off for good, and whatever is on its disk is lost";
    Fenced: "fenced", Some("NODE"),
        "You have powered this server off yourself, and swarmctl cannot check that",
        "you vouch that {} is powered off; if it still runs, it can split the swarm";
    DiscardData: "discard-data", Some("NAME"),
        "Let this volume, bind mount or plain container be left behind, or destroyed with the \
         server; where two have one name, write volume:NAME or container:NAME",
        "the data of {} is given up: it is left behind, or destroyed with its server";
    AcceptOutage: "accept-outage", Some("SERVICE"),
        "Accept that this service's task, or this plain container, may not start again",
        "{} may be down, and swarmctl does not wait for it to start elsewhere";
    Disrupt: "disrupt", Some("NAME"),
        "Go ahead despite the do-not-disrupt label on this service or node",
        "{} is disrupted, although its owner has asked that it not be";
    DnsMoved: "dns-moved", Some("NODE"),
        "Go ahead although this node has `cluster.edge_label`; point DNS at another node first",
        "whoever DNS still sends to {} gets no answer";
    SkipBalancer: "skip-balancer", None,
        "Run no command of `[balancer]`; you take nodes out and put them back yourself",
        "the balancer stays as it is: it may send clients to a node that is away, or leave one out";
    AcceptUnready: "accept-unready", Some("CHECK"),
        "Go on although a node fails this check",
        "the node gets work although it fails the check `{}`, and that work may fail";
    AcceptHazard: "accept-hazard", Some("KIND"),
        "Go ahead despite hazards of this kind, such as a setting that Docker cannot start with",
        "the hazard `{}` stays, so a node or a task may not come back";
    Follow: "follow", Some("ADDRESS"),
        "Apply this dependent of the server, although it may hold data or act on other servers",
        "Terraform applies {}, which may destroy its data or act on other servers";
    Leave: "leave", Some("ADDRESS"),
        "Leave this dependent of the server for your next `terraform apply`",
        "{} is out of date until your next `terraform apply`";
    IsWorker: "is-worker", Some("NODE"),
        "You have checked that this node has no manager's certificate, which swarmctl cannot read",
        "you vouch that {} has no manager's certificate; if it has one, it can split the swarm";
    IgnoreBackup: "ignore-backup", None,
        "Go ahead although `github.backup_workflow` has not succeeded recently",
        "there is no recent backup to fall back on";
    IgnoreDeploys: "ignore-deploys", None,
        "Go ahead although a deploy is running",
        "a deploy that is running may fail half way";
    IgnoreSecretCheck: "ignore-secret-check", None,
        "Do not check beforehand that the host keys can be published; they are still pushed",
        "CI may not get the new host keys, and its deploys then fail";
    SkipVerifyRun: "skip-verify-run", None,
        "Do not run the verification workflow",
        "nothing proves that CI can still reach the hosts";
    NoStandIn: "no-stand-in", None,
        "Promote no worker meanwhile, although another failed manager may then cost the quorum",
        "no worker stands in, so another failed manager may cost the quorum";
    GrowFromOne: "grow-from-one", None,
        "Let a second manager join the only one; back up the swarm's state first",
        "while there are two managers, the failure of either costs the quorum; hold a backup";
    CutLog: "cut-log", None,
        "Cut a sole manager's damaged Raft log, and lose the changes after the damage",
        "the changes after the damage are lost, and you deploy them again";
    Plaintext: "plaintext", None,
        "Store the backup unencrypted, although it holds every secret of the swarm",
        "whoever can read the backup has every secret of the swarm";
    CaRotated: "ca-rotated", None,
        "You have rotated the swarm's CA yourself",
        "you vouch that the CA is rotated; if it is not, the lost managers' key is still trusted";
    SkipErase: "skip-erase", None,
        "Retire a node whose disk is not erased",
        "the node's data and secrets stay readable on its disk";
    IgnoreEngineBugs: "ignore-engine-bugs", None,
        "Go ahead although a node's Docker version has a bug that this can set off",
        "unless its build has the fix, Docker may crash on a manager";
    IgnoreDependents: "ignore-dependents", None,
        "Go on without the server's dependents if Terraform cannot plan them",
        "what depends on the server is out of date until your next `terraform apply`";
    NoPause: "no-pause", None,
        "Do not stop for you to commit a file of host keys, because it is read where it is written",
        "if CI reads a committed copy of the host keys, its deploys fail until you commit";
}

impl Override {
    pub fn of(self, value: &str) -> Flag {
        Flag { kind: self, value: Some(value.to_owned()) }
    }

    /// Whether what it gives up may be the only copy of some data.
    pub fn may_lose_data(self) -> bool {
        matches!(self, Self::Dead | Self::DiscardData | Self::Follow)
    }
}

impl Display for Override {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "--{}", self.definition().name)
    }
}

impl Serialize for Override {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// One override as it is typed, such as `--dead manager-2`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Flag {
    pub kind: Override,
    pub value: Option<String>,
}

impl Flag {
    pub fn consequence(&self) -> String {
        self.kind.definition().consequence.replace("{}", self.value.as_deref().unwrap_or_default())
    }
}

impl From<Override> for Flag {
    fn from(kind: Override) -> Self {
        Self { kind, value: None }
    }
}

impl Display for Flag {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.value {
            Some(value) => write!(formatter, "{} {}", self.kind, quoted(value)),
            None => self.kind.fmt(formatter),
        }
    }
}
