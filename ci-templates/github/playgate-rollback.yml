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
      pull-requests: write
    # The apply's own group, so that the two never overlap.
    concurrency:
      group: playgate-apply-${{ github.ref }}
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: ./.github/actions/playgate
        with:
          binary: ci/playgate
          command: rollback
          args: ${{ inputs.plan && '--plan' || '' }} ${{ inputs.to && format('--to={0}', inputs.to) || '' }}
        env:
          DEPLOY_SSH_KEY: ${{ secrets.DEPLOY_SSH_KEY }}
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        if: always()
        with:
          name: playgate-rollback
          path: playgate-out
