# shellcheck shell=sh
# Makes repositories of dummy packages on a lab host. Each package has the file /etc/NAME.conf.

use_own_debs() {
  # A dummy docker-ce must not push out the Docker that runs here.
  sed -i -E '/^(Conflicts|Breaks|Replaces):.*docker-ce/d' /var/lib/dpkg/status
  # A host that has dnf is asked through it whether it needs a reboot.
  [ ! -e /usr/bin/dnf ] || mv /usr/bin/dnf /opt
  mkdir -p /srv/debs
  rm -f /etc/apt/sources.list.d/*
  echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list
}

# offer_deb NAME VERSION [CONTROL_LINE [POSTINST]]
offer_deb() (
  cd "$(mktemp -d)" || exit
  umask 022
  chmod 755 .
  mkdir DEBIAN etc
  echo "# $2" >"etc/$1.conf"
  echo "/etc/$1.conf" >DEBIAN/conffiles
  printf '#!/bin/sh -e\n%s\n' "${4:-}" >DEBIAN/postinst
  chmod +x DEBIAN/postinst
  printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: lab\nDescription: dummy\n%s\n' \
    "$1" "$2" "${3:-Section: misc}" >DEBIAN/control
  file=$1_${2#*:}.deb
  dpkg-deb -Znone --build . "/srv/debs/$file" >/dev/null
  sum=$(sha256sum <"/srv/debs/$file")
  cat DEBIAN/control - >>/srv/debs/Packages <<END
Filename: ./$file
Size: $(wc -c <"/srv/debs/$file")
SHA256: ${sum%% *}

END
)

install_debs() {
  apt-get -qq update
  NEEDRESTART_SUSPEND=yes apt-get -qq --no-remove install "$@" >/dev/null
}

use_own_rpms() {
  [ ! -L /opt/dnf ] || mv /opt/dnf /usr/bin
  mkdir -p /srv/rpms /etc/yum.repos.d /etc/dnf/vars
  echo 1 >/etc/dnf/vars/releasever
  printf '[lab]\nname=lab\nbaseurl=file:///srv/rpms\ngpgcheck=0\n' >/etc/yum.repos.d/lab.repo
  # Debian keeps rpm's database in the home folder, which differs between the ways to log in.
  mkdir -p /etc/rpm
  echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros
}

# offer_rpm NAME EPOCH VERSION [SPEC_LINE]
offer_rpm() (
  cd "$(mktemp -d)" || exit
  cat >spec <<END
Name: $1
Epoch: $2
Version: $3
Release: 1.el9
Summary: dummy
License: none
BuildArch: noarch
${4:-}
%description
%install
mkdir -p %{buildroot}/etc
echo '# $3' >%{buildroot}/etc/$1.conf
%files
%config(noreplace) /etc/$1.conf
END
  rpmbuild --quiet -bb --define "_topdir $PWD" --define '_rpmdir /srv/rpms' \
    --define '__os_install_post %{nil}' spec
)

index_rpms() {
  createrepo_c --quiet /srv/rpms
}
