# A manual job for one runbook. Include it once for each, after playgate.yml.
# Whoever starts it gives the input `reason` as the variable PLAYGATE_INPUT_REASON, or in the form of "New pipeline".
# PLAYGATE_HOSTS and PLAYGATE_TAGS narrow it.
spec:
  inputs:
    runbook:
      description: The playbook's name in playgate.yml.
      regex: ^[^\s$]+$
    name:
      description: The same as in playgate.yml's include.
      default: playgate
---
"$[[ inputs.name ]]-run-$[[ inputs.runbook ]]":
  extends: ".$[[ inputs.name ]]-runbook"
  variables:
    PLAYGATE_JOB_COMMAND: run $[[ inputs.runbook ]]
