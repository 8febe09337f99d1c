//! A user's repository, set up as docs/ci.md says, and a runner for its workflows.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use assert_cmd::Command;

use tempfile::TempDir;

pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// `cargo test --workspace` builds it next to swarmctl.
pub fn ci_check() -> PathBuf {
    let path = Path::new(env!("CARGO_BIN_EXE_swarmctl")).with_file_name("ci-check");
    assert!(path.exists(), "ci-check is not built\nhint: cargo build --workspace");
    path
}

pub struct Ran {
    pub passed: bool,
    pub log: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.timeout(Duration::from_secs(900)).output().unwrap();
        let log = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        Self { passed: output.status.success(), log }
    }

    #[track_caller]
    pub fn green(self) -> Self {
        assert!(self.passed, "{}", self.log);
        self
    }

    #[track_caller]
    pub fn red(self) -> Self {
        assert!(!self.passed, "{}", self.log);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.log.contains(text), "no {text:?} in:\n{}", self.log);
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.log.contains(text), "{text:?} in:\n{}", self.log);
        self
    }
}

/// Holds the checkout `app`, and the runner's `home`.
pub struct Repository {
    folder: TempDir,
    pub secrets: Vec<(&'static str, String)>,
    pub act_arguments: Vec<String>,
    /// This folder comes first on the runner's PATH.
    pub binaries: PathBuf,
}

impl Repository {
    pub fn new() -> Self {
        let repository = Self {
            folder: TempDir::new().unwrap(),
            secrets: Vec::new(),
            act_arguments: Vec::new(),
            binaries: ci_check().with_file_name(""),
        };
        fs::create_dir(repository.folder.path().join("app")).unwrap();
        fs::create_dir(repository.folder.path().join("home")).unwrap();
        repository
            .sh(r#"mkdir -p .github/swarmctl .github/workflows
                   cp -r "$PROJECT/workflows" .github/swarmctl
                   cp .github/swarmctl/workflows/*.yml .github/workflows
                   git init -q -b main && git add . && git commit -qm 'Add the workflows'"#)
            .green();
        repository
    }

    pub fn write(&self, path: &str, text: &str) {
        fs::write(self.folder.path().join("app").join(path), text).unwrap();
    }

    /// Adds a step that turns host-key checking off, and would contact nobody if it ran.
    pub fn add_bypass(&self, workflow: &str) {
        let path = format!(".github/workflows/{workflow}");
        let text = fs::read_to_string(self.folder.path().join("app").join(&path)).unwrap();
        let step = "      - run: ssh -o StrictHostKeyChecking=no -V localhost\n";
        self.write(&path, &(text + step));
    }

    pub fn sh(&self, script: &str) -> Ran {
        Ran::of(self.command("sh").env("PROJECT", PROJECT).args(["-ec", script]))
    }

    pub fn run(&self, workflow: &str, event: &str) -> Ran {
        let mut act = self.command("act");
        act.args([event, "--workflows", &format!(".github/workflows/{workflow}")])
            .args(["--platform", "ubuntu-latest=-self-hosted", "--container-daemon-socket", "-"])
            .args(["--action-offline-mode", "--no-cache-server"])
            .args(["--secret", "GITHUB_TOKEN=", "--var", "PRODUCTION_SSH_USER=root"])
            .args(&self.act_arguments)
            .env("ACT_DISABLE_VERSION_CHECK", "1");
        for (name, value) in &self.secrets {
            // A bare name keeps the value off the command line, but act prompts if it is empty.
            let argument = if value.is_empty() { format!("{name}=") } else { name.to_string() };
            act.args(["--secret", &argument]).env(name, value);
        }
        let ran = Ran::of(&mut act).never_says("PRIVATE KEY");
        // act keeps a failed job's files, so this sees what the workflow itself left.
        let leftovers =
            self.sh("grep -rlI 'PRIVATE KEY' .. || ls -A ../home/.ssh 2>/dev/null || :");
        assert_eq!(leftovers.log, "", "{}", ran.log);
        ran
    }

    /// The command sees nothing of the real home, agent or Docker engine.
    fn command(&self, program: &str) -> Command {
        let binaries = self.binaries.display();
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path().join("app"))
            .env_clear()
            .env("HOME", self.folder.path().join("home"))
            .env(
                "PATH",
                format!(
                    "{binaries}:{}:{}/tools/bin",
                    env::var("PATH").unwrap(),
                    swarmctl_lab::home().display()
                ),
            )
            .env("DOCKER_HOST", format!("unix://{}/no-engine", self.folder.path().display()))
            .envs([("GIT_AUTHOR_NAME", "test"), ("GIT_COMMITTER_NAME", "test")])
            .env("EMAIL", "test@example.invalid");
        command
    }
}
