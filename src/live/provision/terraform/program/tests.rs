//! Against the real `terraform` and `tofu` on the path, with the built-in `terraform_data`.

use std::fs;
use std::iter::empty;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use tempfile::TempDir;

use super::super::graph::Graph;
use super::super::plan::{self, Plan};
use super::*;
use crate::live::process::scratch::Scratch;

mod hcp;

const PLAIN: &str = r#"
variable "size" { type = string }
resource "terraform_data" "server" { input = var.size }
resource "terraform_data" "other" {}
"#;
const ENCRYPTED: &str = r#"
variable "passphrase" { sensitive = true }
variable "tags" { type = map(string) }
terraform {
  encryption {
    key_provider "pbkdf2" "main" {
      passphrase = var.passphrase
      iterations = 200000
    }
    method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
    state { method = method.aes_gcm.main }
    plan { method = method.aes_gcm.main }
  }
}
"#;
const SECRETS: &str = r#"
passphrase = "correct horse $${battery} staple"
tags = { a = "$${b} %%{c}" }
"#;
/// Makes today's tofu say its version, and refuse the flag, as 1.10 does.
const TOFU_1_10: &str = r#"case "$*" in
  version*) echo 'OpenTofu v1.10.6' ;;
  apply*-var-file*) echo "Can't set variables when applying a saved plan" >&2; exit 1 ;;
  *) exec tofu "$@" ;;
esac"#;

/// A root module whose variables are in a file that only `-var-file` reads.
struct Root {
    dir: TempDir,
    program: Program,
}

impl Root {
    /// `script` stands for the program.
    fn new(script: &str, hcl: &str, variables: &str) -> Self {
        let dir = TempDir::with_prefix("a root ").unwrap();
        let path = |name| dir.path().join(name);
        fs::write(path("main.tf"), format!("{PLAIN}{hcl}")).unwrap();
        fs::write(path("prod.tfvars"), format!("size = \"large\"\n{variables}")).unwrap();
        // Written by another process: a file that we hold open while a test forks cannot be run.
        duct::cmd!("tee", path("program"))
            .stdin_bytes(format!("#!/bin/sh\n{script}\n"))
            .read()
            .unwrap();
        fs::set_permissions(path("program"), fs::Permissions::from_mode(0o700)).unwrap();
        let settings = config::Terraform {
            command: path("program").display().to_string(),
            dir: dir.path().into(),
            var_files: vec![path("prod.tfvars")],
            ..config::Terraform::default()
        };
        let runner = Runner {
            scratch: Scratch::new().unwrap(),
            interrupt: Default::default(),
            permit: Default::default(),
        };
        runner.permit.grant(jiff::Timestamp::MAX);
        Self { program: Program::new(settings, Duration::from_secs(120), Arc::new(runner)), dir }
    }

    fn plan(&self) -> Result<Value, Fault> {
        self.program.plan(&self.dir.path().join("plan"), empty(), &[])
    }

    fn apply(&self) {
        let plan = self.plan().unwrap();
        self.program.apply(&self.dir.path().join("plan"), &plan, &[]).unwrap();
    }

    fn assert_works(&self) {
        self.apply();
        let state = self.program.show(None).unwrap();
        assert_eq!(state["values"]["root_module"]["resources"][1]["values"]["output"], "large");
        assert!(self.program.graph().unwrap().contains("terraform_data.server"));
    }

    fn state_file(&self) -> String {
        fs::read_to_string(self.dir.path().join("terraform.tfstate")).unwrap()
    }
}

