import unittest

from python.controller.masking import private_files, secrecy
from python.controller.masking.secrecy import Suspicion
from python.controller.survey import patterns


class Names(unittest.TestCase):
    def test_a_name_says_how_far_to_suspect_its_value(self):
        cases = {
            Suspicion.FULL: "DB_PASS db_pwd rootpw ldap_bindpw dbPassword AWS_CREDENTIALS"
            " secret_key_base api_tokens pin password2",
            Suspicion.SLIGHT: "password_for_db license_key pass_max_days",
            Suspicion.NONE: "bypass PWD keyboard key ssh_public_key"
            " update_password fastcgi_pass server_tokens",
        }
        for suspicion, names in cases.items():
            for name in names.split():
                self.assertEqual(secrecy.of_name(name), suspicion, name)


class Values(unittest.TestCase):
    def test_each_value_is_a_secret_from_some_suspicion_on(self):
        cases = {
            Suspicion.SLIGHT: [
                "x7Kq9mPz2w",
                "48291377",
                "s3cr3t-value",
                "https://hooks.example.test/T0/B1/aZ9kQ2",
            ],
            Suspicion.SOME: ["swordfish", "correct-horse-battery", "eu-west-1"],
            Suspicion.MOST: ["two words", "a = 1\nb = 2"],
            Suspicion.FULL: [
                "1.24.3",
                "10.0.0.1/24",
                "db.example.test",
                "2030-01-01",
            ],
            None: [
                "/etc/ssl/private/App.key",
                "server.key",
                "yes",
                "",
                "ssh-rsa AAAAB3Nza ops",
                "-----BEGIN CERTIFICATE-----\nMIIB",
            ],
        }
        for least, values in cases.items():
            for value in values:
                found = next((level for level in Suspicion if secrecy.is_secret(value, level)), None)
                self.assertEqual(found, least, value)

    def test_of_data_only_the_parts_that_are_no_labels(self):
        data = '{"user": "reporting", "word": "swordfish", "token": "a b"}'
        self.assertEqual(list(secrecy.inside(data, Suspicion.SOME)), ["swordfish", "a b"])


class PrivateFiles(unittest.TestCase):
    def test_a_line_is_shown_if_the_task_has_given_all_of_it(self):
        lines = [
            "@@ -1,4 +1,4 @@",
            " [mail]",
            " other !?$%&",
            "-user = old",
            "+user = new",
            "-ssh-rsa AAAAB3Nza ops",
            " ",
        ]
        args = {"section": "mail", "option": "user", "value": "new", "note": "other"}
        self.assertEqual(
            private_files.without_the_hosts(lines, args, False), [*lines[:2], " ***", "-***", *lines[4:]]
        )


class Slips(unittest.TestCase):
    def test_only_a_slip_of_the_finger_is_a_near_miss(self):
        slips = "databses:databases wbe:web webs:web Web:web web-eu:web_eu"
        slips += " dattabases:databases detabases:databases"
        others = (
            "web2:web1 web1:web api:app lb:db mssql:mysql web_b:web_a dc_west:dc_east solr9_prod:solr8_prod"
        )
        for pairs, expected in ((slips, True), (others, False)):
            for pair in pairs.split():
                self.assertEqual(patterns.is_a_slip(*pair.split(":")), expected, pair)
