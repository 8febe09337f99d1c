//! Docker as it is installed other than by Debian's package.

use swarmctl_lab::{Lab, wait_until};

use crate::support::*;

/// What a new Docker 29 does by default, with containerd's root moved as to a larger disk.
const CONTAINERD_STORE: &str = r#"systemctl stop docker.socket docker containerd
    mkdir -p /etc/containerd
    printf '%s\n' 'version = 2' 'root = "/srv/containerd"' >/etc/containerd/config.toml
    sed -i '1a "features": { "containerd-snapshotter": true }, "storage-driver": "native",' /etc/docker/daemon.json
    systemctl start containerd docker
    tar -cC /etc hostname | docker import - private:1"#;

/// The lab cannot run snapd, so Debian's dockerd gets the snap's unit name and data root.
const AS_SNAP: &str = r#"systemctl stop docker.socket docker
    systemctl disable docker.socket docker
    rm /lib/systemd/system/docker.service /lib/systemd/system/docker.socket /etc/init.d/docker
    mkdir -p /var/snap/docker/common/var-lib-docker /snap/bin
    mount --rbind /var/lib/docker /var/snap/docker/common/var-lib-docker
    printf '%s\n' '[Service]' 'Type=notify' 'Delegate=yes' 'KillMode=process' \
      "ExecStart=$(command -v dockerd) --data-root /var/snap/docker/common/var-lib-docker" \
      >/etc/systemd/system/other.service
    systemctl daemon-reload
    systemctl start other"#;

fn erase(folders: &str) -> String {
    format!("retire.erase = ['sh', '-c', 'find {folders} -xdev -type f -delete']")
}

pub fn an_erase_must_reach_the_layers_that_containerd_keeps(lab: &Lab) {
    // With none in sight, no erase or canary can touch a disk of the machine that hosts the lab.
    assert_eq!(lab.exec("worker-2", "find /dev -type b"), "");
    lab.exec("worker-2", CONTAINERD_STORE);
    wait_until("it is back", PATIENCE, || lab.node("worker-2").state == "ready");
    configure(lab, &erase("/var/lib/docker"));
    swarmctl(lab, "retire worker-2 --yes")
        .exits(1)
        .says("/srv/containerd/swarmctl-canary is still there")
        .says("erase /var/lib/docker, /srv/containerd");

    // Layers that were merely deleted do not lift the proof.
    lab.exec("worker-2", "rm -r /srv/containerd/*");
    swarmctl(lab, "resume --yes").exits(1).says("/srv/containerd/swarmctl-canary is still there");
    configure(lab, &erase("/var/lib/docker /srv/containerd"));
    swarmctl(lab, "resume --yes").exits(0).says("is gone from /srv/containerd");
}

pub fn the_snaps_unit_is_used_and_an_unknown_one_fails_the_doctor(lab: &Lab) {
    let follower = if lab.leader() == "manager-3" { "manager-2" } else { "manager-3" };
    let await_quorum =
        || wait_until("it is back", PATIENCE, || swarmctl(lab, "quorum").code == Some(0));
    let complaint = "neither docker.service nor snap.docker.dockerd.service";
    lab.exec(follower, AS_SNAP);
    await_quorum();
    let doctor = swarmctl(lab, "doctor").exits(1).says(complaint);
    assert_eq!(doctor.failed_checks(), ["root-access", "gate"]);

    lab.exec(
        follower,
        r#"systemctl stop other
           mv /etc/systemd/system/other.service /etc/systemd/system/snap.docker.dockerd.service
           mv "$(command -v docker)" /snap/bin/
           systemctl daemon-reload"#,
    );
    await_unreachable(lab, follower);
    swarmctl(lab, "failover --yes").exits(0);
    await_quorum();
    swarmctl(lab, &format!("backup {follower} --plaintext --dir backups --yes")).exits(0);
    assert_eq!(swarmctl(lab, "doctor").failed_checks(), ["gate"]);
}
