//! Differential tests: ssh and ci-check get the same pins and must agree.

use crate::lab::{Host, Lab};

fn ssh_trusts(lab: &Lab, host: &Host, options: &str) -> bool {
    let run = lab.sh(&format!(
        "ssh {options} -oKexAlgorithms=curve25519-sha256 -oPreferredAuthentications=none -p {} {} \
         true",
        host.port, host.address
    ));
    // Being refused the login means that the host key had passed.
    let trusted = run.text.contains("Permission denied");
    assert!(trusted || run.text.contains("Host key verification failed"), "{}", run.text);
    trusted
}

#[track_caller]
fn agree_on_file(lab: &Lab, host: &Host) -> String {
    let strict =
        "-F none -oStrictHostKeyChecking=yes -oUserKnownHostsFile=pins -oGlobalKnownHostsFile=none";
    let trusted = ssh_trusts(lab, host, strict);
    let run = lab
        .verify(&format!("{} --write-known-hosts out --write-ssh-config config", host.argument()));
    assert_eq!(run.code, i32::from(!trusted), "{}{}", lab.read("pins"), run.text);
    assert!(!trusted || ssh_trusts(lab, host, "-F config"), "{}", lab.read("out"));
    run.text
}

#[track_caller]
fn agree(lab: &Lab, host: &Host, pins: &[(&str, &str)], verdict: &str) -> String {
    lab.pin(pins);
    let text = agree_on_file(lab, host);
    assert!(text.starts_with(verdict), "{pins:?}: {text}");
    text
}

#[test]
fn ports_and_the_bare_host_fallback() {
    let mut lab = Lab::new();
    let host = lab.sshd(&["host"], "");
    let (name, bare) = (host.name.as_str(), "127.0.0.1");
    agree(&lab, &host, &[(name, "host")], "match");
    agree(&lab, &host, &[(name, "other")], "mismatch");
    agree(&lab, &host, &[(name, "other"), (name, "host")], "match");
    agree(&lab, &host, &[(bare, "host")], "match");
    agree(&lab, &host, &[(bare, "other")], "mismatch");
    agree(&lab, &host, &[(name, "other"), (bare, "host")], "mismatch");
    agree(&lab, &host, &[("[127.0.0.1]:22", "host")], "unpinned");
    agree(&lab, &host, &[(&format!("{bare}:{}", host.port), "host")], "unpinned");
}

#[test]
fn patterns_negation_and_case() {
    let mut lab = Lab::new();
    let mut host = lab.sshd(&["host"], "");
    for hosts in ["*", "127.0.?.1", "a,[127.*.1]:*,b", "!10.*,127.*"] {
        agree(&lab, &host, &[(hosts, "host")], "match");
    }
    for hosts in ["127.0.0.1?", "*,!*127.0.0.1*", "!10.*", "127.0.0.[0-9]"] {
        agree(&lab, &host, &[(hosts, "host")], "unpinned");
    }
    host.address = "LocalHost".into();
    agree(&lab, &host, &[("LOCALhost", "host")], "match");
    agree(&lab, &host, &[("127.0.0.1", "host")], "unpinned");
}

#[test]
fn hashed_names() {
    let mut lab = Lab::new();
    let host = lab.sshd(&["host"], "");
    for (name, verdict) in
        [(&*host.name, "match"), ("127.0.0.1", "match"), ("127.0.0.2", "unpinned")]
    {
        lab.pin(&[(name, "host")]);
        lab.sh("ssh-keygen -Hf pins && cat pins").expect(0, "|1|");
        assert!(agree_on_file(&lab, &host).starts_with(verdict));
    }
    lab.verify("").expect(2, "hashed");
}

#[test]
fn ipv6() {
    let mut lab = Lab::new();
    let mut host = lab.sshd_on("::1", &["host"], "");
    agree(&lab, &host, &[(&host.name, "other")], "mismatch");
    agree(&lab, &host, &[(&host.name, "host")], "match");
    lab.verify("").expect(0, &host.name);
    host.address = "0:0::1".into();
    agree(&lab, &host, &[("::1", "host")], "match");
}

#[test]
fn the_pinned_key_type_is_asked_for() {
    let mut lab = Lab::new();
    lab.keygen("rsa", "-t rsa -b 2048");
    lab.keygen("ecdsa", "-t ecdsa");
    lab.keygen("absent", "-t ecdsa -b 384");
    let host = lab.sshd(&["host", "rsa", "ecdsa"], "");
    let name = host.name.as_str();
    for key in ["host", "rsa", "ecdsa"] {
        assert!(agree(&lab, &host, &[(name, key)], "match").contains(&lab.fingerprint(key)));
    }
    agree(&lab, &host, &[(name, "absent")], "mismatch");
    agree(&lab, &host, &[(name, "absent"), (name, "rsa")], "match");
    agree(&lab, &host, &[(name, "other"), (name, "rsa")], "mismatch");
    agree(&lab, &host, &[("127.0.0.1", "rsa")], "mismatch");
}

