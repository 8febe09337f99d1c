# shellcheck shell=sh
# Puts uutils and sudo-rs in the place of GNU's coreutils and sudo, as Ubuntu 26.04 has them.
apt-get install -y --no-install-recommends rust-coreutils sudo-rs
for tool in /usr/lib/cargo/bin/coreutils/* /usr/lib/cargo/bin/sudo; do
  [ ! -e "/usr/bin/${tool##*/}" ] || ln -sf "$tool" /usr/bin/
done
