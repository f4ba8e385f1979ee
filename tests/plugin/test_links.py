import dataclasses
import unittest

from playgate_plugin.unknowns import lacks, links, makes

NGINX = ("apt", {"name": ["nginx-light=1.22"]})
FOLDER = ("file", {"path": "/opt/app/conf/", "state": "directory"})
SHOP = ("user", {"name": "shop"})
UNIT = ("template", {"src": "x.j2", "dest": "/etc/systemd/system/shop@.service"})
REPOSITORY = ("deb822_repository", {"name": "vendor"})
START = ("service", {"name": "postgresql", "state": "started"})
SERVICE = "Could not find the requested service {}: host"
PATH = "Destination {} does not exist !"
CASES = [
    (NGINX, SERVICE.format("nginx"), "likely"),
    (("apt", {"name": "at"}), SERVICE.format("atd"), "likely"),
    (("apt", {"name": "nfs-common"}), SERVICE.format("rpcbind"), "likely"),
    (NGINX, SERVICE.format("ngnix"), None),
    (("apt", {"name": "nginx", "state": "absent"}), SERVICE.format("nginx"), None),
    (FOLDER, SERVICE.format("nginx"), None),
    (UNIT, SERVICE.format("shop@eu"), "sure"),
    (UNIT, SERVICE.format("shop"), None),
    (NGINX, PATH.format("/etc/nginx/nginx.conf"), "likely"),
    (("dnf", {"name": "mariadb-server"}), PATH.format("/etc/mysql/my.cnf"), "likely"),
    (("apt", {"name": "redis-server"}), PATH.format("/etc/server/conf"), None),
    (FOLDER, PATH.format("/opt/app"), "sure"),
    (FOLDER, PATH.format("/opt/app/conf/a"), None),
    (FOLDER, PATH.format("/opt/ap"), None),
    (FOLDER, "Could not find or access '/opt/app/conf' on the Ansible Controller.", None),
    (("copy", {"dest": "/opt/new/a"}), PATH.format("/opt/new"), None),
    (("copy", {"src": "a.conf", "dest": "/opt/"}), PATH.format("/opt/a.conf"), "likely"),
    (("get_url", {"url": "https://x/a.tgz", "dest": "/tmp"}), "Source '/tmp/a.tgz' does not exist", "sure"),
    (("unarchive", {"dest": "/opt/app"}), PATH.format("/opt/app/bin/run"), "likely"),
    (("command", {"cmd": "make", "creates": "/opt/made"}), PATH.format("/opt/made"), "sure"),
    (("shell", {"cmd": "make >/opt/made"}), PATH.format("/opt/made"), "likely"),
    (("shell", {"cmd": "make >/opt/made2"}), PATH.format("/opt/made"), None),
    (("dpkg_divert", {"path": "/etc/a.conf"}), PATH.format("/etc/a.conf.distrib"), "likely"),
    (("copy", {"dest": "/etc/a.conf"}), PATH.format("/etc/a.conf.distrib"), None),
    (SHOP, "sudo: unknown user shop", "sure"),
    (SHOP, "chown failed: failed to look up user shopper", None),
    (SHOP, "Group shop does not exist", "sure"),
    (SHOP, PATH.format("/home/shop"), "sure"),
    (("user", {"name": "shop", "group": "staff"}), "Group shop does not exist", None),
    (("apt", {"name": "docker-ce"}), "Group docker does not exist", "likely"),
    (NGINX, "Group docker does not exist", None),
    (REPOSITORY, "No package matching 'tool' is available", "likely"),
    (("copy", {"dest": "/etc/yum.repos.d/a.repo"}), "No package tool available.", "likely"),
    (("apt", {"update_cache": True}), "No package matching 'tool' is available", None),
    (NGINX, 'Failed to find required executable "nginx" in paths: /usr/bin', "likely"),
    (
        ("apt", {"name": "python3-psycopg2"}),
        "Failed to import the required Python library (psycopg2)",
        "likely",
    ),
    (START, "connection to server on socket failed: Connection refused", "likely"),
    (START, "Failed to connect to db.example: Connection refused", None),
]


class Links(unittest.TestCase):
    def test_a_failure_is_tied_only_to_a_task_that_could_mend_it(self):
        for (action, args), message, wanted in CASES:
            with self.subTest(action=action, message=message):
                cause = links.explain(
                    lacks.read("", {}, {"msg": message}, ""), makes.things(action, args, {}), ""
                )
                self.assertEqual(cause and ("likely" if cause.likely else "sure"), wanted)

    def test_a_user_to_become_is_lacked_however_ansible_comes_upon_it(self):
        for words in ("set permissions on the", "change ownership of the"):
            lacked = lacks.read("ping", {}, {"msg": f"Failed to {words} temporary files"}, "shop")
            self.assertTrue(links.explain(lacked, makes.things(*SHOP, {}), ""))

    def test_an_unrelated_package_only_speaks_for_its_own_role(self):
        things = [dataclasses.replace(one, role="tools") for one in makes.things(*NGINX, {})]
        lacked = lacks.read("service", {}, {"msg": SERVICE.format("shop")}, "")
        self.assertEqual(
            [bool(links.explain(lacked, things, role)) for role in ("tools", "web")], [True, False]
        )
