# Goes back to an earlier release, from the Actions tab.
name: playgate rollback

on:
  workflow_dispatch:
    inputs:
      to:
        description: The release. Without it, the previous one.
        type: string
      plan:
        description: Only show what it would change
        type: boolean

permissions: {}

jobs:
  rollback:
    runs-on: ubuntu-latest
    environment: production
    permissions:
      contents: read
      issues: write # to end the hold of a try
      pull-requests: write
    # Not the apply's group, in which a push would cancel it while it waits.
    concurrency:
      group: playgate-rollback-${{ github.ref }}
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: ./.github/actions/playgate
        with:
          requirements: requirements.txt
          command: rollback
          args: ${{ inputs.plan && '--plan' || '' }} ${{ inputs.to && format('--to={0}', inputs.to) || '' }}
        env:
          DEPLOY_SSH_KEY: ${{ secrets.DEPLOY_SSH_KEY }}
      - uses: actions/upload-artifact@cf430e030ddbb5b0abf93d22962f4752f3646cd9 # v7.0.2
        id: report
        if: always()
        with:
          name: playgate-rollback
          path: playgate-out
      - uses: ./.github/actions/playgate
        if: always() && steps.report.outputs.artifact-url
        with:
          requirements: requirements.txt
          command: link
          args: ${{ steps.report.outputs.artifact-url }}
