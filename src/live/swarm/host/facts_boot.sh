# shellcheck shell=sh
# What the next boot would stumble over.

# has_source SOURCE: fails only for a device or a path that is surely not there.
has_source() {
  case $1 in
    *\\* | //*) ;;
    /*) [ -e "$1" ] ;;
    UUID=* | LABEL=* | PARTUUID=* | PARTLABEL=*)
      tag=$(printf %s "$1" | tr -d "\"'")
      folder=/dev/disk/by-$(printf %s "${tag%%=*}" | tr '[:upper:]' '[:lower:]')
      [ -e "$folder/${tag#*=}" ] || findfs "$tag" >/dev/null 2>&1
      ;;
  esac
}

has_type() {
  case $1 in '' | auto | none | bind | swap | ignore | fuse* | *,*) return 0 ;; esac
  grep -qw -e "$1" /proc/filesystems || command -v "mount.$1" >/dev/null ||
    modprobe -n -q "fs-$1" 2>/dev/null
}

has_initrd() {
  [ -s "/boot/initrd.img-$1" ] || [ -s "/boot/initramfs-$1.img" ] || [ -s "/boot/initrd-$1" ]
}

# Other init systems boot on without a file system that fails to mount.
if has_systemd; then
  say target "$(systemctl get-default)"
  if [ -s /etc/fstab ]; then
    fstab=$(cat /etc/fstab)
    say fstab "$fstab"
    say mounted "$(cat /proc/mounts)"
    printf '%s\n' "$fstab" | while read -r source _ type _; do
      case $source in '' | '#'*) continue ;; esac
      has_source "$source" || say absent-source "$source"
      has_type "$type" || say unknown-type "$type"
    done
  fi
fi

running=$(uname -r)
if [ -e "/boot/vmlinuz-$running" ] && has_initrd "$running"; then
  for kernel in /boot/vmlinuz-*; do
    version=${kernel#/boot/vmlinuz-}
    case $version in *rescue*) continue ;; esac
    [ -z "$(find "$kernel" -newer "/boot/vmlinuz-$running")" ] || has_initrd "$version" ||
      say kernel-without-initrd "$version"
  done
fi
