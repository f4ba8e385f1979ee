spec:
  inputs:
    runbook_inputs:
      description: "For a runbook, as {name: value}. Then start its job. Not for secrets."
      default: ""
    runbook_hosts:
      description: "For a runbook: only these hosts or groups."
      default: ""
    runbook_tags:
      description: "For a runbook: only the tasks with these tags."
      default: ""
---
variables:
  PLAYGATE_JOB_INPUTS:
    value: $[[ inputs.runbook_inputs ]]
    expand: false
  PLAYGATE_HOSTS:
    value: $[[ inputs.runbook_hosts ]]
    expand: false
  PLAYGATE_TAGS:
    value: $[[ inputs.runbook_tags ]]
    expand: false

include:
  - local: .gitlab/playgate.yml
    inputs:
      image: "$PLAYGATE_IMAGE"
  - local: .gitlab/playgate-runbook.yml
    inputs:
      runbook: disk-usage
