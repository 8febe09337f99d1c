name: ci-check
description: Find bypassed SSH host-key checks, or verify hosts against their pinned keys

inputs:
  command:
    description: lint or verify
    default: lint
  paths:
    description: For lint, the files and folders, one a line. Default, the whole repository.
    default: ""
  exclude:
    description: For lint, .gitignore patterns of files to leave out, one a line.
    default: ""
  no-exceptions:
    description: For lint, true forbids inline exceptions.
    default: "false"
  known-hosts:
    description: For verify, the pins, as known_hosts lines.
    default: ""
  hosts:
    description: For verify, [USER@]HOST[:PORT] separated by spaces, commas or lines. Default, every host in the pins.
    default: ""
  user:
    description: For verify, the user to log in as. Needs private-key.
    default: ""
  private-key:
    description: For verify, the unencrypted login key. It stays in $RUNNER_TEMP/ci-check for later steps.
    default: ""
  jump:
    description: For verify, a pinned jump host, as [USER@]HOST[:PORT].
    default: ""
  min-reachable:
    description: For verify, tolerate unreachable hosts if this many match. A mismatch always fails.
    default: ""
  timeout:
    description: For verify, the deadline for all hosts, in seconds.
    default: ""

outputs:
  hosts:
    description: The verified hosts, separated by spaces.
    value: ${{ steps.verify.outputs.hosts }}
  ssh-config:
    description: The path of the ssh config that trusts those hosts alone.
    value: ${{ steps.verify.outputs.ssh-config }}
  known-hosts-file:
    description: The path of their pins.
    value: ${{ steps.verify.outputs.known-hosts-file }}

runs:
  using: composite
  steps:
    # A step of its own, so that build scripts see no secret.
    - name: Find or build ci-check
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
      run: |
        if [ "$COMMAND" != lint ] && [ "$COMMAND" != verify ]; then
          echo '::error::The input "command" must be lint or verify.'
          exit 2
        fi
        "$GITHUB_ACTION_PATH/../ci-check.sh" --version

    - name: Lint
      if: inputs.command == 'lint'
      shell: bash
      env:
        PATHS: ${{ inputs.paths }}
        EXCLUDE: ${{ inputs.exclude }}
        NO_EXCEPTIONS: ${{ inputs.no-exceptions }}
      run: '"$GITHUB_ACTION_PATH/lint.sh"'

    - name: Verify
      id: verify
      if: inputs.command == 'verify'
      shell: bash
      env:
        KNOWN_HOSTS: ${{ inputs.known-hosts }}
        HOSTS: ${{ inputs.hosts }}
        LOGIN_USER: ${{ inputs.user }}
        PRIVATE_KEY: ${{ inputs.private-key }}
        JUMP: ${{ inputs.jump }}
        MIN_REACHABLE: ${{ inputs.min-reachable }}
        TIMEOUT: ${{ inputs.timeout }}
      run: '"$GITHUB_ACTION_PATH/verify.sh"'
