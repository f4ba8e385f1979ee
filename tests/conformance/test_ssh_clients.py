"""`synchronize`, paramiko, libssh and ncclient, against a real sshd whose key is known or not."""

import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from conftest import CACHE, ROOT

# Each host is named after its client. The last two connect in a helper process. rsync would not use ssh for
# the usual spelling of loopback.
HOSTS = """
rsync ansible_host=127.1
paramiko ansible_connection=paramiko_ssh
libssh ansible_connection=ansible.netcommon.libssh
cli ansible_connection=ansible.netcommon.network_cli ansible_network_os=plain
netconf ansible_connection=ansible.netcommon.netconf
[all:vars]
ansible_host=127.0.0.1
ansible_user=typist
ansible_python_interpreter=/usr/bin/python3
ansible_command_timeout=3
"""
SITE = """
- hosts: all
  gather_facts: false
  tasks:
    - {ansible.posix.synchronize: {src: site.yml, dest: copy}, when: inventory_hostname == 'rsync'}
    - {raw: id, check_mode: false, when: "inventory_hostname in ['paramiko', 'libssh']"}
    - {ansible.netcommon.cli_command: {command: show}, when: inventory_hostname == 'cli'}
    - {ansible.netcommon.netconf_get: {}, when: inventory_hostname == 'netconf'}
"""
TERMINAL = """
import re
from ansible.plugins.terminal import TerminalBase
class TerminalModule(TerminalBase):
    terminal_stdout_re = [re.compile(rb"[$] $")]
"""


@pytest.fixture
def sshd():
    # Not under pytest's folder, which the host's logins may not enter.
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o755)
    for key in ("host", "other", "id"):
        subprocess.run(["ssh-keygen", "-q", "-ted25519", "-N", "", "-f", folder / key], check=True)
    shutil.copy(folder / "id.pub", folder / "authorized")
    (folder / "log").touch()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([ROOT / "scripts/sshd-host", folder, str(port)], env={}) as host:
        while "Server listening" not in (folder / "log").read_text():
            assert host.poll() is None
            time.sleep(0.1)
        yield folder, port
        host.kill()
    shutil.rmtree(folder)


@pytest.mark.parametrize("client", ["rsync", "paramiko", "libssh", "cli", "netconf"])
def test_each_client_trusts_only_the_configs_keys_and_logs_in_as_the_plans_user(project, sshd, client):
    folder, port = sshd
    project.write("hosts.ini", f"{HOSTS}ansible_port={port}\n")
    project.write("site.yml", SITE)
    project.write("terminal_plugins/plain.py", TERMINAL)
    project.write("ansible.cfg", "[defaults]\nhost_key_checking = False\n")
    ssh = "{credentials: K, plan_credentials: P, plan_user: deploy, known_hosts: known_hosts}"
    project.write("playgate.yml", f"inventory: hosts.ini\nlock: false\nssh: {ssh}\n")
    project.env |= {"PYTHONPATH": str(CACHE / "clients"), "P_SSH_KEY": (folder / "id").read_text()}

    def logins(key):
        project.write("known_hosts", f"[127.0.0.1]:{port} {(folder / f'{key}.pub').read_text()}")
        log = project.playgate("plan", "--limit", client, code=None)
        accepted = [
            line.split()[3]
            for line in (folder / "log").read_text().splitlines()
            if line.startswith("Accepted")
        ]
        return set(accepted), log

    refused, log = logins("other")
    assert refused == set() and "FAILED" in log, log
    accepted, log = logins("host")
    assert accepted == {"deploy"}, log
