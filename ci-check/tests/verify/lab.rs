//! Real sshd and ssh-agent processes on loopback, with their keys in a scratch folder.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use tempfile::TempDir;
use tokio::net::TcpSocket;

pub struct Lab {
    folder: TempDir,
    children: Vec<Child>,
    pub user: String,
    /// Bound but not listening, so that it refuses connections and nobody else takes the port.
    dead: TcpSocket,
}

pub struct Run {
    pub code: i32,
    pub text: String,
}

impl Run {
    fn new(output: Output) -> Self {
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        Self { code: output.status.code().unwrap(), text }
    }

    #[track_caller]
    pub fn expect(self, code: i32, words: &str) -> Self {
        assert!(
            self.code == code && self.text.contains(words),
            "wanted {code} and {words:?}, got {}:\n{}",
            self.code,
            self.text
        );
        self
    }
}

impl Lab {
    /// Starts with the Ed25519 keys `host`, `other` and `client`; only `client` may log in.
    pub fn new() -> Self {
        let mut lab = Self {
            folder: TempDir::new().unwrap(),
            children: Vec::new(),
            user: String::new(),
            dead: TcpSocket::new_v4().unwrap(),
        };
        lab.dead.bind(([127, 0, 0, 1], 0).into()).unwrap();
        lab.user = lab.sh("id -un").expect(0, "").text.trim().to_owned();
        for name in ["host", "other", "client"] {
            lab.keygen(name, "-t ed25519");
        }
        lab.write("authorized_keys", lab.key("client"));
        lab
    }

    /// A host that is down, as named in known_hosts.
    pub fn dead(&self) -> String {
        format!("[127.0.0.1]:{}", self.dead.local_addr().unwrap().port())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn keygen(&self, name: &str, options: &str) {
        self.sh(&format!("ssh-keygen -q -N '' -C '' -f {name} {options}")).expect(0, "");
    }

    pub fn key(&self, name: &str) -> String {
        self.read(&format!("{name}.pub")).trim().to_owned()
    }

    pub fn fingerprint(&self, name: &str) -> String {
        let listing = self.sh(&format!("ssh-keygen -lf {name}.pub")).text;
        listing.split(' ').nth(1).unwrap().to_owned()
    }

    /// Writes the file `pins`, from pairs of a hosts field and a key's name.
    pub fn pin(&self, lines: &[(&str, &str)]) {
        let lines = lines.iter().map(|(hosts, key)| format!("{hosts} {}\n", self.key(key)));
        self.write("pins", lines.collect::<String>());
    }

    pub fn sh(&self, script: &str) -> Run {
        let mut shell = assert_cmd::Command::new("sh");
        shell.args(["-c", script]).current_dir(self.folder.path());
        shell
            .env("SSH_AUTH_SOCK", self.path("agent"))
            .env("CI_CHECK", env!("CARGO_BIN_EXE_ci-check"));
        Run::new(shell.timeout(Duration::from_secs(120)).output().unwrap())
    }

    pub fn verify(&self, arguments: &str) -> Run {
        self.sh(&format!("\"$CI_CHECK\" verify --known-hosts pins --timeout 60 {arguments}"))
    }

    pub fn login(&self) -> String {
        format!("--user {} --identity client", self.user)
    }

    pub fn agent(&mut self) {
        let mut agent = Command::new("ssh-agent");
        let mut child =
            agent.arg("-Da").arg(self.path("agent")).stdout(Stdio::piped()).spawn().unwrap();
        // It prints its socket once it listens.
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        self.children.push(child);
    }

    pub fn sshd(&mut self, keys: &[&str], settings: &str) -> Host {
        self.sshd_on("127.0.0.1", keys, settings)
    }

    pub fn sshd_on(&mut self, address: &str, keys: &[&str], settings: &str) -> Host {
        // As root, sshd needs this folder; as anyone else it does not, and this may fail.
        let _ = fs::create_dir_all("/run/sshd");
        let penalties = self
            .sh("/usr/sbin/sshd -T -f /dev/null -h \"$PWD/host\"")
            .text
            .contains("persourcepenalties");
        // Another process may take the port before sshd does.
        for _ in 0..5 {
            let port = TcpListener::bind((address, 0)).unwrap().local_addr().unwrap().port();
            let (config, log) = (format!("{port}.conf"), format!("{port}.log"));
            self.write(&log, "");
            self.write(
                &config,
                format!(
                    "ListenAddress [{address}]:{port}\nAuthorizedKeysFile {}\nPidFile \
                     none\nStrictModes no\nPasswordAuthentication no\nSubsystem sftp \
                     internal-sftp\n{}\n{settings}\n",
                    self.path("authorized_keys").display(),
                    if penalties { "PerSourcePenalties no" } else { "" },
                ),
            );
            let mut sshd = Command::new("/usr/sbin/sshd");
            sshd.arg("-Df").arg(self.path(&config)).arg("-E").arg(self.path(&log));
            for key in keys {
                sshd.arg("-h").arg(self.path(key));
            }
            self.children.push(sshd.spawn().expect("these tests need openssh-server"));
            if self
                .log_shows(port, &["Server listening", "Cannot bind"])
                .contains("Server listening")
            {
                return Host {
                    port,
                    address: address.to_owned(),
                    name: format!("[{address}]:{port}"),
                };
            }
        }
        panic!("sshd found no free port");
    }

    pub fn log_shows(&self, port: u16, any_of: &[&str]) -> String {
        let mut log = String::new();
        for _ in 0..3000 {
            log = self.read(&format!("{port}.log"));
            if any_of.iter().any(|words| log.contains(words)) {
                return log;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        panic!("sshd never logged {any_of:?}:\n{log}");
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        for child in &mut self.children {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

#[derive(Clone)]
pub struct Host {
    pub address: String,
    pub port: u16,
    /// As in known_hosts, which is also accepted as an argument.
    pub name: String,
}

impl Host {
    /// Quoted for the shell.
    pub fn argument(&self) -> String {
        format!("'[{}]:{}'", self.address, self.port)
    }
}
