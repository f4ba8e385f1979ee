version: 1
# Any image with ansible-core and an OpenSSH client. The job itself needs only playgate and docker or podman.
image: localhost/ansible:2.19
inventory: inventory.ini
ssh: {credentials: DEPLOY, known_hosts: known_hosts}
pass_env: ["SITE_*"]

playbooks:
  render:
    path: render.yml
    converge: true
  site:
    path: site.yml
    converge: true
    secret_vars:
      api_token: {env: API_TOKEN}
