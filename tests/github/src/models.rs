//! JSON bodies, with every field that GitHub's API description requires.

use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::api::API_PATH;
use crate::runs::{DEFAULT_BRANCH, Run, Workflow};
use crate::secrets::Secret;

pub const REPOSITORY_ID: u64 = 4242;
const COMMIT: &str = "5f1c0de5f1c0de5f1c0de5f1c0de5f1c0de5f1c0";

/// Each `X` is a required `X_url` that no test follows, so it only has to be a URL.
const REPOSITORY_LINKS: &str = "archive assignees blobs branches collaborators comments commits \
    compare contents contributors deployments downloads events forks git_commits git_refs \
    git_tags hooks issue_comment issue_events issues keys labels languages merges milestones \
    notifications pulls releases stargazers statuses subscribers subscription tags teams trees";
const OWNER_LINKS: &str = "avatar events followers following gists organizations \
    received_events repos starred subscriptions";
const RUN_LINKS: &str = "jobs logs check_suite cancel rerun artifacts";
const REPOSITORY_COUNTS: &str = "forks forks_count open_issues open_issues_count size \
    stargazers_count watchers watchers_count network_count subscribers_count";
const REPOSITORY_FLAGS: &str =
    "has_issues has_projects has_wiki has_pages has_discussions archived disabled";

/// The server and its one repository.
pub struct Site {
    pub origin: String,
    pub owner: String,
    pub name: String,
    pub created_at: Timestamp,
}

impl Site {
    pub fn is(&self, owner: &str, name: &str) -> bool {
        self.owner.eq_ignore_ascii_case(owner) && self.name.eq_ignore_ascii_case(name)
    }

    pub fn api_url(&self) -> String {
        format!("{}{API_PATH}", self.origin)
    }

    fn full_name(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }

    fn url(&self, path: &str) -> String {
        format!("{}/repos/{}{path}", self.api_url(), self.full_name())
    }

    fn html_url(&self, path: &str) -> String {
        format!("{}/{}{path}", self.origin, self.full_name())
    }

    fn owner(&self) -> Value {
        let owner = json!({
            "id": 1,
            "node_id": "O_1",
            "login": self.owner,
            "type": "Organization",
            "site_admin": false,
            "gravatar_id": "",
            "html_url": format!("{}/{}", self.origin, self.owner),
        });
        let url = format!("{}/users/{}", self.api_url(), self.owner);
        with_links(owner, &url, OWNER_LINKS)
    }

    fn minimal_repository(&self) -> Value {
        let repository = json!({
            "id": REPOSITORY_ID,
            "node_id": format!("R_{REPOSITORY_ID}"),
            "name": self.name,
            "full_name": self.full_name(),
            "owner": self.owner(),
            "private": true,
            "fork": false,
            "description": null,
            "html_url": self.html_url(""),
        });
        with_links(repository, &self.url(""), REPOSITORY_LINKS)
    }

    pub fn full_repository(&self) -> Value {
        let mut repository = self.minimal_repository();
        let clone_url = self.html_url(".git");
        for (fields, value) in [
            (REPOSITORY_COUNTS, json!(0)),
            (REPOSITORY_FLAGS, json!(false)),
            ("homepage language license mirror_url", Value::Null),
            ("created_at updated_at pushed_at", time(self.created_at)),
            ("clone_url git_url ssh_url svn_url", json!(clone_url)),
            ("default_branch", json!(DEFAULT_BRANCH)),
        ] {
            for field in fields.split(' ') {
                repository[field] = value.clone();
            }
        }
        repository
    }

    pub fn environment(&self, id: usize, name: &str) -> Value {
        let encoded = utf8_percent_encode(name, NON_ALPHANUMERIC);
        json!({
            "id": id,
            "node_id": format!("EN_{id}"),
            "name": name,
            "url": self.url(&format!("/environments/{encoded}")),
            "html_url": self.html_url(&format!("/deployments/{encoded}")),
            "created_at": time(self.created_at),
            "updated_at": time(self.created_at),
        })
    }

    pub fn workflow(&self, workflow: &Workflow) -> Value {
        let page = self.html_url(&format!("/actions/workflows/{}", workflow.file));
        json!({
            "id": workflow.id,
            "node_id": format!("W_{}", workflow.id),
            "name": workflow.file.trim_end_matches(".yml"),
            "path": format!(".github/workflows/{}", workflow.file),
            "state": if workflow.enabled { "active" } else { "disabled_manually" },
            "url": self.url(&format!("/actions/workflows/{}", workflow.id)),
            "html_url": page,
            "badge_url": format!("{page}/badge.svg"),
            "created_at": time(self.created_at),
            "updated_at": time(self.created_at),
        })
    }

    pub fn dispatched(&self, run_id: u64) -> Value {
        let path = run_path(run_id);
        json!({
            "workflow_run_id": run_id,
            "run_url": self.url(&path),
            "html_url": self.html_url(&path),
        })
    }

    pub fn run(&self, workflow: &Workflow, run: &Run) -> Value {
        let path = run_path(run.id);
        let workflow = self.workflow(workflow);
        let author = json!({ "name": self.owner, "email": "ci@example.com" });
        let body = json!({
            "id": run.id,
            "node_id": format!("WFR_{}", run.id),
            "name": workflow["name"],
            "display_title": workflow["name"],
            "path": workflow["path"],
            "workflow_id": workflow["id"],
            "workflow_url": workflow["url"],
            "run_number": run.number,
            "run_attempt": 1,
            "event": run.event,
            "status": run.status,
            "conclusion": run.conclusion,
            "created_at": time(run.created_at),
            "run_started_at": time(run.started_at),
            "updated_at": time(run.updated_at),
            "html_url": self.html_url(&path),
            "head_branch": run.branch,
            "head_sha": COMMIT,
            "head_commit": {
                "id": COMMIT,
                "tree_id": COMMIT,
                "message": "Add workflows",
                "timestamp": time(self.created_at),
                "author": author,
                "committer": author,
            },
            "repository": self.minimal_repository(),
            "head_repository": self.minimal_repository(),
            "pull_requests": [],
        });
        with_links(body, &self.url(&path), RUN_LINKS)
    }
}

pub fn secret(secret: &Secret) -> Value {
    json!({
        "name": secret.name,
        "created_at": time(secret.created_at),
        "updated_at": time(secret.updated_at),
    })
}

fn run_path(id: u64) -> String {
    format!("/actions/runs/{id}")
}

/// Whole seconds, as on GitHub: clients must cope with the lost precision.
fn time(timestamp: Timestamp) -> Value {
    json!(format!("{timestamp:.0}"))
}

fn with_links(mut object: Value, url: &str, links: &str) -> Value {
    object["url"] = json!(url);
    for link in links.split(' ') {
        object[format!("{link}_url")] = json!(format!("{url}/{link}"));
    }
    object
}
