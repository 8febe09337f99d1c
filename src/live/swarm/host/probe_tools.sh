# shellcheck shell=sh
# TEST...: prints yes for each of these shell commands that succeeds, and no for the others.
for test; do
  if sh -ec "$test" </dev/null >/dev/null 2>&1; then echo yes; else echo no; fi
done
