//! `roll --patch`, against repositories of dummy packages on worker-1.

use rustix::process::Signal;
use swarmctl_lab::Lab;

use crate::support::*;

const PATCH: &str = "roll worker-1 --patch --yes";

fn on_worker(lab: &Lab, script: &str) -> String {
    with_packages(lab, "worker-1", script)
}

pub fn apt_installs_kernels_keeps_edits_and_holds_and_stays_in_dockers_major(lab: &Lab) {
    on_worker(
        lab,
        "use_own_debs
         for it in kernel edited pinned old-library greedy; do offer_deb $it 1; done
         offer_deb docker-ce 5:28.0.1-1~lab; offer_deb docker-ce-cli 5:28.0.1-1~lab
         install_debs kernel edited pinned old-library greedy docker-ce docker-ce-cli
         echo mine >/etc/edited.conf; apt-mark hold pinned
         offer_deb kernel-2 1 '' 'touch /run/reboot-required'; offer_deb kernel 2 'Depends: kernel-2'
         offer_deb edited 2; offer_deb pinned 2; offer_deb greedy 2 'Conflicts: old-library'
         for it in 5:28.5.2-1~lab 5:29.0.0-1~lab; do
           offer_deb docker-ce $it '' 'cp /usr/sbin/dockerd /usr/sbin/new; mv /usr/sbin/new /usr/sbin/dockerd'
           offer_deb docker-ce-cli $it
         done",
    );
    let versions = || {
        let names = "docker-ce docker-ce-cli edited greedy kernel kernel-2 old-library pinned";
        on_worker(lab, &format!("dpkg-query -W -f '${{Version}} ' {names}")).trim().to_owned()
    };
    let apts_files = || {
        let folders = "/etc/apt /var/lib/apt /var/cache/apt /var/log/apt /var/lib/dpkg/status";
        on_worker(lab, &format!("find {folders} /var/tmp/swarmctl* -printf '%p %T@\n' 2>&1 | sort"))
    };
    let (untouched, boot) = (apts_files(), lab.boot_id("worker-1"));
    swarmctl(lab, "roll worker-1 --patch --dry-run")
        .exits(0)
        .says("5 packages Docker 28.0.1 -> 28.5.2")
        .says("held back: docker-ce")
        .says("greedy, pinned");
    assert_eq!(apts_files(), untouched);

    // Another program has dpkg's lock until swarmctl has been killed.
    on_worker(
        lab,
        "touch /run/busy; systemd-run --quiet python3 -c \"import fcntl, os, time
lock = open('/var/lib/dpkg/lock-frontend', 'w'); fcntl.lockf(lock, fcntl.LOCK_EX)
while os.path.exists('/run/busy'): time.sleep(0.1)\"",
    );
    let patch = format!("{PATCH} --run 'cp /etc/kernel.conf /root/seen'");
    let mut running = Running::start(command(lab, &patch));
    running.until("waiting for the update with its command").signal(Signal::KILL);
    running.finish();
    let output = || on_worker(lab, "cat /var/lib/swarmctl/roll/*/output");
    swarmctl_lab::wait_until("it meets the lock", PATIENCE, || output().contains("lock"));
    assert_eq!(on_worker(lab, "apt-mark showhold; ls /etc/apt/preferences.d"), "pinned");
    on_worker(lab, "rm /run/busy");
    swarmctl(lab, "resume --yes").exits(0).says("update succeeded").says("rebooted yes");
    assert_eq!(versions(), "5:28.5.2-1~lab 5:28.5.2-1~lab 2 1 2 1 1 1");
    assert_eq!(on_worker(lab, "cat /etc/edited.conf /root/seen"), "mine\n# 2");
    assert_ne!(lab.boot_id("worker-1"), boot);

    swarmctl(lab, PATCH)
        .exits(0)
        .says("No node has an update or needs a reboot")
        .says("--allow-docker-major");

    let dockerd = || on_worker(lab, "systemctl show --property MainPID docker");
    let old_dockerd = dockerd();
    swarmctl(lab, &format!("{PATCH} --allow-docker-major --reboot never"))
        .exits(0)
        .says("Docker 28.5.2 -> 29.0.0");
    assert_eq!(versions(), "5:29.0.0-1~lab 5:29.0.0-1~lab 2 1 2 1 1 1");
    assert_ne!(dockerd(), old_dockerd);
    assert_eq!(on_worker(lab, "apt-mark showhold; ls /etc/apt/preferences.d"), "pinned");
}

