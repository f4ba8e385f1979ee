# playgate for GitLab CI: a plan on merge requests, an apply on the apply branch, a drift check on schedules.
spec:
  inputs:
    image:
      description: The job image. It needs an OpenSSH client, and either Ansible or Python.
      default: python:3.13
    binary:
      description: The playgate to run, as a command in the image or a path in the repository.
      default: playgate
    url:
      description: Where to download playgate from, in place of `binary`.
      default: ""
    sha256:
      description: The checksum of what `url` serves.
      default: ""
    requirements:
      description: A file in `directory` for pip to install, which pins playgate, Ansible and what they need.
      default: ""
    ansible_version:
      description: The ansible-core to run. Without it, that of `requirements`, else the image's own, else 2.21.6.
      default: ""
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
    plan_if:
      description: Which merge requests are planned.
      default: $CI_PIPELINE_SOURCE
    drift_if:
      description: Which schedules check for drift.
      default: $CI_PIPELINE_SOURCE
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
    timeout:
      description: How long a job that changes hosts may take. A runner's own maximum still holds.
      default: 6h
---
# To choose runners, give this job `tags` in your own file. An empty list here would override your `default`.
".$[[ inputs.name ]]":
  image: $[[ inputs.image ]]
  variables:
    PLAYGATE_JOB_BINARY: $[[ inputs.binary ]]
    PLAYGATE_JOB_URL: $[[ inputs.url ]]
    PLAYGATE_JOB_SHA256: $[[ inputs.sha256 ]]
    PLAYGATE_JOB_REQUIREMENTS: $[[ inputs.requirements ]]
    PLAYGATE_JOB_ANSIBLE: $[[ inputs.ansible_version ]]
    PLAYGATE_JOB_DIRECTORY: $[[ inputs.directory ]]
    PLAYGATE_JOB_ENVIRONMENT: $[[ inputs.environment ]]
    PLAYGATE_JOB_ARGS: $[[ inputs.args ]]
    PLAYGATE_JOB_COMMAND: ci
    PLAYGATE_JOB_OUT: playgate-out
    # A checkout that a runner keeps between jobs is a cache too.
    GIT_STRATEGY: clone
  script:
    - |
      export PLAYGATE_CACHE_DIR="$CI_PROJECT_DIR/.playgate"
      tools="$PLAYGATE_CACHE_DIR/tools" installed=
      # Only a request's own job may use what an earlier job has left.
      [ "$CI_PIPELINE_SOURCE" = merge_request_event ] || rm -rf "$tools"
      mkdir -p "$tools"
      pip_install() {
        wanted="$(python3 -VV) $tools $PLAYGATE_JOB_ANSIBLE $(cat "${PLAYGATE_JOB_REQUIREMENTS:-/dev/null}")"
        if [ "$wanted" != "$(cat "$tools/ansible/made-for" 2>/dev/null)" ] || [ ! -x "$tools/ansible/bin/python" ]; then
          python3 -m venv --clear "$tools/ansible"
          printf '%s\n' "$wanted" >"$tools/ansible/made-for"
        fi
        "$tools/ansible/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile "$@" || {
          echo "pip could not install $* with $(python3 -V), for the reason above."
          echo "If that asks for another Python, set the input \`image\`. If playgate was not found, see Installing in its manual."
          exit 3
        }
        installed="$tools/ansible/bin"
      }
      top=$PWD
      cd "$PLAYGATE_JOB_DIRECTORY"
      [ -z "$PLAYGATE_JOB_REQUIREMENTS" ] || pip_install -r "$PLAYGATE_JOB_REQUIREMENTS"
      if [ -n "$PLAYGATE_JOB_ANSIBLE" ] || ! (PATH=${installed:-$PATH} && command -v ansible-playbook >/dev/null); then
        pip_install "ansible-core==${PLAYGATE_JOB_ANSIBLE:-2.21.6}" mitogen==0.3.54
      fi
      cd "$top"
      export PATH="${installed:+$installed:}$PATH"
      if [ -n "$PLAYGATE_JOB_URL" ]; then
        curl --fail --silent --show-error --location --retry 3 --output "$tools/playgate" "$PLAYGATE_JOB_URL"
        echo "$PLAYGATE_JOB_SHA256  $tools/playgate" | sha256sum -c - || exit 3
        chmod +x "$tools/playgate"
        PLAYGATE_JOB_BINARY="$tools/playgate"
      fi
    # Without `|| exit`, older runners turn every exit code into 1, and with it drift into a failure.
    - |
      set -f
      [ -z "$PLAYGATE_JOB_INPUTS" ] || export PLAYGATE_INPUTS="$PLAYGATE_JOB_INPUTS"
      [ "$PLAYGATE_JOB_COMMAND" = rollback ] || PLAYGATE_JOB_TO=
      [ "$PLAYGATE_JOB_COMMAND $PLAYGATE_JOB_ALL" != "ci true" ] || PLAYGATE_JOB_ARGS="--all $PLAYGATE_JOB_ARGS"
      "$PLAYGATE_JOB_BINARY" $PLAYGATE_JOB_COMMAND -C "$PLAYGATE_JOB_DIRECTORY" --out "$CI_PROJECT_DIR/$PLAYGATE_JOB_OUT" \
        ${PLAYGATE_JOB_ENVIRONMENT:+"--env=$PLAYGATE_JOB_ENVIRONMENT"} ${PLAYGATE_JOB_TO:+"--to=$PLAYGATE_JOB_TO"} \
        $PLAYGATE_JOB_ARGS ${PLAYGATE_JOB_REPORTS:+"$CI_PROJECT_DIR/$PLAYGATE_JOB_REPORTS"} || exit $?
  # A merge request that a Maintainer runs writes the protected cache, and a cache can hold any file of the checkout.
  # So no job that may see the apply key has one, whatever the pipeline's `default` says.
  cache: []
  # Requests are planned from the record of the hosts, which an apply and a drift check leave in playgate-out.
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
  timeout: $[[ inputs.timeout ]]
  resource_group: $[[ inputs.deployment ]]
  environment:
    name: $[[ inputs.deployment ]]
    action: access
  rules:
    - if: $CI_PIPELINE_SOURCE != "schedule" && ($[[ inputs.apply_if ]])
      when: manual
      # Otherwise a runbook that nobody starts would hold up the pipeline.
      allow_failure: true

