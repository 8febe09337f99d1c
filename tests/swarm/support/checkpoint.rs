//! Putting a lab back as it started, so that the next case can use it.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use swarmctl_lab::github_stand_in::SecretAccess;
use swarmctl_lab::{Lab, Node, SECRET, Scope, wait_until};

use super::{PATIENCE, await_worker_certificate, docker, is_writable};

const FIRST: &str = "manager-1";
const STOP_DOCKER: &str = "systemctl stop docker.socket docker";
const START_DOCKER: &str = "systemctl reset-failed; systemctl start docker";

/// What a lab had when it started. [`Checkpoint::restore`] does not bring back a destroyed
/// server, a manager that has left, a removed service, Terraform's files, a host's key or its
/// installed software. Nor does the GitHub stand-in forget its messages, requests and deploys.
pub struct Checkpoint<'a> {
    lab: &'a Lab,
    config: Vec<u8>,
    files: BTreeSet<PathBuf>,
    nodes: Vec<Node>,
    /// The services' names, one to a line.
    services: String,
    /// The names in a host's /usr/local/bin, one to a line.
    programs: String,
}

fn files_of(lab: &Lab) -> BTreeSet<PathBuf> {
    fs::read_dir(lab.dir()).unwrap().map(|entry| entry.unwrap().path()).collect()
}

impl<'a> Checkpoint<'a> {
    pub fn of(lab: &'a Lab) -> Self {
        Self {
            lab,
            config: fs::read(lab.config_path()).unwrap(),
            files: files_of(lab),
            nodes: lab.nodes(),
            services: docker(lab, "docker service ls --format '{{.Name}}'"),
            programs: lab.exec(FIRST, "ls /usr/local/bin"),
        }
    }

    pub fn restore(&self) {
        self.restore_operator();
        self.lab.hosts().for_each(|host| self.restore_host(host));
        self.await_leader();
        self.remove_workloads();
        self.restore_nodes();
        self.turn_autolock_off();
        self.restore_leader();
        self.await_settled();
        // The lock goes too, and with it the history that the swarm keeps.
        docker(self.lab, "docker config ls -q | xargs -r docker config rm");
        docker(self.lab, "docker secret ls -q | xargs -r docker secret rm");
    }

    fn restore_operator(&self) {
        fs::write(self.lab.config_path(), &self.config).unwrap();
        for path in files_of(self.lab).difference(&self.files) {
            fs::remove_dir_all(path).or_else(|_| fs::remove_file(path)).unwrap();
        }
        let github = self.lab.github();
        github.clear_faults();
        github.clear_runs("verify-host-keys.yml");
        github.set_secret_access(SecretAccess::ReadWrite);
        github.set_secret(Scope::Repository, SECRET, &self.lab.known_hosts());
    }

    fn restore_host(&self, host: &str) {
        let script = format!(
            "nft delete table inet partition 2>/dev/null || true
             cd /usr/local/bin; ls | grep -vxF '{}' | xargs -r rm
             rm -rf /var/lib/swarmctl /root/.docker /etc/lab-quiet
             : >/var/log/sshd.log",
            self.programs
        );
        if self.lab.try_exec(host, &script).is_err() {
            self.lab.start_host(host);
            self.lab.exec(host, &script);
        }
    }

    fn await_leader(&self) {
        wait_until("the swarm takes a write", PATIENCE, || is_writable(self.lab, FIRST));
    }

    fn remove_workloads(&self) {
        let kept = &self.services;
        let added = format!("docker service ls --format '{{{{.Name}}}}' | grep -vxF '{kept}'");
        docker(self.lab, &format!("{added} | xargs -r docker service rm"));
        // A task's container is named SERVICE.SLOT.ID.
        let tasks = format!("^({})[.]", kept.replace('\n', "|"));
        let script = format!(
            "docker ps -a --format '{{{{.Names}}}}' | grep -vE '{tasks}' | xargs -r docker rm -f
             docker volume ls -q | xargs -r docker volume rm
             docker images --format '{{{{.ID}}}} {{{{.Repository}}}}' | grep -v ' app$' |
               cut -d' ' -f1 | sort -u | xargs -r docker rmi -f
             rm -rf /srv/*"
        );
        for host in self.lab.hosts() {
            // It fails while Docker is still removing a container itself.
            wait_until(&format!("{host} is empty"), PATIENCE, || {
                self.lab.try_exec(host, &script).is_ok()
            });
        }
    }

    fn restore_nodes(&self) {
        let lab = self.lab;
        let listed = lab.nodes();
        for old in &self.nodes {
            let host = &old.hostname;
            let now = listed.iter().find(|node| node.hostname == *host).cloned();
            let now = now.unwrap_or_else(|| self.join(host));
            if (&now.availability, &now.labels) != (&old.availability, &old.labels) {
                let added = now.labels.keys().filter(|key| !old.labels.contains_key(*key));
                let flags: String = added
                    .map(|key| format!(" --label-rm {key}"))
                    .chain(old.labels.iter().map(|(key, to)| format!(" --label-add {key}={to}")))
                    .collect();
                let update = format!("docker node update --availability active{flags} {host}");
                // The node's own reports can make an update out of sequence.
                wait_until(&update, PATIENCE, || lab.try_exec(FIRST, &update).is_ok());
            }
        }
        lab.workers().iter().for_each(|worker| await_worker_certificate(lab, worker));
    }

    /// Brings back a worker that a case has retired.
    fn join(&self, worker: &str) -> Node {
        let lab = self.lab;
        lab.exec(worker, &docker(lab, "docker swarm join-token worker | grep -- --token"));
        wait_until(&format!("{worker} is listed"), PATIENCE, || {
            lab.nodes().iter().any(|node| node.hostname == worker)
        });
        lab.node(worker)
    }

    fn turn_autolock_off(&self) {
        let is_locked = |host: &str| {
            let key = "/var/lib/docker/swarm/certificates/swarm-node.key";
            self.lab.try_exec(host, &format!("grep -q ENCRYPTED {key}")).is_ok()
        };
        if is_locked(FIRST) {
            docker(self.lab, "docker swarm update --autolock=false");
            wait_until("the managers decrypt their keys", PATIENCE, || {
                !self.lab.managers().iter().any(|host| is_locked(host))
            });
        }
    }

    /// Of two managers that are left, only the one with the longer log can win an election.
    fn restore_leader(&self) {
        let (lab, leader) = (self.lab, self.lab.leader());
        if leader == FIRST {
            return;
        }
        self.await_settled();
        let behind =
            lab.managers().iter().find(|host| **host != FIRST && **host != leader).unwrap();
        lab.exec(behind, STOP_DOCKER);
        self.await_leader();
        lab.exec(&leader, STOP_DOCKER);
        lab.exec(behind, START_DOCKER);
        self.await_leader();
        lab.exec(&leader, START_DOCKER);
        assert_eq!(lab.leader(), FIRST);
    }

    fn await_settled(&self) {
        let lab = self.lab;
        let outline = |nodes: &[Node]| -> Vec<_> {
            let without_id =
                |node: &Node| Node { id: String::new(), leader: false, ..node.clone() };
            nodes.iter().map(without_id).collect()
        };
        wait_until("the nodes are as they were", PATIENCE, || {
            outline(&lab.nodes()) == outline(&self.nodes)
        });
        wait_until("the services run", PATIENCE, || {
            let replicas = docker(lab, "docker service ls --format '{{.Replicas}}'");
            replicas
                .lines()
                .all(|line| line.split_once('/').is_some_and(|(has, wants)| has == wants))
        });
    }
}
