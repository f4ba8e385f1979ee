name: playgate
description: Plan Ansible on pull requests, apply it on the default branch, and run runbooks by hand.
branding:
  icon: check-square
  color: green

inputs:
  command:
    description: The playgate command, such as ci, plan, apply, drift or run.
    default: ci
  playbook:
    description: The runbook for `run`, the event for `trigger`, or one playbook of the converge set.
    default: ""
  inputs:
    description: "The runbook's inputs, as YAML or JSON: `{reason: disk full}`."
    default: ""
  environment:
    description: One of the environments in playgate.yml.
    default: ""
  args:
    description: Further arguments. Quotes group words; nothing is expanded.
    default: ""
  working-directory:
    description: The folder that holds playgate.yml.
    default: .
  token:
    description: The token that comments are posted with, and that reads the record of the hosts.
    default: ${{ github.token }}
  release-token:
    description: A token that may read this action's repository, where that is private and has the release.
    default: ${{ github.token }}
  binary:
    description: The path of a playgate binary. Without it, the one from `requirements` is used, or this action's release.
    default: ""
  requirements:
    description: A file in working-directory for pip to install, which pins playgate, Ansible and what they need.
    default: ""
  ansible-version:
    description: The ansible-core to run. Without it, that of `requirements`, else the runner's own, else 2.21.6.
    default: ""

outputs:
  status:
    description: passed, failed, skipped, error or cancelled.
    value: ${{ steps.playgate.outputs.status }}
  mode:
    description: plan, apply or none.
    value: ${{ steps.playgate.outputs.mode }}
  total:
    description: Hosts targeted.
    value: ${{ steps.playgate.outputs.total }}
  converged:
    description: Hosts that finished every playbook with no failure.
    value: ${{ steps.playgate.outputs.converged }}
  changed:
    description: Hosts that changed or, in a plan, would.
    value: ${{ steps.playgate.outputs.changed }}
  failed:
    description: Hosts on which a task failed.
    value: ${{ steps.playgate.outputs.failed }}
  unreachable:
    description: Hosts that could not be reached.
    value: ${{ steps.playgate.outputs.unreachable }}
  not_reached:
    description: Hosts that the run never got through.
    value: ${{ steps.playgate.outputs.not_reached }}
  report:
    description: The path of report.json.
    value: ${{ steps.playgate.outputs.report }}
  records:
    description: The folder with the record of the hosts, if this job renewed it. Requests find it in the job's artifact.
    value: ${{ steps.playgate.outputs.records }}
  outputs:
    description: The playbooks' run-wide set_stats data, as a JSON object.
    value: ${{ steps.playgate.outputs.outputs }}

runs:
  using: composite
  steps:
    - id: setup
      shell: bash
      env:
        ACTION_BINARY: ${{ inputs.binary }}
        ACTION_ANSIBLE: ${{ inputs.ansible-version }}
        ACTION_REQUIREMENTS: ${{ inputs.requirements }}
        ACTION_DIRECTORY: ${{ inputs.working-directory }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
        ACTION_RELEASE_TOKEN: ${{ inputs.release-token }}
      run: bash "$GITHUB_ACTION_PATH/action/setup"
    - id: playgate
      shell: bash
      env:
        ACTION_BINARY: ${{ steps.setup.outputs.binary }}
        ACTION_TOOLS: ${{ steps.setup.outputs.tools }}
        ACTION_COMMAND: ${{ inputs.command }}
        ACTION_PLAYBOOK: ${{ inputs.playbook }}
        ACTION_ENVIRONMENT: ${{ inputs.environment }}
        ACTION_ARGS: ${{ inputs.args }}
        ACTION_DIRECTORY: ${{ inputs.working-directory }}
        ACTION_INPUTS: ${{ inputs.inputs }}
        ACTION_TOKEN: ${{ inputs.token }}
      # The runner sends its cancel signal to this shell alone, so playgate must take its place.
      run: exec bash "$GITHUB_ACTION_PATH/action/run"
