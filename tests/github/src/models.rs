//! JSON bodies. Those that octocrab's models read have every field that GitHub's schema requires,
//! and the others have the fields that swarmctl reads.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::API_PATH;
use crate::runs::{DEFAULT_BRANCH, Run, Workflow};
use crate::secrets::Secret;

/// The server and its one repository.
pub struct Site {
    pub origin: String,
    pub owner: String,
    pub name: String,
}

impl Site {
    pub fn is(&self, owner: &str, name: &str) -> bool {
        self.owner.eq_ignore_ascii_case(owner) && self.name.eq_ignore_ascii_case(name)
    }

    pub fn full_name(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }

    pub fn api_url(&self) -> String {
        format!("{}{API_PATH}", self.origin)
    }

    pub fn run(&self, run: &Run) -> Value {
        let Self { origin, owner, name } = self;
        json!({
            "id": run.id,
            "html_url": format!("{origin}/{owner}/{name}/actions/runs/{}", run.id),
            "event": run.event,
            "head_branch": run.branch,
            "status": run.status,
            "conclusion": run.conclusion,
            "run_attempt": 1,
            "created_at": time(run.created_at),
            "run_started_at": time(run.started_at),
            "updated_at": time(run.updated_at),
        })
    }
}

pub fn repository(site: &Site) -> Value {
    json!({ "full_name": site.full_name(), "default_branch": DEFAULT_BRANCH })
}

pub fn environment(name: &str) -> Value {
    json!({ "name": name })
}

pub fn workflow(site: &Site, workflow: &Workflow) -> Value {
    let Workflow { id, file, enabled } = workflow;
    let page = format!("{}/{}/actions/workflows/{file}", site.origin, site.full_name());
    json!({
        "id": id,
        "node_id": format!("W_{id}"),
        "name": file,
        "path": format!(".github/workflows/{file}"),
        "state": if *enabled { "active" } else { "disabled_manually" },
        "url": format!("{}/repos/{}/actions/workflows/{id}", site.api_url(), site.full_name()),
        "html_url": page,
        "badge_url": format!("{page}/badge.svg"),
        "created_at": "2020-01-08T23:48:37.000-08:00",
        "updated_at": "2020-01-08T23:50:21.000-08:00",
    })
}

pub fn secret(name: &str, secret: &Secret) -> Value {
    json!({ "name": name, "created_at": "2019-08-10T14:59:22Z", "updated_at": time(secret.updated_at) })
}

/// Whole seconds, as on GitHub: clients must cope with the lost precision.
fn time(timestamp: Timestamp) -> Value {
    json!(format!("{timestamp:.0}"))
}
