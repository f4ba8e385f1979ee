spec:
  inputs:
    runbook_inputs:
      description: "For a runbook, as {name: value}. Then start its job. Not for secrets."
      default: ""
---
variables:
  PLAYGATE_JOB_INPUTS:
    value: $[[ inputs.runbook_inputs ]]
    expand: false

include:
  - local: .gitlab/playgate.yml
    inputs:
      image: "$PLAYGATE_IMAGE"
  - local: .gitlab/playgate-runbook.yml
    inputs:
      runbook: disk-usage
