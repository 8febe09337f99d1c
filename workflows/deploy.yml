# Copy to .github/workflows. Replace each ./.github/swarmctl/workflows/action with
# OWNER/swarmctl/workflows/action@VERSION, unless you vendor the gate. See swarmctl's docs/ci.md.
name: Deploy

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: deploy-production
  cancel-in-progress: false

jobs:
  deploy:
    name: Deploy
    runs-on: ubuntu-latest
    environment: production
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false

      - name: Look for bypassed host-key checks
        uses: ./.github/swarmctl/workflows/action

      # From here on, ssh, scp, rsync and docker trust the verified managers alone.
      - name: Verify the managers' host keys
        id: verify
        uses: ./.github/swarmctl/workflows/action
        with:
          command: verify
          known-hosts: ${{ secrets.PRODUCTION_MANAGER_HOST_KEYS }}
          private-key: ${{ secrets.PRODUCTION_SSH_KEY }}
          user: ${{ vars.PRODUCTION_SSH_USER || 'deploy' }}
          hosts: ${{ vars.PRODUCTION_MANAGERS }}
          jump: ${{ vars.PRODUCTION_JUMP_HOST }}
          # A majority of three, so that one dead manager does not block a hotfix.
          min-reachable: 2

      - name: Check the deploy freeze
        id: freeze
        uses: ./.github/swarmctl/workflows/action
        with:
          command: freeze
          hosts: ${{ steps.verify.outputs.hosts }}

      # Put your own deploy here.
      - name: Deploy the stack
        env:
          DOCKER_HOST: ${{ steps.freeze.outputs.docker-host }}
        run: docker stack deploy --compose-file stack.yml --with-registry-auth --detach=false app

      # `docker stack deploy` succeeds after a rollback too.
      - name: Check that no update was rolled back
        uses: ./.github/swarmctl/workflows/action
        with:
          command: wait
          hosts: ${{ steps.verify.outputs.hosts }}
          stack: app

      - name: Remove the private key
        if: always()
        run: rm -rf "$RUNNER_TEMP/ci-check"
