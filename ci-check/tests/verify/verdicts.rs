//! Exit codes, reports and written files.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::lab::Lab;

#[test]
fn a_mismatch_shows_both_fingerprints_and_writes_nothing() {
    let mut lab = Lab::new();
    let host = lab.sshd(&["host"], "");
    lab.pin(&[(&host.name, "other")]);
    let (presented, pinned) = (lab.fingerprint("host"), lab.fingerprint("other"));
    lab.verify("--write-known-hosts out")
        .expect(1, &format!("presented {presented}, pinned {pinned}"))
        .expect(1, "hint:");
    assert!(!lab.path("out").exists());

    let mut report: Value =
        serde_json::from_str(&lab.verify("--format json 2>/dev/null").text).unwrap();
    assert!(report["hosts"][0]["message"].take().is_string());
    let row = json!({"host": "127.0.0.1", "port": host.port, "verdict": "mismatch", "at_jump": false,
        "presented": presented, "expected": [pinned], "message": null});
    assert_eq!(report, json!({"ok": false, "hosts": [row]}));
}

#[test]
fn min_reachable_tolerates_dead_hosts_and_nothing_else() {
    let mut lab = Lab::new();
    let dead = lab.dead();
    let (first, second) = (lab.sshd(&["host"], ""), lab.sshd(&["other"], ""));
    lab.pin(&[(&first.name, "host"), (&second.name, "other"), (&dead, "host")]);
    lab.verify("").expect(1, "unreachable");
    lab.verify("--min-reachable 3").expect(1, "2 of 3");
    lab.verify("--min-reachable 4").expect(2, "number of hosts is 3");
    lab.verify("--min-reachable 0").expect(2, "zero");
    lab.verify(&format!("--min-reachable 2 {0} {0} '{dead}'", first.argument()))
        .expect(1, "1 of 2");
    lab.verify("--min-reachable 2 --write-known-hosts out").expect(0, "warning: 2 of 3");
    let written = lab.read("out");
    assert!(written.contains(&first.name) && written.contains(&second.name));
    assert!(!written.contains(&format!("{dead} ")));

    lab.pin(&[(&first.name, "host"), (&second.name, "host")]);
    lab.verify("--min-reachable 1").expect(1, "mismatch");
    lab.verify(&format!("--min-reachable 1 {} '{dead}'", first.argument())).expect(1, "unpinned");
}

#[test]
fn silence_and_hanging_up_are_unreachable_but_another_protocol_is_not() {
    let lab = Lab::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    lab.pin(&[(&format!("[127.0.0.1]:{}", listener.local_addr().unwrap().port()), "host")]);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            drop(listener.accept().unwrap());
            let (mut stream, _) = listener.accept().unwrap();
            stream.write_all(b"220 mail ready\r\n").unwrap();
            stream.shutdown(std::net::Shutdown::Write).unwrap();
            std::io::copy(&mut stream, &mut std::io::sink()).unwrap();
        });
        let (hung_up, mail) = (lab.verify(""), lab.verify(""));
        hung_up.expect(1, "unreachable: the connection closed");
        mail.expect(1, "SSH failed");
    });
    lab.sh("\"$CI_CHECK\" verify --known-hosts pins --timeout 1")
        .expect(1, "unreachable: no handshake within 1s");
}

#[test]
fn a_busy_sshd_is_named_and_counts_as_unreachable() {
    let mut lab = Lab::new();
    let (idle, busy) = (lab.sshd(&["host"], ""), lab.sshd(&["host"], "MaxStartups 1"));
    lab.pin(&[(&idle.name, "host"), (&busy.name, "host")]);
    let mut occupant = TcpStream::connect(("127.0.0.1", busy.port)).unwrap();
    occupant.read_exact(&mut [0; 4]).unwrap();
    lab.verify("").expect(1, "turned this address away").expect(1, "MaxStartups");
    lab.verify("--min-reachable 1").expect(0, "1 of 2");
}

#[test]
fn a_bare_check_connects_once_and_tries_no_login() {
    let mut lab = Lab::new();
    let host = lab.sshd(&["host"], "LogLevel DEBUG1");
    lab.pin(&[(&host.name, "host"), (&host.name, "other")]);
    lab.verify("").expect(0, "1 of 1");
    let log = lab.log_shows(host.port, &["Received disconnect"]);
    assert_eq!(log.matches("Connection from").count(), 1, "{log}");
    assert!(!log.contains("userauth-request"), "{log}");
}

#[test]
fn ssh_scp_and_rsync_use_the_written_files_and_trust_nothing_else() {
    let mut lab = Lab::new();
    let (host, stranger) = (lab.sshd(&["host"], ""), lab.sshd(&["other"], ""));
    lab.pin(&[(&host.name, "host"), (&stranger.name, "other")]);
    let write = "--write-known-hosts '100% new/pins' --write-ssh-config config";
    lab.verify(&format!("{} {} {write}", host.argument(), lab.login())).expect(0, "logged in");
    lab.sh("cd / && ssh -F \"$OLDPWD/config\" 127.0.0.1 echo hello").expect(0, "hello");
    lab.sh("scp -F config pins \"127.0.0.1:$PWD/copy\" && cmp pins copy").expect(0, "");
    lab.sh("rsync -e 'ssh -F config' pins \"127.0.0.1:$PWD/synced\" && cmp pins synced")
        .expect(0, "");
    lab.sh(&format!("ssh -F config -p {} 127.0.0.1 true", stranger.port))
        .expect(255, "Host key verification failed");
}

#[test]
fn files_of_others_are_not_overwritten() {
    let lab = Lab::new();
    lab.pin(&[(&lab.dead(), "host")]);
    lab.write("config", "Host mine\n");
    lab.verify("--write-known-hosts out --write-ssh-config config").expect(2, "did not write it");
    lab.verify("--write-known-hosts pins").expect(2, "did not write it");
    lab.verify("--write-known-hosts out --write-ssh-config ./out").expect(2, "share one file");
    lab.verify("--write-known-hosts 'a\"b' --write-ssh-config new").expect(2, "cannot refer to");
    assert_eq!(lab.read("config"), "Host mine\n");
}

#[test]
fn a_reader_that_has_left_changes_no_exit_code() {
    let mut lab = Lab::new();
    let host = lab.sshd(&["host"], "");
    let code = |arguments: &str| {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_ci-check"));
        command.args(arguments.split(' ')).current_dir(lab.path("")).stdout(closed);
        command.output().unwrap().status.code().unwrap()
    };
    for (key, expected) in [("host", 0), ("other", 1)] {
        lab.pin(&[(&host.name, key)]);
        assert_eq!(code("verify --known-hosts pins --timeout 60"), expected);
        assert_eq!(code("verify --known-hosts pins --timeout 60 --format json"), expected);
    }
    for shell in ["bash", "fish", "zsh"] {
        assert_eq!(code(&format!("completions {shell}")), 0);
    }
}
