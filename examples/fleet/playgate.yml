version: 1
inventory: inventory.ini

playbooks:
  site:
    path: site.yml
    converge: true
  announce:
    path: runbooks/announce.yml
    description: Leave a notice on the web tier
    groups: [web]
    inputs:
      message: {required: true, description: What the notice says}

gate:
  fail_on_skip: [apply]
