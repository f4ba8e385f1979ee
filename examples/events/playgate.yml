# MONITORING_TOKEN=made-up playgate trigger serverRegistered --payload payload.json
version: 1
inventory: inventory.ini

playbooks:
  site: {path: playbooks/site.yml, converge: true}

  register-dns:
    path: playbooks/register-dns.yml
    on: [serverRegistered]
    timeout: 2m
    inputs: # keys that the payload must have; its others are variables all the same
      server: {required: true}
      address: {required: true}
  register-monitoring:
    path: playbooks/register-monitoring.yml
    on: [serverRegistered]
    secret_vars:
      monitoring_token: {env: MONITORING_TOKEN}

  announce:
    path: playbooks/announce.yml
    on: [before_apply, after_apply, on_failure]
