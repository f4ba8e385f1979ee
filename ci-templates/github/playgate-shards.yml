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
      actions: read # the record of the hosts
      contents: read
      issues: read
      pull-requests: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 2
      - uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          key: playgate-${{ runner.arch }}-${{ hashFiles('**/requirements.txt', '**/requirements.y*ml') }}
          path: |
            ${{ runner.temp }}/playgate/tools
            .playgate/requirements
      - uses: ./.github/actions/playgate
        with:
          requirements: requirements.txt
          command: ci
          args: --shard ${{ matrix.index }}/${{ strategy.job-total }}
        env:
          # DEPLOY_PLAN_SSH_KEY: ${{ secrets.DEPLOY_PLAN_SSH_KEY }} # only for live plans
          PLAYGATE_RECORD_KEY: ${{ secrets.PLAYGATE_RECORD_KEY }} # only a public repository needs it
      - uses: actions/upload-artifact@cf430e030ddbb5b0abf93d22962f4752f3646cd9 # v7.0.2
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
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@9000827ccba6bdab643e8b6fd33ac0654aef8333 # v8.0.2
        with:
          pattern: playgate-shard-*
          path: playgate-shards
      - uses: ./.github/actions/playgate
        with:
          requirements: requirements.txt
          command: merge
          args: playgate-shards
      - uses: actions/upload-artifact@cf430e030ddbb5b0abf93d22962f4752f3646cd9 # v7.0.2
        if: always()
        with:
          name: playgate-plan
          path: playgate-out
      - uses: actions/upload-artifact@cf430e030ddbb5b0abf93d22962f4752f3646cd9 # v7.0.2
        id: report
        if: always()
        with:
          path: playgate-out/report.html
          archive: false
      - uses: ./.github/actions/playgate
        if: always() && steps.report.outputs.artifact-url
        with:
          requirements: requirements.txt
          command: link
          args: ${{ steps.report.outputs.artifact-url }}
