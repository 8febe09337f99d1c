//! A restore is done only once the services work.

use swarmctl_lab::{Lab, MANAGERS};

use crate::support::*;

#[test]
#[ignore = "slow"]
fn every_path_works_after_a_restore_with_images_that_only_the_worker_holds() {
    let lab = Lab::mesh(3, 1);
    // No registry has this image, and a new server comes without it.
    for host in lab.hosts() {
        lab.exec(host, "tar -C / -c usr/bin/busybox bin etc/hostname | docker import - shop:2");
    }
    lab.exec(
        "manager-1",
        "for service in shop_web shop_api shop_agent; do
           docker service update --quiet --no-resolve-image --image shop:2 \
             --update-parallelism 0 --update-monitor 1s $service
         done",
    );
    lab.await_paths();
    encrypt_backups_to_the_operator(&lab);
    swarmctl(&lab, "backup manager-3 --yes").exits(0);
    let backup = backups(&lab).remove(0);
    MANAGERS.iter().for_each(|host| lab.destroy_server(host));

    let restore = format!(
        "dr --yes --from-backup {} --identity operator_key --force-new-cluster manager-3 --lost \
         manager-1 --lost manager-2 --lost manager-3",
        backup.display()
    );
    let ran = swarmctl(&lab, &restore).exits(0);
    println!("{}{}", ran.stderr, ran.stdout);

    assert_eq!(lab.broken_paths(), [""; 0]);
    assert_eq!(managers(&lab), MANAGERS);
    let replicas = lab.exec("manager-1", "docker service ls --format '{{.Name}} {{.Replicas}}'");
    assert_eq!(replicas, "shop_agent 4/4\nshop_api 1/1\nshop_web 2/2");
}
