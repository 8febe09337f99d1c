//! What the planner and the loop say to each other.

mod action;
mod action_effects;
mod action_profile;
mod backup_data;
mod chore;
mod context;
mod evidence;
mod fact;
mod fact_wording;
mod host_state;
mod inquiry;
mod local_item;
mod recovery_records;
mod service_update;
mod step;
mod supplies;
mod target;
mod terraform_plan;

pub use action::Action;
pub use action_effects::Stage;
pub use backup_data::{
    AllHoldings, Catalogue, DataItem, DataKind, Group, Holdings, Load, NodeData, NodePlan,
    RestoreStep, Restoring, RunningContainer, SpeedTest, WritableMount,
};
pub use chore::Chore;
pub use context::{Context, Lookup, View, answer, no_leader_hint};
pub use evidence::Evidence;
pub use fact::Fact;
pub use host_state::{
    Access, CopyState, DiskUse, JoinedThrough, KeyFit, KeySwitch, MendOutlook, PendingUpdates,
    PowerState, Presence, RunState, SwarmSettings, Sweep,
};
pub use inquiry::{Finding, Inquiry};
pub use local_item::{Counterpart, LocalItem};
pub use recovery_records::RecoveryRecords;
pub use service_update::{Purpose, ServiceUpdate, SpecEdit};
pub use step::{Phase, Step, Wait, WaitKind, refuse_if_any, wait_out};
pub use supplies::{
    Fetch, HostSupplies, ImageSource, Pull, PullCheck, SupplyQuery, describe_fetches, some_of,
};
pub use target::{NewHost, NodeRef, ServiceRef};
pub use terraform_plan::{Address, PlannedResource, TerraformPlan, ToReplace, WholePlan};
