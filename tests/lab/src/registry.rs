//! A registry on the lab's network, which runs only for the tests that ask for it.

use crate::process::must;
use crate::{Lab, Options, PATIENCE, wait_until};

/// The registry's container, as [`Lab::exec`] names it.
const HOST: &str = "registry";
const HOST_NUMBER: u8 = 50;
const PRIVATE_PORT: u16 = 5000;
const PUBLIC_PORT: u16 = 5001;
const USER: &str = "lab";
const PASSWORD: &str = "lab-registry-password";

impl Lab {
    /// Starts the registry unless it runs. After [`Lab::stop_registry`] it has the same images.
    pub fn start_registry(&self) {
        let container = self.container(HOST);
        let is_new = self.engine.docker(&["container", "inspect", &container]).is_err();
        if is_new {
            let image = must(self.engine.host_image(Options::default().suite));
            must(self.engine.docker(&[
                "create",
                &format!("--name={container}"),
                &format!("--network={}", self.slot.name),
                &format!("--ip={}", self.slot.address(HOST_NUMBER)),
                &image,
                "/usr/local/lib/lab/registry",
            ]));
        }
        must(self.engine.docker(&["start", &container]));
        let listens = format!("ss -Hltn | grep -cE ':({PRIVATE_PORT}|{PUBLIC_PORT}) '");
        wait_until("the registry listens", PATIENCE, || {
            self.try_exec(HOST, &listens).is_ok_and(|count| count == "2")
        });
        if is_new {
            self.restore_login();
        }
    }

    /// Cuts the registry's power, so that nothing answers at its address.
    pub fn stop_registry(&self) {
        self.kill(HOST);
    }

    /// Returns the `host:port` of the registry that needs a login.
    pub fn registry(&self) -> String {
        self.registry_at(PRIVATE_PORT)
    }

    /// Returns the `host:port` of the registry that needs no login.
    pub fn public_registry(&self) -> String {
        self.registry_at(PUBLIC_PORT)
    }

    /// Pushes a new private image, such as `web:1`, and returns its reference. No node has it.
    /// It holds /bin/busybox, /bin/sh and /version, which differs at each push.
    /// Starts the registry.
    pub fn push_image(&self, name_and_tag: &str) -> String {
        self.push(PRIVATE_PORT, name_and_tag)
    }

    /// Pushes a new image that anyone can pull, as [`Lab::push_image`] does a private one.
    pub fn push_public_image(&self, name_and_tag: &str) -> String {
        self.push(PUBLIC_PORT, name_and_tag)
    }

    /// Runs `docker login` as root on the host, for `docker pull` and `--with-registry-auth`.
    pub fn login(&self, host: &str) {
        self.exec(host, &self.login_command());
    }

    /// Makes the registry refuse the login, wherever it is stored.
    pub fn revoke_login(&self) {
        self.exec(HOST, &format!("htpasswd -D /var/lib/docker-registry/logins {USER}"));
    }

    pub fn restore_login(&self) {
        self.exec(HOST, &format!("htpasswd -bB /var/lib/docker-registry/logins {USER} {PASSWORD}"));
    }

    pub(crate) fn login_command(&self) -> String {
        format!("echo {PASSWORD} | docker login -u {USER} --password-stdin {}", self.registry())
    }

    fn registry_at(&self, port: u16) -> String {
        format!("{}:{port}", self.slot.address(HOST_NUMBER))
    }

    fn push(&self, port: u16, name_and_tag: &str) -> String {
        self.start_registry();
        self.exec(HOST, &format!("/usr/local/lib/lab/push-image {port} {name_and_tag}"));
        format!("{}/{name_and_tag}", self.registry_at(port))
    }
}
