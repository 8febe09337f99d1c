#!/usr/bin/env bash
# rootfs.sh SUITE runs in a container of what debootstrap has unpacked, and makes a lab host of it.
# It takes apt's settings for reaching the mirror on stdin. Any edit rebuilds the images.
set -euo pipefail
export LC_ALL=C DEBIAN_FRONTEND=noninteractive
packages=(systemd systemd-sysv dbus cloud-init openssh-server sudo ca-certificates docker.io
  iproute2 iptables nftables busybox-static procps socat docker-registry apache2-utils)
[ "$1" = bookworm ] || packages+=(docker-cli)

mkdir -p /etc/apt/apt.conf.d /etc/dpkg/dpkg.cfg.d
cat >/etc/apt/apt.conf.d/90machine
echo force-unsafe-io >/etc/dpkg/dpkg.cfg.d/90build
/debootstrap/debootstrap --second-stage

# apt installs the rest, because debootstrap cannot resolve virtual packages.
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
apt-get update
apt-get install -y --no-install-recommends "${packages[@]}"
apt-get clean

# Each host makes its own.
rm -f /etc/ssh/ssh_host_* /var/lib/dbus/machine-id
: >/etc/machine-id
rm -r /etc/apt/apt.conf.d/90machine /etc/dpkg/dpkg.cfg.d/90build /usr/sbin/policy-rc.d /var/lib/apt/lists/*