# What the jobs of a plan share, so that a pipeline has all of them or none.
".$[[ inputs.name ]]-request":
  extends: ".$[[ inputs.name ]]"
  stage: $[[ inputs.plan_stage ]]
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && ($[[ inputs.plan_if ]])

"$[[ inputs.name ]]-plan":
  extends: ".$[[ inputs.name ]]-request"
  variables:
    GIT_STRATEGY: fetch
  cache:
    key: $[[ inputs.name ]]-plans
    paths: [.playgate/tools, .playgate/requirements, .playgate/bundles]

# "Pipelines must succeed" blocks a request that has no job. Every include of this file names the same one.
playgate-mergeable:
  extends: ".$[[ inputs.name ]]-request"
  variables:
    GIT_STRATEGY: none
  script:
    - echo "This job only gives the request a pipeline. Any plan is in a job of its own."
  artifacts: null
  rules:
    - if: $[[ inputs.plan_if ]]
      when: never
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"

"$[[ inputs.name ]]-apply":
  extends: ".$[[ inputs.name ]]"
  stage: $[[ inputs.apply_stage ]]
  interruptible: false
  timeout: $[[ inputs.timeout ]]
  resource_group: $[[ inputs.deployment ]]
  environment:
    name: $[[ inputs.deployment ]]
  rules:
    # The form of "New pipeline" was filled in for another job.
    # Each has a rule of its own, because GitLab's `||` stops at a variable that is defined and empty.
    - if: $PLAYGATE_JOB_INPUTS
      when: never
    - if: $PLAYGATE_HOSTS
      when: never
    - if: $PLAYGATE_TAGS
      when: never
    - if: $PLAYGATE_JOB_TO
      when: never
    - if: $PLAYGATE_TRY
      when: never
    - if: $PLAYGATE_EVENT
      when: never
    - if: ($CI_PIPELINE_SOURCE == "push" || $CI_PIPELINE_SOURCE == "web") && ($[[ inputs.apply_if ]])

# It says why such a pipeline applies nothing, and what to do.
"$[[ inputs.name ]]-not-applied":
  extends: ".$[[ inputs.name ]]"
  stage: $[[ inputs.apply_stage ]]
  rules:
    - if: ($CI_PIPELINE_SOURCE == "api" || $CI_PIPELINE_SOURCE == "parent_pipeline") && ($[[ inputs.apply_if ]])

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
    - if: $CI_PIPELINE_SOURCE == "schedule" && ($[[ inputs.drift_if ]])