pub fn an_interrupted_dpkg_is_finished_and_a_failure_is_no_success(lab: &Lab) {
    on_worker(
        lab,
        "use_own_debs; offer_deb half 1 '' 'test -e /root/mended'
         dpkg --unpack /srv/debs/half_1.deb; touch /var/lib/dpkg/updates/0001
         echo 'deb [trusted=yes] http://127.0.0.1:9/ ./' >/etc/apt/sources.list.d/down.list
         echo 'Acquire::Retries 0;' >/etc/apt/apt.conf.d/90lab",
    );
    swarmctl(lab, PATCH).exits(1).says("the package index cannot be refreshed").says("127.0.0.1:9");
    assert_eq!(lab.node("worker-1").availability, "active");

    on_worker(lab, "rm /etc/apt/sources.list.d/down.list");
    swarmctl(lab, PATCH)
        .exits(1)
        .says("finish an interrupted dpkg")
        .says("the update on worker-1 has failed");
    on_worker(lab, "touch /root/mended");
    swarmctl(lab, "resume --run-again --yes").exits(0).says("rebooted no");
    assert_eq!(on_worker(lab, "dpkg-query -W -f '${db:Status-Status}' half"), "installed");
}

/// It takes apt away, so it goes last.
pub fn dnf_does_the_same_and_any_other_system_is_refused(lab: &Lab) {
    let patch = format!("{PATCH} --reboot never");
    on_worker(lab, "use_own_debs; mv /usr/bin/apt-get /opt");
    swarmctl(lab, &patch).exits(1).says("worker-1 cannot be patched").says("--run CMD");

    on_worker(
        lab,
        "use_own_rpms
         for it in core settings excluded legacy; do offer_rpm $it 0 1; done
         offer_rpm docker-ce 3 28.0.1; offer_rpm docker-ce-cli 1 28.0.1; index_rpms
         dnf -qy install core settings excluded legacy docker-ce docker-ce-cli
         echo mine >/etc/settings.conf; echo excludepkgs=excluded >>/etc/dnf/dnf.conf
         offer_rpm core-2 0 1; offer_rpm core 0 2 'Requires: core-2'; offer_rpm settings 0 2
         offer_rpm excluded 0 2; offer_rpm successor 0 1 'Obsoletes: legacy'
         for it in 28.5.2 29.0.0 30.1.0; do offer_rpm docker-ce 3 $it; offer_rpm docker-ce-cli 1 $it; done
         index_rpms
         printf '[down]\nbaseurl=file:///missing\nskip_if_unavailable=1\n' >/etc/yum.repos.d/down.repo",
    );
    swarmctl(lab, &patch).exits(1).says("the package index cannot be refreshed");
    on_worker(lab, "rm /etc/yum.repos.d/down.repo");

    let dnfs_files = || on_worker(lab, "find /var/cache/dnf /var/log/dnf* -printf '%p %T@\n'");
    let untouched = dnfs_files();
    swarmctl(lab, "roll worker-1 --patch --reboot never --dry-run")
        .exits(0)
        .says("5 packages Docker 28.0.1 -> 28.5.2")
        .says("held back: docker-ce 30.1.0")
        .says("successor");
    assert_eq!(dnfs_files(), untouched);

    let versions = || {
        let names = "docker-ce docker-ce-cli core core-2 settings excluded legacy";
        on_worker(lab, &format!("rpm -q --qf '%{{VERSION}} ' {names}")).trim().to_owned()
    };
    swarmctl(lab, &patch).exits(0);
    assert_eq!(versions(), "28.5.2 28.5.2 2 1 2 1 1");
    assert_eq!(on_worker(lab, "cat /etc/settings.conf"), "mine");
    swarmctl(lab, &patch).exits(0).says("No node has an update");
    swarmctl(lab, &format!("{patch} --allow-docker-major")).exits(0);
    assert_eq!(versions(), "30.1.0 30.1.0 2 1 2 1 1");
}
