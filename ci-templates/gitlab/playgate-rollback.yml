# A manual job that goes back to the previous release. Include it after playgate.yml.
# For another release, name it in the variable PLAYGATE_JOB_TO, which `init` puts in the form of "New pipeline".
spec:
  inputs:
    name:
      description: The same as in playgate.yml's include.
      default: playgate
---
"$[[ inputs.name ]]-rollback":
  extends: ".$[[ inputs.name ]]-runbook"
  variables:
    PLAYGATE_JOB_COMMAND: rollback
    GIT_DEPTH: "0"