#[test]
fn revocation() {
    let mut lab = Lab::new();
    let host = lab.sshd(&["host"], "");
    let name = host.name.as_str();
    agree(&lab, &host, &[(name, "host"), ("@revoked *", "host")], "revoked");
    agree(&lab, &host, &[("127.0.0.1", "host"), ("@revoked 127.0.0.1", "host")], "revoked");
    agree(&lab, &host, &[(name, "host"), ("@revoked *", "other")], "match");
    agree(&lab, &host, &[(name, "host"), ("@revoked elsewhere", "host")], "match");
}

fn certified(lab: &mut Lab, options: &str) -> Host {
    let certificate = format!("certificate-{}", options.replace([' ', ':'], "_"));
    lab.sh(&format!(
        "ssh-keygen -qs ca -I test {options} host.pub && mv host-cert.pub {certificate}"
    ))
    .expect(0, "");
    let setting = format!("HostCertificate {}", lab.path(&certificate).display());
    lab.sshd(&["host"], &setting)
}

#[test]
fn certificates() {
    let mut lab = Lab::new();
    lab.keygen("ca", "-t rsa -b 2048");
    let authority = ("@cert-authority *", "ca");
    for (options, flaw) in [
        ("-h -n elsewhere", "does not name this host"),
        ("-h -n 127.0.0.1 -V -2d:-1d", "has expired"),
        ("-h -n 127.0.0.1 -V +1d:+2d", "not yet valid"),
        ("-h -n 127.0.0.1 -t ssh-rsa", "SHA-1"),
        ("-h -n 127.0.0.1 -O critical:unknown", "critical options"),
    ] {
        let host = certified(&mut lab, options);
        let text = agree(&lab, &host, &[authority], "mismatch");
        assert!(text.contains(flaw), "{text}");
        agree(&lab, &host, &[authority, (&host.name, "host")], "match");
    }
    let host = certified(&mut lab, "-h -n a,127.0.0.1");
    agree(&lab, &host, &[authority], "match");
    agree(&lab, &host, &[("@cert-authority *", "other")], "mismatch");
    agree(&lab, &host, &[("*", "ca")], "mismatch");
    agree(&lab, &host, &[authority, ("@revoked *", "host")], "revoked");
    agree(&lab, &host, &[("*", "host"), ("@revoked *", "ca")], "revoked");
    let uncertified = lab.sshd(&["host"], "");
    agree(&lab, &uncertified, &[("@cert-authority *", "host")], "mismatch");
}

/// ssh is no oracle here: version 10.3 reversed its answer to both.
#[test]
fn certificates_that_some_version_of_ssh_refuses() {
    let mut lab = Lab::new();
    lab.keygen("ca", "-t ed25519");
    lab.pin(&[("@cert-authority *", "ca")]);
    for (options, flaw) in [("-h", "names no host"), ("-h -n 127.0.0.?", "this host exactly")] {
        let host = certified(&mut lab, options);
        lab.verify(&host.argument()).expect(1, flaw);
    }
}

#[test]
fn random_pins() {
    let mut lab = Lab::new();
    lab.keygen("ca", "-t ed25519");
    lab.keygen("ecdsa", "-t ecdsa");
    let hosts = [certified(&mut lab, "-h -n 127.0.0.1"), lab.sshd(&["host", "ecdsa"], "")];
    let mut random = fastrand::Rng::with_seed(7);
    let mut trusted = 0;
    const ROUNDS: usize = 80;
    for host in hosts.iter().cycle().take(ROUNDS) {
        let mut pins = String::new();
        for _ in 0..random.usize(1..6) {
            let marker = random.choice(["", "", "@revoked ", "@cert-authority "]).unwrap();
            let names = random.choice([&*host.name, "127.0.0.1", "*", "*,![*"]).unwrap();
            let key = lab.key(random.choice(["host", "ecdsa", "ca", "other"]).unwrap());
            pins += &format!("{marker}{names} {key}\n");
        }
        lab.write("pins", pins);
        trusted += usize::from(agree_on_file(&lab, host).starts_with("match"));
    }
    assert!((10..ROUNDS - 10).contains(&trusted), "{trusted}");
}
