# shellcheck shell=sh
# Lets a host boot the Hetzner module's user data.

# A lab host reaches no mirror, so the first boot's apt-get must find everything installed.
apt-get install -y --no-install-recommends apparmor curl
: >/etc/apt/sources.list
# It would load profiles into the machine's kernel.
systemctl mask apparmor.service

# The first boot starts Docker and writes daemon.json, so the lab's settings become flags.
systemctl disable docker.service docker.socket
rm /etc/docker/daemon.json
flags='--default-ulimit nofile=4096:4096 --insecure-registry 10.77.0.0/16 --iptables=false --ip6tables=false'
echo "DOCKER_OPTS=\"$flags\"" >/etc/default/docker

cat >/etc/cloud/cloud.cfg.d/91_hetzner.cfg <<'MODULES'
cloud_init_modules: [write-files, users-groups, ssh, set-passwords]
MODULES
touch /var/lib/lab-provisioned
