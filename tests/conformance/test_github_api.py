"""Our GitHub requests against GitHub's own descriptions, and against a real Gitea."""

import json
import re
import socket
import subprocess
import time
import urllib.request
from urllib.parse import parse_qsl, urlsplit

import jsonschema
import pytest
from conftest import CACHE, CONFIG, SITE, TRIES

OCTOKIT = CACHE / "npm/node_modules/@octokit"
REPOSITORY = {"repository": {"default_branch": "main", "private": True}}


def pull_request(project, number, sha, **more):
    payload = {**REPOSITORY, "pull_request": {"number": number, "head": {"sha": sha}}}
    return project.github("pull_request", payload, GITHUB_TOKEN=more.pop("token", "dummy-token"), **more)


def test_every_request_fits_the_openapi_description(project, serve):
    """Answers are the description's own examples, with our posts put in."""
    paths = json.loads((OCTOKIT / "openapi/generated/api.github.com.deref.json").read_text())["paths"]
    posts, heads, used, faults = {"comment": [], "issue": []}, [], set(), []

    def checked(method, url, body):
        url = urlsplit(url)
        fitting = [path for path in paths if re.fullmatch(re.sub(r"{.*?}", "[^/]+", path), url.path)]
        operation = paths[min(fitting, key=lambda path: path.count("{"))][method.lower()]
        name = operation["operationId"]
        used.add(name)
        parameters = {
            one["name"]: one["schema"] for one in operation.get("parameters", []) if one["in"] == "query"
        }
        for key, value in parse_qsl(url.query):
            is_number = parameters[key]["type"] == "integer"
            jsonschema.validate(int(value) if is_number else value, parameters[key])
        fields = json.loads(body) if body else {}
        if method != "GET":
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            jsonschema.validate(fields, {**schema, "additionalProperties": False})
        status = min(operation["responses"])
        answer = next(
            iter(operation["responses"][status]["content"]["application/json"]["examples"].values())
        )["value"]
        if name in ("issues/create-comment", "issues/create"):
            posts["comment" if "comment" in name else "issue"].append(
                {**answer, **fields, "pull_request": None}
            )
        if name == "repos/list-pull-requests-associated-with-commit":
            heads.append(answer[0]["head"]["sha"])
        if name == "pulls/list-reviews":
            answer = [{**review, "commit_id": heads[-1]} for review in answer]
        answer = {"issues/list-comments": posts["comment"], "issues/list-for-repo": posts["issue"]}.get(
            name, answer
        )
        return int(status), json.dumps(answer).encode()

    def answer(*request):
        try:
            return checked(*request)
        except Exception as fault:
            faults.append((request[:2], fault))
            return 400, b"{}"

    api = {"GITHUB_API_URL": serve(answer), "GITHUB_TOKEN": "dummy-token"}
    schedule = lambda code: project.playgate("ci", code=code, **project.github("schedule", {}, **api))  # noqa: E731
    assert "drift issue: created" in schedule(4)
    assert "comment: created" in project.playgate("ci", **{**pull_request(project, 7, "1111111"), **api})
    assert "comment: updated" in project.playgate("ci", **{**pull_request(project, 7, "2222222"), **api})
    # The examples' branch is `master`, and its head is not this commit.
    main = {"GITHUB_REF": "refs/heads/master", "GITHUB_SHA": "3333333", **api}
    log = project.playgate(
        "ci", **project.github("push", {"repository": {"default_branch": "master"}}, **main)
    )
    assert "no longer the head" in log and "comment: created" in log
    project.write("playgate.yml", CONFIG + "gate: {approvals: 1}")
    head = paths["/repos/{owner}/{repo}/branches/{branch}"]["get"]["responses"]["200"]
    main["GITHUB_SHA"] = head["content"]["application/json"]["examples"]["default"]["value"]["commit"]["sha"]
    project.playgate("apply", **project.github("push", {}, **main))
    assert "drift issue: closed" in schedule(0)
    assert faults == []
    assert len(used) == 15, used


def test_every_webhook_example_is_decided_safely(project):
    events = json.loads((OCTOKIT / "webhooks-examples/api.github.com/index.json").read_text())
    decisions = set()
    for event in events:
        for payload in event["examples"]:
            name, repository = event["name"], payload.get("repository") or {}
            default = f"refs/heads/{repository.get('default_branch')}"
            reference = payload["ref"] if name in ("push", "workflow_dispatch") else default
            env = project.github(
                name, payload, GITHUB_REF=reference, GITHUB_REPOSITORY=repository.get("full_name", "o/r")
            )
            decision = re.search(r"^Decision +(\w+)", project.playgate("explain", **env), re.M)[1]
            expected = "skip"
            if name == "merge_group":
                expected = "plan"
            elif name == "pull_request" and payload["action"] != "closed":
                own = payload["pull_request"]["head"]["repo"]["id"] == repository["id"]
                expected = "plan" if own else "skip"
            elif (
                name in ("push", "workflow_dispatch") and reference == default and not payload.get("deleted")
            ):
                expected = "apply"
            assert decision == expected, (name, payload.get("action"), reference)
            decisions.add(decision)
    assert decisions == {"plan", "apply", "skip"}


