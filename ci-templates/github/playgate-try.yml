# The comment `/playgate try` applies a pull request to an environment that has `allow_try`.
# Every trigger here runs the default branch's copy of this file, and checks out the default branch.
name: playgate try

on: # zizmor: ignore[dangerous-triggers]
  issue_comment:
    types: [created]
  # It frees an environment whose request was closed, or whose hold has expired.
  schedule:
    - cron: "43 * * * *"

permissions: {}

jobs:
  # A job with an environment records a deployment and calls its reviewers, so this one looks first, with no key.
  due:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      issues: write
      pull-requests: read
    outputs:
      mode: ${{ steps.look.outputs.mode }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/playgate
        id: look
        with:
          requirements: requirements.txt
          command: try
          environment: staging
          args: --due

  # It has no concurrency group, in which GitHub would drop a waiting run, and it must never get a cache.
  try:
    needs: due
    if: ${{ !cancelled() && (needs.due.outputs.mode == 'apply' || (github.event.issue.pull_request && startsWith(github.event.comment.body, '/playgate'))) }}
    runs-on: ubuntu-latest
    environment: staging
    permissions:
      contents: read
      issues: write
      pull-requests: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          # With every branch, so that the request's commit is there.
          fetch-depth: 0
      - uses: ./.github/actions/playgate
        with:
          requirements: requirements.txt
          command: try
          environment: staging
        env:
          DEPLOY_SSH_KEY: ${{ secrets.DEPLOY_SSH_KEY }}
      - uses: actions/upload-artifact@cf430e030ddbb5b0abf93d22962f4752f3646cd9 # v7.0.2
        if: always()
        with:
          name: playgate-try
          path: playgate-out
