# Divides the plan over several runners. Include it after playgate.yml.
spec:
  inputs:
    shards:
      type: number
      default: 4
    name:
      description: The same as in playgate.yml's include.
      default: playgate
    plan_stage:
      description: The same as in playgate.yml's include.
      default: test
---
"$[[ inputs.name ]]-plan":
  parallel: $[[ inputs.shards ]]
  # The merge job is the gate, and it fails if a shard left no report.
  allow_failure: true
  variables:
    PLAYGATE_JOB_OUT: playgate-shards/$CI_NODE_INDEX
  artifacts:
    paths: [playgate-shards]

"$[[ inputs.name ]]-plan-merge":
  extends: ".$[[ inputs.name ]]-request"
  stage: $[[ inputs.plan_stage ]]
  needs: ["$[[ inputs.name ]]-plan"]
  variables:
    PLAYGATE_JOB_COMMAND: merge
    PLAYGATE_JOB_REPORTS: playgate-shards
    PLAYGATE_JOB_ARGS: ""