@pytest.fixture
def gitea(project):
    home = project.scratch / "gitea"
    home.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (home / "app.ini").write_text(
        f"RUN_USER=root\nWORK_PATH={home}\nI_AM_BEING_UNSAFE_RUNNING_AS_ROOT=true\n"
        f"[server]\nHTTP_ADDR=127.0.0.1\nHTTP_PORT={port}\nDISABLE_SSH=true\nOFFLINE_MODE=true\n"
        f"[database]\nDB_TYPE=sqlite3\nPATH={home}/db\n[security]\nINSTALL_LOCK=true\n"
        "[cron.update_checker]\nENABLED=false\n[actions]\nENABLED=false\n[mirror]\nENABLED=false\n"
    )
    command, env = ["gitea", "-c", home / "app.ini"], {**project.env, "USER": "root"}
    project.run(*command, "migrate", **env)
    user = ("admin", "user", "create", "--username=o", "--random-password", "--email=o@example.test")
    project.run(*command, *user, "--admin", "--must-change-password=false", **env)
    token = project.run(
        *command, "admin", "user", "generate-access-token", "-u", "o", "--scopes=all", "--raw", **env
    )
    token = token.split()[-1]

    def call(path, body=None, method=None):
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        data = body and json.dumps(body).encode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/api/v1/{path}", data, headers, method=method
        )
        return json.loads(urllib.request.urlopen(request).read() or "null")

    with subprocess.Popen([*command, "web"], env=env, cwd=home) as server:
        try:
            for _ in range(600):
                try:
                    call("version")
                    break
                except OSError:
                    time.sleep(0.1)
            yield call, token, port
        finally:
            server.terminate()


def test_comments_and_the_drift_issue_on_a_real_gitea(project, gitea):
    call, token, port = gitea
    call("user/repos", {"name": "r", "auto_init": True, "default_branch": "main"})
    call("repos/o/r/contents/a", {"content": "", "new_branch": "work"})
    pull = call("repos/o/r/pulls", {"head": "work", "base": "main", "title": "Work"})
    api = {"GITHUB_API_URL": f"http://127.0.0.1:{port}/api/v1", "token": token}
    comments = lambda: [one["body"] for one in call(f"repos/o/r/issues/{pull['number']}/comments")]  # noqa: E731

    project.playgate("ci", **pull_request(project, pull["number"], "1111111", **api))
    project.write("playgate.yml", CONFIG + "vars: {text: second push}")
    head = pull_request(project, pull["number"], pull["head"]["sha"], **api)
    project.playgate("ci", **head)
    assert "left alone" in project.playgate("ci", **pull_request(project, pull["number"], "1111111", **api))
    assert len(comments()) == 1 and "+second push" in comments()[0]

    drift = project.github("schedule", {}, GITHUB_API_URL=api["GITHUB_API_URL"], GITHUB_TOKEN=token)
    for _ in range(2):
        project.playgate("ci", code=4, **drift)
    project.playgate("apply")
    project.playgate("ci", **drift)
    issues = call("repos/o/r/issues?type=issues&state=all")
    assert [(issue["title"], issue["state"]) for issue in issues] == [("Configuration drift", "closed")]


def test_a_request_is_tried_held_and_taken_back_on_a_real_gitea(project, gitea):
    call, token, port = gitea
    call("user/repos", {"name": "r", "default_branch": "main"})
    call("admin/users", {"username": "reader", "email": "reader@example.test", "password": "not-a-secret-1"})
    project.write(".gitignore", "playgate-out\n")
    project.write("playgate.yml", TRIES)
    project.commit()
    project.run("git", "remote", "set-url", "origin", f"http://o:{token}@127.0.0.1:{port}/o/r.git")
    project.run("git", "push", "-q", "origin", "main")
    # Gitea takes in a first push a moment later, and allows no request until then.
    for _ in range(600):
        if not call("repos/o/r")["empty"]:
            break
        time.sleep(0.1)
    api = {"GITHUB_API_URL": f"http://127.0.0.1:{port}/api/v1", "GITHUB_TOKEN": token}

    def propose(text):
        project.run("git", "checkout", "-qb", text, "main")
        project.write("site.yml", SITE.replace("'one'", repr(text)))
        project.run("git", "commit", "-qam", text)
        project.run("git", "push", "-q", "origin", text)
        pull = call("repos/o/r/pulls", {"head": text, "base": "main", "title": text})
        plan(pull, code=1)
        return pull

    def plan(pull, code):
        project.run("git", "checkout", "-q", pull["title"])
        request = pull_request(project, pull["number"], pull["head"]["sha"], GITHUB_BASE_REF="main")
        project.playgate("ci", code=code, **{**request, **api})
        project.run("git", "checkout", "-q", "main")

    def job(event, payload):
        head = call("repos/o/r/branches/main")["commit"]["id"]
        return project.github(event, payload, GITHUB_SHA=head, **api)

    def comment(pull, text, code=0, who="o"):
        posted = call(f"repos/o/r/issues/{pull['number']}/comments", {"body": text})
        issue = {"number": pull["number"], "pull_request": {}}
        payload = {**REPOSITORY, "action": "created", "issue": issue, "comment": posted}
        posted["user"]["login"] = who
        return project.playgate("try", code=code, **job("issue_comment", payload))

    def hourly(*flags):
        return project.playgate("try", *flags, **job("schedule", REPOSITORY))

    first, second = propose("first"), propose("second")
    assert "may not write" in comment(first, "/playgate try", code=3, who="reader")
    assert "2 hosts changed, settled" in comment(first, "/playgate try")
    assert (project.state / "a").read_text() == "first\n"
    plan(first, code=0)
    assert "held for request 1 by `o`" in comment(second, "/playgate try staging", code=3)

    call("repos/o/r/pulls/1", {"state": "closed"}, "PATCH")
    hourly("--due")
    assert (project.state / "a").read_text() == "first\n"
    assert "is free" in hourly()
    assert (project.state / "a").read_text() == "one\n"

    comment(second, "/playgate try")
    call(f"repos/o/r/pulls/{second['number']}/merge", {"Do": "squash"})
    assert "was merged" in hourly("--due")
    assert (project.state / "a").read_text() == "second\n"
    assert call("repos/o/r/issues?type=issues&state=open") == []
