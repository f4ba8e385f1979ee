# Starts a runbook by hand, from the Actions tab.
name: playgate runbook
run-name: Runbook ${{ inputs.runbook }}

on:
  workflow_dispatch:
    inputs:
      runbook:
        description: Runbook
        type: choice
        options: [disk-usage]
      inputs:
        description: "Its inputs, as {name: value, other: value}. Not for secrets."
        type: string
      hosts:
        description: Only these hosts or groups
        type: string
      tags:
        description: Only the tasks with these tags
        type: string
      plan:
        description: Only show what it would change
        type: boolean

permissions: {}

jobs:
  # It has no concurrency group: GitHub keeps one waiting run in a group, and drops the others.
  runbook:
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
      - uses: YOUR-ORG/playgate@v0.1.0
        with:
          ansible-version: 2.21.6
          command: run
          playbook: ${{ inputs.runbook }}
          inputs: ${{ inputs.inputs }}
          args: ${{ inputs.plan && '--plan' || '' }}
        env:
          DEPLOY_SSH_KEY: ${{ secrets.DEPLOY_SSH_KEY }}
          DEPLOY_SSH_KEY_PASSPHRASE: ${{ secrets.DEPLOY_SSH_KEY_PASSPHRASE }}
          PLAYGATE_HOSTS: ${{ inputs.hosts }}
          PLAYGATE_TAGS: ${{ inputs.tags }}
      - uses: actions/upload-artifact@cf430e030ddbb5b0abf93d22962f4752f3646cd9 # v7.0.2
        if: always()
        with:
          name: playgate-runbook
          path: playgate-out
