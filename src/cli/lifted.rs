//! The flags that lift a guard.

use clap::{Arg, Args};
use swarmctl_core::config::Config;
use swarmctl_core::plan::phases::admit::ADMISSION_CHECKS;
use swarmctl_core::plan::record::Overrides;
use swarmctl_core::problem::Problem;

const HEADING: &str = "Overriding a safety check (`swarmctl history` records these)";

pub const FOR_ADD: &str = "accept_outage accept_unready follow leave ignore_dependents \
                           ignore_deploys ignore_secret_check ignore_engine_bugs skip_verify_run \
                           grow_from_one";
pub const FOR_MANAGERS: &str =
    "accept_outage ignore_deploys ignore_secret_check ignore_engine_bugs grow_from_one";
pub const FOR_RETIRE: &str = "dead fenced discard_data accept_outage disrupt dns_moved follow \
                              leave ignore_dependents skip_erase ignore_backup ignore_deploys \
                              ignore_secret_check ignore_engine_bugs";
pub const FOR_REJOIN: &str =
    "accept_outage accept_unready ignore_deploys ignore_engine_bugs grow_from_one";
pub const FOR_DR: &str = "dead fenced discard_data accept_outage disrupt dns_moved accept_unready \
                          follow leave ignore_dependents ignore_backup ignore_deploys \
                          ignore_secret_check ignore_engine_bugs skip_verify_run no_stand_in";

/// Lists only the flags that a command can meet. It accepts the others too: flags are stable.
pub fn listing(flags: &'static str) -> impl FnMut(Arg) -> Arg {
    move |flag| {
        let applies = flag.get_help_heading() != Some(HEADING)
            || flags.split(' ').any(|name| flag.get_id() == name);
        if applies { flag } else { flag.hide(true) }
    }
}

/// Those that a drain can meet.
#[derive(Args)]
#[command(next_help_heading = HEADING)]
pub struct Blockers {
    /// Let this volume, bind mount or plain container be left behind, or destroyed with the
    /// server; where two have one name, write volume:NAME or container:NAME
    #[arg(long, value_name = "NAME")]
    discard_data: Vec<String>,
    /// Accept that this service's task may not start again, and do not wait for it
    #[arg(long, value_name = "SERVICE")]
    accept_outage: Vec<String>,
    /// Go ahead despite the do-not-disrupt label on this service or node
    #[arg(long, value_name = "NAME")]
    disrupt: Vec<String>,
    /// Go ahead although this node has `cluster.edge_label`; point DNS at another node first
    #[arg(long, value_name = "NODE")]
    dns_moved: Vec<String>,
    /// Go ahead although a deploy is running
    #[arg(long)]
    ignore_deploys: bool,
    /// Go ahead although a node's Docker version has a bug that this can set off
    #[arg(long)]
    ignore_engine_bugs: bool,
}

impl Blockers {
    pub fn overrides(self) -> Overrides {
        Overrides {
            discard_data: self.discard_data.into_iter().collect(),
            accept_outage: self.accept_outage.into_iter().collect(),
            disrupt: self.disrupt.into_iter().collect(),
            dns_moved: self.dns_moved.into_iter().collect(),
            ignore_deploys: self.ignore_deploys,
            ignore_engine_bugs: self.ignore_engine_bugs,
            ..Overrides::default()
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = HEADING)]
pub struct Lifted {
    /// This node is gone for good: power it off, and give up whatever is on its disk
    #[arg(long, value_name = "NODE")]
    dead: Vec<String>,
    /// You have powered this server off yourself, and swarmctl cannot check that
    #[arg(long, value_name = "NODE")]
    fenced: Vec<String>,
    #[command(flatten)]
    blockers: Blockers,
    /// Admit a new node although it fails this readiness check
    #[arg(long, value_name = "CHECK", value_parser = ADMISSION_CHECKS)]
    accept_unready: Vec<String>,
    /// Apply this dependent of the server, although it may hold data or act on other servers
    #[arg(long, value_name = "ADDRESS")]
    follow: Vec<String>,
    /// Leave this dependent of the server for your next `terraform apply`
    #[arg(long, value_name = "ADDRESS")]
    leave: Vec<String>,
    /// Go on without the server's dependents if Terraform cannot plan them
    #[arg(long)]
    ignore_dependents: bool,
    /// Retire a node whose disk is not erased
    #[arg(long)]
    skip_erase: bool,
    /// Go ahead although `github.backup_workflow` has not succeeded recently
    #[arg(long)]
    ignore_backup: bool,
    /// Do not check beforehand that the host keys can be published; they are still pushed
    #[arg(long)]
    ignore_secret_check: bool,
    /// Do not run the verification workflow
    #[arg(long)]
    skip_verify_run: bool,
    /// Promote no worker meanwhile, although another failed manager may then cost the quorum
    #[arg(long)]
    no_stand_in: bool,
    /// Let a second manager join the only one; back up the swarm's state first
    #[arg(long)]
    grow_from_one: bool,
}

impl Lifted {
    pub fn overrides(self, config: &Config) -> Result<Overrides, Problem> {
        self.overrides_besides(config, "")
    }

    /// An unfinished removal may be of a record that only its ID names.
    pub fn overrides_for_resume(self, config: &Config) -> Result<Overrides, Problem> {
        let record = self.fenced.iter().find(|name| !config.nodes.contains_key(*name)).cloned();
        self.overrides_besides(config, &record.unwrap_or_default())
    }

    /// The flags may also name `record`, which may be a node ID or a name that no config has.
    pub fn overrides_besides(self, config: &Config, record: &str) -> Result<Overrides, Problem> {
        for name in self.dead.iter().chain(&self.fenced).filter(|name| *name != record) {
            config.node(name)?;
        }
        Ok(Overrides {
            dead: self.dead.into_iter().collect(),
            fenced: self.fenced.into_iter().collect(),
            accept_unready: self.accept_unready.into_iter().collect(),
            follow: self.follow.into_iter().collect(),
            leave: self.leave.into_iter().collect(),
            ignore_dependents: self.ignore_dependents,
            skip_erase: self.skip_erase,
            ignore_backup: self.ignore_backup,
            ignore_secret_check: self.ignore_secret_check,
            skip_verify_run: self.skip_verify_run,
            no_stand_in: self.no_stand_in,
            grow_from_one: self.grow_from_one,
            ..self.blockers.overrides()
        })
    }
}
