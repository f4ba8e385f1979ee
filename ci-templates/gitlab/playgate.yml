# playgate for GitLab CI: a plan on merge requests, an apply on the apply branch, a drift check on schedules.
spec:
  inputs:
    image:
      description: The job image. It needs an OpenSSH client, and either Ansible or Python.
      default: python:3.12
    binary:
      description: The playgate to run, as a command in the image or a path in the repository.
      default: playgate
    url:
      description: Where to download playgate from, in place of `binary`.
      default: ""
    sha256:
      description: The checksum of what `url` serves.
      default: ""
    ansible_version:
      description: The ansible-core to install where the image has none.
      default: 2.19.15
    directory:
      description: The folder that holds playgate.yml.
      default: .
    environment:
      description: One of the environments in playgate.yml. Without it, the branch decides.
      default: ""
    deployment:
      description: The GitLab environment that an apply deploys to, and the name of its resource group.
      default: production
    apply_if:
      description: When a pipeline is on the apply branch.
      default: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    args:
      description: Further arguments, split at blanks.
      default: ""
    name:
      description: The start of each job's name. Change it to include this file twice.
      default: playgate
    plan_stage:
      default: test
    apply_stage:
      default: deploy
---
".$[[ inputs.name ]]":
  image: $[[ inputs.image ]]
  variables:
    PLAYGATE_JOB_BINARY: $[[ inputs.binary ]]
    PLAYGATE_JOB_URL: $[[ inputs.url ]]
    PLAYGATE_JOB_SHA256: $[[ inputs.sha256 ]]
    PLAYGATE_JOB_ANSIBLE: $[[ inputs.ansible_version ]]
    PLAYGATE_JOB_DIRECTORY: $[[ inputs.directory ]]
    PLAYGATE_JOB_ENVIRONMENT: $[[ inputs.environment ]]
    PLAYGATE_JOB_ARGS: $[[ inputs.args ]]
    PLAYGATE_JOB_COMMAND: ci
    PLAYGATE_JOB_OUT: playgate-out
  script:
    - |
      export PLAYGATE_CACHE_DIR="$CI_PROJECT_DIR/.playgate"
      tools="$PLAYGATE_CACHE_DIR/tools"
      mkdir -p "$tools"
      if [ -n "$PLAYGATE_JOB_URL" ]; then
        curl --fail --silent --show-error --location --retry 3 --output "$tools/playgate" "$PLAYGATE_JOB_URL"
        echo "$PLAYGATE_JOB_SHA256  $tools/playgate" | sha256sum -c - || exit 3
        chmod +x "$tools/playgate"
        PLAYGATE_JOB_BINARY="$tools/playgate"
      fi
      if ! command -v ansible-playbook >/dev/null; then
        python3 -m venv "$tools/ansible"
        "$tools/ansible/bin/pip" install --quiet "ansible-core==$PLAYGATE_JOB_ANSIBLE" mitogen==0.3.54
        export PATH="$tools/ansible/bin:$PATH"
      fi
    - |
      set -f
      "$PLAYGATE_JOB_BINARY" $PLAYGATE_JOB_COMMAND -C "$PLAYGATE_JOB_DIRECTORY" --out "$CI_PROJECT_DIR/$PLAYGATE_JOB_OUT" \
        ${PLAYGATE_JOB_ENVIRONMENT:+"--env=$PLAYGATE_JOB_ENVIRONMENT"} $PLAYGATE_JOB_ARGS \
        ${PLAYGATE_JOB_REPORTS:+"$CI_PROJECT_DIR/$PLAYGATE_JOB_REPORTS"}
  cache:
    # Protected branches have a cache of their own, so a request cannot plant a role in an apply.
    key: playgate-requirements
    paths: [.playgate/requirements, .playgate/bundles]
  artifacts:
    when: always
    expire_in: 30 days
    paths: [playgate-out]
    reports:
      junit: playgate-out/junit.xml
      dotenv: playgate-out/outputs.env

# What the runbook template extends: it shares the apply's lock, and is no deployment.
".$[[ inputs.name ]]-runbook":
  extends: ".$[[ inputs.name ]]"
  stage: $[[ inputs.apply_stage ]]
  needs: []
  interruptible: false
  resource_group: $[[ inputs.deployment ]]
  environment:
    name: $[[ inputs.deployment ]]
    action: access
  rules:
    - if: $CI_PIPELINE_SOURCE != "schedule" && ($[[ inputs.apply_if ]])
      when: manual
      # Otherwise a runbook that nobody starts would hold up the pipeline.
      allow_failure: true

"$[[ inputs.name ]]-plan":
  extends: ".$[[ inputs.name ]]"
  stage: $[[ inputs.plan_stage ]]
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"

"$[[ inputs.name ]]-apply":
  extends: ".$[[ inputs.name ]]"
  stage: $[[ inputs.apply_stage ]]
  interruptible: false
  resource_group: $[[ inputs.deployment ]]
  environment:
    name: $[[ inputs.deployment ]]
  rules:
    - if: ($CI_PIPELINE_SOURCE == "push" || $CI_PIPELINE_SOURCE == "web") && ($[[ inputs.apply_if ]])

"$[[ inputs.name ]]-drift":
  extends: ".$[[ inputs.name ]]"
  stage: $[[ inputs.plan_stage ]]
  resource_group: $[[ inputs.deployment ]]
  environment:
    name: $[[ inputs.deployment ]]
    action: verify
  allow_failure:
    exit_codes: [4]
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
