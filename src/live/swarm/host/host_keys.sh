# shellcheck shell=sh
# Prints the public keys that the login can read. A .pub file can be left over from the image, so
# the private key is preferred.
for key in /etc/ssh/ssh_host_*_key; do
  if [ -r "$key" ] && ssh-keygen -y -P '' -f "$key"; then continue; fi
  [ ! -r "$key.pub" ] || awk 1 "$key.pub"
done
