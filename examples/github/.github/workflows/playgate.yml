# playgate for GitHub Actions: a plan on pull requests, an apply on the apply branch, a daily drift check.
name: playgate

on:
  pull_request:
  merge_group:
  push:
    branches: [main]
  workflow_dispatch:
  schedule:
    - cron: "17 5 * * *"

permissions: {}

jobs:
  # Make this job a required check.
  plan:
    if: github.event_name == 'pull_request' || github.event_name == 'merge_group'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    concurrency:
      group: playgate-plan-${{ github.ref }}
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
        with:
          persist-credentials: false
          # The merge commit and its parents, so that the base is there to compare with.
          fetch-depth: 2
      - uses: YOUR-ORG/playgate@v0.1.0
        with:
          command: ci
        env:
          DEPLOY_PLAN_SSH_KEY: ${{ secrets.DEPLOY_PLAN_SSH_KEY }}
          DEPLOY_PLAN_SSH_KEY_PASSPHRASE: ${{ secrets.DEPLOY_PLAN_SSH_KEY_PASSPHRASE }}
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        if: always()
        with:
          name: playgate-plan
          path: playgate-out

  apply:
    if: github.event_name == 'push' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    environment: production
    permissions:
      contents: read
      pull-requests: write
    # A running apply is never cancelled. One that waits gives way only to a later one of the same branch.
    concurrency:
      group: playgate-apply-${{ github.ref }}
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
        with:
          persist-credentials: false
      - uses: YOUR-ORG/playgate@v0.1.0
        with:
          command: ci
        env:
          DEPLOY_SSH_KEY: ${{ secrets.DEPLOY_SSH_KEY }}
          DEPLOY_SSH_KEY_PASSPHRASE: ${{ secrets.DEPLOY_SSH_KEY_PASSPHRASE }}
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        if: always()
        with:
          name: playgate-apply
          path: playgate-out

  drift:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      issues: write
    # Not the apply's group, in which it would displace a waiting apply.
    concurrency:
      group: playgate-drift
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
        with:
          persist-credentials: false
      - uses: YOUR-ORG/playgate@v0.1.0
        with:
          command: ci
        env:
          DEPLOY_PLAN_SSH_KEY: ${{ secrets.DEPLOY_PLAN_SSH_KEY }}
          DEPLOY_PLAN_SSH_KEY_PASSPHRASE: ${{ secrets.DEPLOY_PLAN_SSH_KEY_PASSPHRASE }}
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        if: always()
        with:
          name: playgate-drift
          path: playgate-out
