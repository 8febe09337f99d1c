- id: ci-check
  name: ci-check
  description: Find bypassed SSH host-key checks
  # `language: rust` would install the root package, which is swarmctl.
  language: script
  entry: workflows/ci-check.sh lint
  # ci-check picks its own files, and fails when given none that it reads.
  pass_filenames: false
  always_run: true
