//! A swarm that was off until its certificates had expired, and a backup as old as that.

use super::*;

const CERTIFICATE: &str = "/var/lib/docker/swarm/certificates/swarm-node.crt";

/// Gives the swarm a CA whose key the test has, and returns a script that backdates a certificate.
fn own_the_ca(lab: &Lab) -> String {
    let files = docker(
        lab,
        "cd $(mktemp -d); openssl ecparam -name prime256v1 -genkey -noout -out key
         openssl req -x509 -key key -subj /CN=swarm-ca -days 7000 -not_before 20200101000000Z \
           -addext keyUsage=critical,keyCertSign,cRLSign -out cert
         docker swarm ca --rotate --quiet --ca-cert cert --ca-key key >/dev/null
         tar -cz key cert | base64 -w0; rm key",
    );
    format!(
        "cd $(mktemp -d); echo {files} | base64 -d | tar -xz
         openssl x509 -in {CERTIFICATE} -CA cert -CAkey key -not_before 20250101000000Z \
           -not_after 20250401000000Z -out old; cat old >{CERTIFICATE}; rm key"
    )
}

fn expire_all(ward: &Ward, backdate: &str) {
    ward.hosts().for_each(|host| drop(ward.exec(host, &format!("{STOP}; {backdate}"))));
    ward.hosts().for_each(|host| drop(ward.exec(host, START)));
}

#[test]
#[ignore = "slow"]
fn every_node_gets_a_new_certificate_and_keeps_its_id_with_autolock_too() {
    let ward = Ward::new(3, 1);
    let backdate = own_the_ca(&ward);
    ward.spoil("worker-1", &backdate);
    ward.await_cause("the swarm certificate of worker-1 expired");
    assert_eq!(ward.follow_hints(), ["rejoin worker-1"]);

    expire_all(&ward, &backdate);
    ward.assert_agreed("the swarm certificate of manager-1 expired", "swarmctl rejoin manager-1");
    assert_eq!(ward.follow_hints(), ["rejoin manager-1"]);
    ward.assert_whole(&[]);

    autolock(&ward);
    expire_all(&ward, &backdate);
    assert_eq!(ward.follow_hints(), ["rejoin manager-1"]);
    ward.assert_whole(&[]);
    await_encrypted_keys(&ward, ward.managers());
    let mut search = ward.command("grep");
    assert!(!search.args(["-rq", "PRIVATE KEY", "state"]).status().unwrap().success());
}

#[test]
#[ignore = "slow"]
fn an_expired_backup_is_rehearsed_and_restored() {
    let ward = Ward::new(1, 0);
    let backdate = own_the_ca(&ward);
    // Docker reads the file only when it starts.
    docker(&ward, &backdate);
    swarmctl(&ward, "backup --yes --rehearse").exits(0).says("has run out").says("secrets (1)");
    expire_all(&ward, &backdate);
    assert_eq!(ward.follow_hints(), ["rejoin manager-1"]);
    ward.assert_whole(&[]);

    destroy(&ward, &["manager-1"]);
    let backup = format!("--from-backup {} --identity operator_key", backups(&ward)[0].display());
    swarmctl(&ward, &format!("dr --yes {backup} --lost manager-1 {FORCE} --stop-when-healthy"))
        .exits(0);
    assert_eq!(stored(&ward), ward.stored);
}
