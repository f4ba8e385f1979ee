version: 1
inventory: inventory.ini

ssh:
  credentials: DEPLOY
  known_hosts: known_hosts
  user: deploy

playbooks:
  site:
    path: site.yml
    converge: true
  disk-usage:
    path: runbooks/disk-usage.yml
    description: Show how full a file system is
    inputs:
      path: {default: /}

gate:
  fail_on_skip: [apply]
