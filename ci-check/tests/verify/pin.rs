//! `ci-check pin`, and `verify` with a fingerprint.

use crate::lab::{Lab, Run};

fn pin(lab: &Lab, arguments: &str) -> Run {
    lab.sh(&format!("HOME=$PWD PATH=$PWD/bin:$PATH \"$CI_CHECK\" pin --timeout 60 {arguments}"))
}

#[test]
fn a_pin_comes_from_a_trusted_file_or_a_proven_fingerprint_and_never_from_the_host_alone() {
    let mut lab = Lab::new();
    let (host, dead) = (lab.sshd(&["host"], ""), lab.dead());
    let line = format!("{} {}\n", host.name, lab.key("host"));
    lab.pin(&[(&dead, "other")]);
    lab.sh("mkdir .ssh && ssh-keygen -Hf pins && cp pins .ssh/known_hosts").expect(0, "");
    pin(&lab, &format!("'{dead}'")).expect(0, &format!("{dead} {}", lab.key("other")));

    let both = format!("'{dead}' {} --write out", host.argument());
    let refused = pin(&lab, &both).expect(1, "has no trusted key").expect(1, "--fingerprint");
    assert!(!refused.text.contains("AAAA") && !lab.path("out").exists());
    let by =
        |key| format!("{} --fingerprint {} --write out", host.argument(), lab.fingerprint(key));
    pin(&lab, &by("other")).expect(1, "mismatch");

    let others = format!("# Ours.\nweb {}\n", lab.key("other"));
    lab.write("out", format!("{others}{} {}\n", host.name, lab.key("other")));
    pin(&lab, &by("host")).expect(0, &line);
    assert_eq!(lab.read("out"), others + &line);
    pin(&lab, &format!("'{dead}' --write client")).expect(2, "cannot write client");
}

#[test]
fn an_action_gets_the_key_that_its_client_is_shown() {
    let mut lab = Lab::new();
    lab.keygen("ecdsa", "-t ecdsa");
    // The forced command stands for the host's own files in /etc/ssh.
    let listing = format!("ForceCommand cat {}", lab.path("listed").display());
    let (host, plain) = (lab.sshd(&["host", "ecdsa"], &listing), lab.sshd(&["host"], ""));
    lab.pin(&[(&host.name, "host"), (&plain.name, "host")]);
    lab.agent();
    lab.sh("ssh-add client").expect(0, "");
    let by =
        |action: &str, host: &str| pin(&lab, &format!("--known-hosts pins --for {action} {host}"));

    by("appleboy/ssh-action", &plain.argument()).expect(0, &lab.fingerprint("host"));
    lab.write("listed", lab.key("host"));
    by("appleboy/ssh-action", &host.argument()).expect(1, "ssh_host_ecdsa_key.pub");
    lab.write("listed", lab.key("ecdsa"));
    by("Appleboy/scp-action@v1", &host.argument()).expect(0, &lab.fingerprint("ecdsa"));
    assert_eq!(by("pressidium/lftp-mirror-action", &host.argument()).text.trim(), lab.key("host"));
    by("appleboy/ssh-action", "a b").expect(2, "one host");
    by("burnett01/rsync-deployments", "a").expect(2, "knows no input");
}

#[test]
fn a_secret_is_set_through_gh_without_a_newline() {
    let lab = Lab::new();
    lab.pin(&[("web", "host")]);
    let gh = |script: &str| {
        lab.sh(&format!(
            "mkdir -p bin && printf '#!/bin/sh\\n%s\\n' '{script}' >bin/gh && chmod +x bin/gh"
        ));
        pin(&lab, "web --known-hosts pins --secret PINS --env prod")
    };
    gh("{ echo \"$*\"; cat; } >sent").expect(0, "The secret PINS");
    assert_eq!(lab.read("sent"), format!("secret set --env=prod -- PINS\nweb {}", lab.key("host")));
    gh("exit 4").expect(2, "gh auth login");
}

#[test]
fn verify_takes_a_fingerprint_for_a_named_host() {
    let mut lab = Lab::new();
    lab.keygen("ecdsa", "-t ecdsa");
    let host = lab.sshd(&["host", "ecdsa"], "");
    lab.write("pins", format!("\u{feff}{} \r\n", lab.fingerprint("ecdsa")));
    lab.verify("").expect(2, "names no host");
    lab.verify(&format!("{} {} --write-known-hosts out", host.argument(), lab.login()))
        .expect(0, "logged in");
    assert!(lab.read("out").contains(&lab.key("ecdsa")));
    lab.sh(&format!(
        "\"$CI_CHECK\" verify --fingerprint {} {}",
        lab.fingerprint("other"),
        host.argument()
    ))
    .expect(1, "mismatch");
}

#[test]
fn verify_names_a_misspelt_host_an_unread_config_and_leaves_passwords_possible() {
    let mut lab = Lab::new();
    let host = lab.sshd(&["host"], "");
    lab.pin(&[(&format!("127.0.0.1:{}", host.port), "host")]);
    lab.verify(&host.argument()).expect(1, "line 1").expect(1, &format!("write {}", host.name));
    lab.pin(&[(&format!("web {}", host.name), "host")]);
    lab.verify(&host.argument()).expect(2, "separated by a space");

    lab.pin(&[(&host.name, "host")]);
    let write = "--write-known-hosts out --write-ssh-config job/.ssh/config";
    lab.verify(write).expect(0, "ssh -F job/.ssh/config");
    lab.sh("ssh -GF job/.ssh/config 127.0.0.1").expect(0, "batchmode no");
    lab.verify(&format!("{write} {}", lab.login())).expect(0, "logged in");
    lab.sh("ssh -GF job/.ssh/config 127.0.0.1").expect(0, "batchmode yes");
}

#[test]
fn a_name_that_ends_another_keeps_its_pin_and_a_revoked_key_gets_none() {
    let mut lab = Lab::new();
    let host = lab.sshd(&["host"], "");
    lab.pin(&[("web,api.web", "other"), ("@revoked *", "host")]);
    pin(&lab, "api.web web --known-hosts pins").expect(0, &format!("\nweb {}", lab.key("other")));
    let by_console = format!("{} --fingerprint {}", host.argument(), lab.fingerprint("host"));
    pin(&lab, &format!("--known-hosts pins {by_console}")).expect(1, "@revoked");
}

#[test]
fn a_list_in_one_argument_is_pinned_and_a_written_file_keeps_its_link_and_owner() {
    let mut lab = Lab::new();
    let host = lab.sshd(&["host"], "");
    lab.pin(&[("a", "host"), ("b", "other")]);
    lab.sh("touch real && chown 4242 real && ln -s real link").expect(0, "");
    pin(&lab, "'a b' --known-hosts pins --write link").expect(0, "Wrote link");
    assert_eq!(lab.read("real").lines().count(), 2);
    lab.sh("stat -c %u real && : >real").expect(0, "4242");

    lab.pin(&[(&host.name, "host")]);
    lab.verify("--write-known-hosts link").expect(0, "");
    assert!(lab.path("link").is_symlink() && lab.read("real").contains(&lab.key("host")));
}
