# Tries an open merge request in one environment, and frees that again. Include it after playgate.yml.
# Whoever starts it puts the request's number, or `free`, in the variable PLAYGATE_TRY.
spec:
  inputs:
    environment:
      description: An environment of playgate.yml that has `allow_try`. Limit its key's variable to this scope.
    name:
      description: The same as in playgate.yml's include.
      default: playgate
    stage:
      description: The apply's stage, so that the apply is given no artifact of a try.
      default: deploy
---
".playgate-try-$[[ inputs.environment ]]":
  extends: ".$[[ inputs.name ]]-runbook"
  stage: $[[ inputs.stage ]]
  resource_group: $[[ inputs.environment ]]
  variables:
    PLAYGATE_JOB_COMMAND: try
    PLAYGATE_JOB_ENVIRONMENT: $[[ inputs.environment ]]
    PLAYGATE_JOB_ARGS: ""

"playgate-try-$[[ inputs.environment ]]":
  extends: ".playgate-try-$[[ inputs.environment ]]"
  environment:
    name: $[[ inputs.environment ]]
    action: start
  # The request's playbooks can write any file of this job, so it hands no variable to a later one.
  artifacts:
    reports:
      dotenv: []
  rules:
    - if: $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH
      when: never
    - if: $CI_PIPELINE_SOURCE == "web" && $PLAYGATE_TRY != null && $PLAYGATE_TRY != ""
    - if: $CI_PIPELINE_SOURCE == "web" || $CI_PIPELINE_SOURCE == "push"
      when: manual
      allow_failure: true

# GitLab starts no pipeline when a request is closed, so each push and schedule looks for a hold that has run out.
"playgate-free-$[[ inputs.environment ]]":
  extends: ".playgate-try-$[[ inputs.environment ]]"
  environment:
    name: $[[ inputs.environment ]]
    action: access
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && ($CI_PIPELINE_SOURCE == "push" || $CI_PIPELINE_SOURCE == "schedule")
