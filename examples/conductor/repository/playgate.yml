# SOPS_AGE_KEY=$(cat ../example-identity.txt) playgate run stage -e target=edge --tags deploy
version: 1
inventory: ../inventory/hosts.yml # checked out beside this repository
needs_env: [SOPS_AGE_KEY] # without it, a job skips as it would without an SSH key
requirements: [] # community.sops and sops itself come with the job

playbooks:
  generated:
    description: Regenerate the files that are committed
    path: generate.yml
    converge: true
    expect: no_changes
  site:
    path: site.yml
    converge: true
    vars: {target: all}
  stage:
    description: Run some stages on some hosts
    path: site.yml
    inputs:
      target: {required: true, description: A host or a group}

gate:
  fail_on_skip: [apply]
