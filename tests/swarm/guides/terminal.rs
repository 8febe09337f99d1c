//! A reader's terminal, 100 columns wide, at which each question gets the answer that it asks for.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use regex_lite::Regex;
use swarmctl_lab::{Lab, all_hosts};

/// What the pages show in place of the test's own folder.
const HOME: &str = "/home/ops";

pub struct Terminal<'a> {
    lab: &'a Lab,
    home: PathBuf,
    pub folder: PathBuf,
    /// Patterns in a page's commands, each with what to type for it in this lab.
    pub substitutes: Vec<(&'static str, String)>,
    pub term: &'static str,
}

fn answer(printed: &str) -> Option<String> {
    let question = printed.rsplit(['\n', '\r']).next()?;
    let named =
        Regex::new(r"^Type (?:`([^`]+)` .*|the name of the survivor \(([\w-]+).*): $").unwrap();
    match named.captures(question) {
        Some(found) => Some(found.get(1).or(found.get(2))?.as_str().to_owned()),
        None => question.ends_with("[y/N] ").then(|| "y".into()),
    }
}

impl<'a> Terminal<'a> {
    /// Each node has an alias in the ssh config, and its pin in `~/.ssh/known_hosts`.
    pub fn new(lab: &'a Lab, home: &Path, pin: impl Fn(&str) -> String) -> Self {
        let ssh = home.join(".ssh");
        fs::create_dir_all(&ssh).unwrap();
        fs::write(ssh.join("known_hosts"), all_hosts().map(pin).collect::<String>()).unwrap();
        for end in ["", ".pub"] {
            fs::copy(
                lab.dir().join(format!("operator_key{end}")),
                ssh.join(format!("id_ed25519{end}")),
            )
            .unwrap();
        }
        let aliases: String = all_hosts()
            .map(|host| format!("Host {host}\n  HostName {}\n", lab.address(host)))
            .collect();
        let all = format!(
            "Host *\n  User root\n  IdentityFile {0}/id_ed25519\n  UserKnownHostsFile \
             {0}/known_hosts\n",
            ssh.display()
        );
        fs::write(ssh.join("config"), aliases + &all).unwrap();
        // ssh finds its config by the account, and not by $HOME.
        let wrapper = ssh.join("ssh");
        fs::write(
            &wrapper,
            "#!/bin/sh\nexec /usr/bin/ssh -oSetEnv=LAB_QUIET=yes -F \"$HOME/.ssh/config\" \"$@\"\n",
        )
        .unwrap();
        fs::set_permissions(wrapper, fs::Permissions::from_mode(0o755)).unwrap();
        Self { lab, home: home.into(), folder: home.into(), substitutes: Vec::new(), term: "dumb" }
    }

    /// Whether it succeeded, and all that the terminal showed.
    pub fn run(&self, line: &str) -> (bool, String) {
        let line = self.substitutes.iter().fold(line.to_owned(), |line, (pattern, typed)| {
            Regex::new(pattern).unwrap().replace_all(&line, typed.as_str()).into_owned()
        });
        let programs = Path::new(env!("CARGO_BIN_EXE_swarmctl")).parent().unwrap();
        let script = format!(
            r#"stty cols 100 rows 50; PATH="$HOME/.ssh:{}:$PATH"; {line}"#,
            programs.display()
        );
        let mut command = self.lab.command("timeout");
        command.args(["1200", "script", "-qec", &script, "/dev/null"]).current_dir(&self.folder);
        command
            .envs([("TERM", self.term), ("NO_COLOR", "1"), ("SHELL", "/bin/sh"), ("USER", "ops")])
            .env("HOME", &self.home);
        for name in ["SWARMCTL_CONFIG", "XDG_STATE_HOME", "SSH_AUTH_SOCK", "GITHUB_ACTIONS"] {
            command.env_remove(name);
        }
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut keyboard, mut screen) =
            (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let (mut printed, mut buffer) = (Vec::new(), [0; 4096]);
        while let length @ 1.. = screen.read(&mut buffer).unwrap() {
            printed.extend(&buffer[..length]);
            if let Some(answer) = answer(&String::from_utf8_lossy(&printed)) {
                writeln!(keyboard, "{answer}").unwrap();
            }
        }
        let printed = String::from_utf8(printed).unwrap().replace('\r', "");
        (child.wait().unwrap().success(), printed.replace(&self.home.display().to_string(), HOME))
    }

    /// Runs a command that a page takes for granted, and that must succeed.
    #[track_caller]
    pub fn prepare(&self, line: &str) -> String {
        let (has_succeeded, printed) = self.run(line);
        assert!(has_succeeded, "{line}: {printed}");
        printed
    }
}
