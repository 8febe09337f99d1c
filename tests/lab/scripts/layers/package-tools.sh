# shellcheck shell=sh
# Adds dnf and the tools that make a repository for it, and needrestart, as Ubuntu's servers have it.
apt-get install -y --no-install-recommends dnf rpm createrepo-c needrestart
