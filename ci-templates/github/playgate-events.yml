# Runs the playbooks whose `on:` names the `event_type` of a repository_dispatch.
name: playgate event
run-name: Event ${{ github.event.action }}

on:
  repository_dispatch:

permissions: {}

jobs:
  # It has no concurrency group: GitHub keeps one waiting run in a group, and drops the others.
  event:
    runs-on: ubuntu-latest
    environment: production
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
        with:
          persist-credentials: false
      - uses: ./.github/actions/playgate
        with:
          binary: ci/playgate
          command: ci
        env:
          DEPLOY_SSH_KEY: ${{ secrets.DEPLOY_SSH_KEY }}
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        if: always()
        with:
          name: playgate-event
          path: playgate-out
