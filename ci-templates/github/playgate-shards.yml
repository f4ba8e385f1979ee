# Divides the plan over several runners. It takes the place of the `plan` job in playgate.yml.
name: playgate shards

on:
  pull_request:
  merge_group:

permissions: {}

concurrency:
  group: playgate-shards-${{ github.ref }}
  cancel-in-progress: true

jobs:
  shard:
    strategy:
      fail-fast: false
      matrix:
        index: [1, 2, 3, 4]
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
        with:
          persist-credentials: false
          fetch-depth: 2
      - uses: ./.github/actions/playgate
        with:
          binary: ci/playgate
          command: ci
          args: --shard ${{ matrix.index }}/${{ strategy.job-total }}
        env:
          DEPLOY_PLAN_SSH_KEY: ${{ secrets.DEPLOY_PLAN_SSH_KEY }}
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        if: always()
        with:
          name: playgate-shard-${{ matrix.index }}
          path: playgate-out
          overwrite: true

  # Make this job the required check. A skipped job would count as passed, so it always runs.
  plan:
    needs: shard
    if: always()
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
        with:
          persist-credentials: false
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          pattern: playgate-shard-*
          path: playgate-shards
      - uses: ./.github/actions/playgate
        with:
          binary: ci/playgate
          command: merge
          args: playgate-shards
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        if: always()
        with:
          name: playgate-plan
          path: playgate-out
