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
      plan:
        description: Only show what it would change
        type: boolean

permissions: {}

jobs:
  # It has no concurrency group: GitHub keeps one waiting run in a group, and drops the others.
  runbook:
    runs-on: ubuntu-latest
    environment: production
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
        with:
          persist-credentials: false
      - uses: YOUR-ORG/playgate@v0.1.0
        with:
          command: run
          playbook: ${{ inputs.runbook }}
          inputs: ${{ inputs.inputs }}
          args: ${{ inputs.plan && '--plan' || '' }}
        env:
          DEPLOY_SSH_KEY: ${{ secrets.DEPLOY_SSH_KEY }}
          DEPLOY_SSH_KEY_PASSPHRASE: ${{ secrets.DEPLOY_SSH_KEY_PASSPHRASE }}
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        if: always()
        with:
          name: playgate-runbook
          path: playgate-out
