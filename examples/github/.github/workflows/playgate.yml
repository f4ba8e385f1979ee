# playgate for GitHub Actions: a plan on pull requests, an apply on the apply branch, a daily drift check.
name: playgate

on:
  pull_request:
  merge_group:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      all:
        description: Converge every host, also those that no commit has reached
        type: boolean
  schedule:
    - cron: "17 5 * * *"

permissions: {}

jobs:
  # Make this job a required check.
  plan:
    if: github.event_name == 'pull_request' || github.event_name == 'merge_group'
    runs-on: ubuntu-latest
    permissions:
      actions: read # the record of the hosts
      contents: read
      issues: read
      pull-requests: write
    concurrency:
      group: playgate-plan-${{ github.ref }}
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          # The merge commit and its parents, so that the base is there to compare with.
          fetch-depth: 2
      - uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          key: playgate-${{ runner.arch }}-${{ hashFiles('**/requirements.txt', '**/requirements.y*ml') }}
          path: |
            ${{ runner.temp }}/playgate/tools
            .playgate/requirements
      - uses: YOUR-ORG/playgate@v0.1.0
        with:
          ansible-version: 2.21.6
          command: ci
        env:
          PLAYGATE_RECORD_KEY: ${{ secrets.PLAYGATE_RECORD_KEY }} # only a public repository needs it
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
      - uses: YOUR-ORG/playgate@v0.1.0
        if: always() && steps.report.outputs.artifact-url
        with:
          ansible-version: 2.21.6
          command: link
          args: ${{ steps.report.outputs.artifact-url }}

  # Never give this job or the next a cache: what is in one cannot be told from the repository's own files.
  apply:
    if: github.event_name == 'push' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    environment: production
    permissions:
      actions: read # the record of the hosts, and whether a newer run will apply
      contents: read
      issues: write # to end the hold of a try
      pull-requests: write
    # A running apply is never cancelled. One that waits gives way only to a later one of the same branch.
    concurrency:
      group: playgate-apply-${{ github.ref }}
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: YOUR-ORG/playgate@v0.1.0
        with:
          ansible-version: 2.21.6
          command: ci
          args: ${{ inputs.all && '--all' || '' }}
        env:
          DEPLOY_SSH_KEY: ${{ secrets.DEPLOY_SSH_KEY }}
          DEPLOY_SSH_KEY_PASSPHRASE: ${{ secrets.DEPLOY_SSH_KEY_PASSPHRASE }}
          PLAYGATE_RECORD_KEY: ${{ secrets.PLAYGATE_RECORD_KEY }} # only a public repository needs it
      - uses: actions/upload-artifact@cf430e030ddbb5b0abf93d22962f4752f3646cd9 # v7.0.2
        id: report
        if: always()
        with:
          name: playgate-apply
          path: playgate-out
      - uses: YOUR-ORG/playgate@v0.1.0
        if: always() && steps.report.outputs.artifact-url
        with:
          ansible-version: 2.21.6
          command: link
          args: ${{ steps.report.outputs.artifact-url }}

  drift:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    environment:
      name: production
      deployment: false
    permissions:
      actions: read # the record of the hosts
      contents: read
      issues: write
    # Not the apply's group, in which it would displace a waiting apply.
    concurrency:
      group: playgate-drift
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: YOUR-ORG/playgate@v0.1.0
        with:
          ansible-version: 2.21.6
          command: ci
        env:
          DEPLOY_SSH_KEY: ${{ secrets.DEPLOY_SSH_KEY }}
          DEPLOY_SSH_KEY_PASSPHRASE: ${{ secrets.DEPLOY_SSH_KEY_PASSPHRASE }}
          PLAYGATE_RECORD_KEY: ${{ secrets.PLAYGATE_RECORD_KEY }} # only a public repository needs it
      - uses: actions/upload-artifact@cf430e030ddbb5b0abf93d22962f4752f3646cd9 # v7.0.2
        if: always()
        with:
          name: playgate-drift
          path: playgate-out
      - uses: actions/upload-artifact@cf430e030ddbb5b0abf93d22962f4752f3646cd9 # v7.0.2
        id: report
        if: always()
        with:
          path: playgate-out/report.html
          archive: false
      - uses: YOUR-ORG/playgate@v0.1.0
        if: always() && steps.report.outputs.artifact-url
        with:
          ansible-version: 2.21.6
          command: link
          args: ${{ steps.report.outputs.artifact-url }}
