# ssh-keygen -t ed25519 -N '' -f key && DEPLOY_SSH_KEY=$(cat key) playgate run deploy-n8n
version: 1
ssh: {credentials: DEPLOY, known_hosts: known_hosts}

playbooks:
  refresh-inventory:
    description: Write each running service's inventory again
    path: playbooks/refresh-inventory.yml

discover:
  glob: services/*
  markers: [instance.yaml, main.yaml]
  runbooks:
    deploy-{name}:
      description: Create the machines of {name}, and set it up
      vars: {service: "{name}"}
      steps:
        - {name: create, path: playbooks/create.yml}
        - name: wait
          wait_for_ssh: {inventory: "machines/{name}/inventory.yml", timeout: 2m}
          accept_new_host_keys: true
        - {name: base, path: playbooks/base.yml, inventory: "machines/{name}/inventory.yml"}
        - {name: service, path: "{dir}/main.yaml", inventory: "machines/{name}/inventory.yml"}
    stop-{name}:
      description: Remove the machines of {name}
      vars: {service: "{name}"}
      steps:
        - {name: stop, path: playbooks/stop.yml}