fn real(program: &str) -> String {
    format!(r#"exec {program} "$@""#)
}

#[test]
fn both_programs_print_plans_states_and_graphs_that_can_be_read() {
    for program in ["terraform", "tofu"] {
        let root = Root::new(&real(program), "", "");
        let changes = || Plan::read(&root.plan().unwrap()).unwrap().changes().len();
        assert_eq!(changes(), 2, "{program}");
        root.apply();
        assert_eq!(changes(), 0, "{program}");
        plan::require_state(&root.program.show(None).unwrap()).unwrap();
        Graph::read(&root.program.graph().unwrap()).unwrap();
    }
}

#[test]
fn each_program_gets_variable_files_where_it_takes_them() {
    for script in [&real("terraform"), &real("tofu"), TOFU_1_10] {
        Root::new(script, "", "").assert_works();
    }
}

#[test]
fn the_programs_are_told_apart_at_the_same_version() {
    let applies = |text| Release::parse(text).map(Release::applies_with_var_files);
    assert_eq!(applies("Terraform v1.10.0\non linux_amd64"), Some(true));
    assert_eq!(applies("Terraform v1.9.8"), Some(false));
    assert_eq!(applies("Switching version\nOpenTofu v1.10.6"), Some(false));
    assert_eq!(applies("OpenTofu v1.11.0-rc1"), Some(true));
    assert_eq!(applies("terragrunt version v0.90.0"), None);
}

#[test]
fn an_encrypted_state_works_with_its_passphrase_in_a_variable_file() {
    for script in [&real("tofu"), TOFU_1_10] {
        let root = Root::new(script, ENCRYPTED, SECRETS);
        root.assert_works();
        assert!(root.state_file().contains("encrypted_data"));
    }
}

#[test]
fn a_plan_that_the_apply_could_not_decrypt_is_refused_at_once() {
    let root = Root::new(TOFU_1_10, ENCRYPTED, SECRETS);
    let outranks_environment = root.dir.path().join("terraform.tfvars");
    fs::write(outranks_environment, "passphrase = \"that of another environment\"").unwrap();
    assert!(root.plan().unwrap_err().problem.hint.text().starts_with("before 1.11"));
}

#[test]
fn the_hint_for_a_state_from_an_older_provider_mends_it() {
    for program in ["terraform", "tofu"] {
        let root = Root::new(&real(program), "", "");
        root.apply();
        let mut state: Value = serde_json::from_str(&root.state_file()).unwrap();
        state["resources"][0]["instances"][0]["attributes"]["dropped"] = json!("x");
        fs::write(root.dir.path().join("terraform.tfstate"), state.to_string()).unwrap();

        let hint = root.program.show(None).unwrap_err().problem.hint.text();
        let (_, command) = hint.split_once("changes no server: ").expect(&hint);
        duct::cmd!("sh", "-c", command)
            .env("CHECKPOINT_DISABLE", "1")
            .stdin_bytes("yes\n")
            .stderr_to_stdout()
            .read()
            .unwrap();
        root.assert_works();
    }
}

#[test]
fn remote_execution_is_refused_before_a_run_is_made_and_local_execution_plans() {
    for program in ["terraform", "tofu"] {
        for backend in ["cloud", r#"backend "remote""#] {
            let hcp = hcp::Hcp::start();
            let script = format!("export TF_CLI_CONFIG_FILE=cli.tfrc\n{}", real(program));
            let root = Root::new(&script, &hcp::block(backend), "");
            fs::write(root.dir.path().join("cli.tfrc"), hcp.cli_config()).unwrap();
            root.program.run("init", vec!["-input=false".into()], &[]).unwrap();

            for mode in ["remote", "agent"] {
                hcp.set_execution_mode(mode);
                let problem = root.plan().unwrap_err().problem;
                assert!(problem.hint.text().contains("execution mode to Local"), "{problem:?}");
                assert_eq!(hcp.writes(), [""; 0], "{program}, {backend}");
            }
            hcp.set_execution_mode("local");
            assert_eq!(root.plan().unwrap()["resource_changes"].as_array().unwrap().len(), 2);
        }
    }
}

#[test]
fn the_operators_parallelism_is_kept_unless_it_would_allow_a_remote_run() {
    for (given, count) in [
        ("", 9),
        ("-parallelism=2 -lock=false", 2),
        ("--parallelism 30", 30),
        ("-parallelism=10", 9),
    ] {
        assert_eq!(flag_against_remote_runs(given), format!("-parallelism={count}"));
    }
}
