# Runs the playbooks whose `on:` names the event of a trigger pipeline. Include it after playgate.yml.
# The caller names the event in the pipeline's input `event`, which `init` passes on as the variable PLAYGATE_EVENT.
spec:
  inputs:
    name:
      description: The same as in playgate.yml's include.
      default: playgate
---
"$[[ inputs.name ]]-event":
  extends: ".$[[ inputs.name ]]-runbook"
  rules:
    - if: $CI_PIPELINE_SOURCE == "trigger" || $CI_PIPELINE_SOURCE == "pipeline"
