import dataclasses
import unittest
from unittest import mock

from python.controller.unknowns import contents, index, lacks, links, makes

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
    (("apt", {"name": "python3-pymysql"}), "A MySQL module is required: for Python 3.X PyMySQL", "likely"),
    (
        ("pip", {"name": "docker"}),
        "Failed to import the required Python library (Docker SDK for Python)",
        "likely",
    ),
    (("shell", {"cmd": "pip install lxml"}), "ModuleNotFoundError: No module named 'lxml'", "likely"),
    (FOLDER, "A MySQL module is required: for Python 3.X PyMySQL", None),
    (("apt", {"name": "apache2"}), "Neither of apache2ctl nor apachectl found.", "likely"),
    (
        ("apt", {"name": "unzip"}),
        "Unable to find required 'unzip' or 'zipinfo' binary in the path.",
        "likely",
    ),
    (
        ("apt", {"name": "python3-pip"}),
        "Unable to find any of pip3 to use.  pip needs to be installed.",
        "likely",
    ),
    (("apt", {"name": "docker.io"}), "Cannot find docker CLI in path.", "likely"),
    (
        ("apt", {"name": "locales"}),
        '/etc/locale.gen is missing. Is the package "locales" installed?',
        "likely",
    ),
    (START, "Error connecting: Error while fetching server API version", "likely"),
    (NGINX, "dest is required", None),
    (START, "connection to server on socket failed: Connection refused", "likely"),
    (START, "Failed to connect to db.example: Connection refused", None),
]


def verdict(things, message):
    made, lacked = index.Index(), lacks.read("", {}, {"msg": message}, "")
    for thing in things:
        made.add(thing)
    cause = links.explain(lacked, made.about(lack.name for lack in lacked), "")
    return cause and ("likely" if cause.likely else "sure")


class Links(unittest.TestCase):
    def test_a_failure_is_tied_only_to_a_task_that_could_mend_it(self):
        for (action, args), message, wanted in CASES:
            with self.subTest(action=action, message=message):
                self.assertEqual(verdict(makes.things(action, args, {}), message), wanted)

    def test_what_a_package_brings_is_what_its_manager_says(self):
        listing = (
            "./etc/ ./etc/shop/ ./etc/shop/shop.conf ./etc/shop/sites/ ./lib/systemd/system/till.service"
        )
        scripts = (
            "# adduser nobody-else\nucf /usr/share/shop/map /etc/idmapd.conf\nadduser --system \\\n clerk"
        )
        known = contents.parse("\n".join(listing.split()) + contents.SCRIPTS + scripts)
        things = makes.things(
            "apt", {"name": "shop"}, {"stdout": "Inst shop (1 Debian)\nInst till [1] (2 Debian)"}
        )
        cases = {
            PATH.format("/etc/shop/shop.conf"): "sure",
            PATH.format("/etc/shop/shop.cnof"): None,
            PATH.format("/etc/shop/sites/one"): "likely",
            PATH.format("/etc/idmapd.conf"): "likely",
            SERVICE.format("till"): "sure",
            SERVICE.format("other"): None,
            "sudo: unknown user clerk": "likely",
            "sudo: unknown user nobody-else": None,
        }
        with mock.patch.dict(contents._parsed, {"shop=1 till=2": known}):
            self.assertEqual({message: verdict(things, message) for message in cases}, cases)

    def test_a_lack_is_held_against_only_a_few_of_a_long_loops_things(self):
        made = index.Index()
        for number in range(2000):
            for thing in makes.things("copy", {"dest": f"/srv/site{number}/a"}, {}):
                made.add(thing)
        self.assertEqual([thing.name for thing in made.about(["/srv/site7/a"])], ["/srv/site7/a"])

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
