version: 1
ssh: {credentials: DEPLOY, known_hosts: known_hosts}
targets_from: {file: hosts.json, key: hosts} # tofu -chdir=infra output -json > hosts.json

playbooks:
  app:
    path: app.yml
    converge: true
    groups: [role_web]
    rollout:
      waves: [1, "50%", "100%"]
      max_unavailable: 3
      pause: 1s
      check: health.yml
    release_marker: true
    release_marker_dir: "{{ app_dir }}/releases"

freeze:
  - {from: 2030-12-24, until: 2031-01-01, timezone: Europe/Berlin, reason: the holidays}

gate:
  fail_on_skip: [apply]
