# shellcheck shell=sh
# Comes before each canary_*.sh.

# peek FILE BLOCK [FLAG]: prints a checksum of the first bytes of a 4 KiB block, since they may be
# a secret. It prints `blank` if they are zeros, and nothing if they cannot be read.
peek() {
  bytes=$(dd if="$1" bs=4096 skip="$2" count=1 ${3:+"$3"} 2>/dev/null | od -An -v -tx1 -N32 | tr -d ' \n')
  case $bytes in
    '') ;;
    *[!0]*) echo "$bytes" | sha256sum | cut -d' ' -f1 ;;
    *) echo blank ;;
  esac
}
