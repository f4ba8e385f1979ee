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
    environment:
      name: production
      deployment: false
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/playgate
        with:
          requirements: requirements.txt
          command: ci
        env:
          DEPLOY_SSH_KEY: ${{ secrets.DEPLOY_SSH_KEY }}
      - uses: actions/upload-artifact@cf430e030ddbb5b0abf93d22962f4752f3646cd9 # v7.0.2
        if: always()
        with:
          name: playgate-event
          path: playgate-out
