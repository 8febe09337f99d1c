//! A folder to lint, and what a run in it printed.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

pub const UNSAFE: &str = "ssh -o StrictHostKeyChecking=no web true";
pub const SAFE: &str = "ssh web true";

pub struct Project(TempDir);

impl Project {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn run_tool(&self, program: &str, args: &[&str]) {
        self.command(program).args(args).assert().success();
    }

    pub fn ci_check(&self) -> Command {
        self.command(env!("CARGO_BIN_EXE_ci-check"))
    }

    pub fn lint(&self, args: &[&str]) -> Run {
        Run::of(self.ci_check().arg("lint").args(args))
    }

    pub fn lint_json(&self, args: &[&str]) -> Run {
        self.lint(&[&["--format=json"], args].concat())
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.0.path())
            .env_clear()
            .env("PATH", env!("PATH"))
            .timeout(Duration::from_secs(60));
        command
    }
}

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Expects this exit code and these findings, each as `path:line rule`.
    #[track_caller]
    pub fn expect(&self, code: i32, findings: &[&str]) -> &Self {
        let brief = |f: &Value| {
            format!("{}:{} {}", f["path"].as_str().unwrap(), f["line"], f["rule"].as_str().unwrap())
        };
        let found: Vec<_> = self.json()["findings"].as_array().unwrap().iter().map(brief).collect();
        assert_eq!(found, findings, "{}", self.stderr);
        assert_eq!(self.code, code, "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(self.stderr.contains(words), "no {words:?} in {}", self.stderr);
        self
    }
}
