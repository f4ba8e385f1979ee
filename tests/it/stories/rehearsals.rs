//! A request that adds a service, and the promise that a rehearsal never changes its host.

use rustix::process::Signal;

use crate::support::*;

/// A daemon that notes each caller, a package whose script calls it too, and a repository of that package.
const FURNISH: &str = r#"
cat >/opt/daemon <<'END'
import select, signal, socket
def note(*what): print(*what, file=open("/srv/data/heard", "a"))
signal.signal(signal.SIGUSR1, note)
port = socket.create_server(("127.0.0.1", 0))
paths = ["/run/daemon.sock", "/srv/data/daemon.sock", "\0daemon-%d" % port.getsockname()[1]]
doors = [port, *(socket.create_server(path, family=socket.AF_UNIX) for path in paths)]
print(port.getsockname()[1], file=open("/opt/port", "w"))
while True: note(select.select(doors, [], [])[0][0].accept())
END
cat >/opt/call <<'END'
import socket
port = int(open("/opt/port").read())
for address in [("127.0.0.1", port), "/run/daemon.sock", "/srv/data/daemon.sock", "\0daemon-%d" % port]:
    try: socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET).connect(address); print("in")
    except OSError: print("out")
END
setsid python3 /opt/daemon >/dev/null 2>&1 </dev/null &
echo $! >/opt/pid
mkdir -p /opt/repo /opt/deb/DEBIAN /opt/deb/etc/shop /opt/deb/etc/systemd/system && cd /opt/deb
printf 'port=80\nworkers=1\n' >etc/shop/shop.conf
echo '[Service]' | tee etc/systemd/system/storefront.service >/etc/systemd/system/proxy.service
printf 'Package: shop\nVersion: 1\nArchitecture: all\nMaintainer: nobody\nDescription: none\n' >DEBIAN/control
printf '#!/bin/sh\nuseradd shop\npython3 /opt/call\n' >DEBIAN/postinst && chmod 755 DEBIAN/postinst
dpkg-deb -b . ../repo/shop.deb >/dev/null && cd ../repo
{ cat ../deb/DEBIAN/control; echo "Filename: ./shop.deb"; echo "Size: $(stat -c%s shop.deb)"; echo "SHA256: $(sha256sum <shop.deb | cut -d' ' -f1)"; } >Packages
rm -rf /etc/apt/sources.list /etc/apt/sources.list.d/* /var/lib/apt/lists/*
systemctl start proxy
until [ -s /opt/port ]; do sleep 0.1; done
"#;

/// Every file that was ever written to the host, its processes and its mounts. A login leaves the rest.
const STATE: &str = r#"
find /dev/written /srv/data /tmp /run \( -name .ansible -o -name sudo -o -name log -o -name deploy \) -prune -o \
  -printf '%p %y %m %u\n' -type f -exec sha256sum {} + | sort
ps -eo args | grep -v '^sshd\|^sudo sh\|^sh -\|^ps\|^grep'
cat /proc/self/mountinfo; uname -n
"#;

fn on_a_throwaway_host(tasks: &str, keywords: &str, settings: &str) -> (Project, Sshd) {
    let project = Project::with(&play("all", keywords, tasks));
    let host = Sshd::throwaway(&project);
    host.sh(FURNISH);
    project.config(&format!("ssh: {{credentials: K, known_hosts: known_hosts}}\n{settings}"));
    (project, host)
}

#[test]
fn a_request_that_adds_a_service_is_planned_to_its_end_and_applied_as_rehearsed() {
    let tasks = "
- {name: Repository, copy: {content: 'deb [trusted=yes] file:/opt/repo ./', dest: /etc/apt/sources.list.d/shop.list}}
- {name: Install, apt: {name: shop, update_cache: true}}
- {name: Configure, copy: {content: \"port=8080\\nworkers=1\\n\", dest: /etc/shop/shop.conf}, notify: Restart}
- {name: Tune, lineinfile: {path: /etc/shop/shop.conf, line: cache=on}}
- name: Prepare
  shell: |
    sed -i 's/^UMASK.*/UMASK 027/' /etc/login.defs; echo {{ token }} >/srv/data/token; touch /var/log/shop /opt/shop.tmp
    (umask 77; echo closed-content >/srv/data/closed); ssh-keygen -qN '' -t ed25519 -f /srv/data/id; chmod 644 /srv/data/id
    echo hidden-content >/srv/data/a.licence
- {name: Quiet, shell: echo quiet-content >/srv/data/quiet, no_log: true}
- {name: Start, service: {name: storefront, state: started, enabled: true}}";
    let handlers = "handlers: [{name: Restart, systemd: {name: proxy, state: restarted}}]";
    let settings = "secret_vars: {token: {env: TOKEN}}\nreport: {diffs: true, hide: ['*.licence']}\n\
                    rehearsal: {ignore: ['*.tmp']}\ngate: {match_plan: true}";
    let ((project, host), forge) =
        (on_a_throwaway_host(tasks, handlers, settings), Forge::start(Kind::Gitlab));
    let job =
        |line: &str| project.playgate(line).env("K_SSH_KEY", &host.key).env("TOKEN", "t0ken-of the shop");
    let before = host.sh(STATE);

    let checked = job("plan").exits(0);
    checked.says("3 tasks unknown until apply").says("`Install` on a probably needs `Repository`");
    checked.says("`Tune` on a needs `Configure`").says("`Start` on a probably needs `Install`");

    let rehearsed =
        job("ci --rehearse").ci(&Kind::Gitlab.request().commit("aaaaaaa1", 1).on(&forge)).exits(0);
    let comment = rehearsed.comment();
    let shown = [
        "-port=80\n+port=8080\n workers=1",
        "+cache=on",
        "+UMASK 027",
        "+***",
        "`/srv/data/closed` on `a` · [`site.yml:9`]",
        "closed to other users",
        "looks like a key",
        "`storefront`: `would start and enable`",
        "`proxy`: `would restart`",
        "6 tasks ran for real",
        "Left out as caches",
    ];
    shown.iter().for_each(|text| has(&comment, text));
    for (_, text) in tree(&rehearsed.out) {
        let kept = [
            "closed-content",
            "quiet-content",
            "hidden-content",
            "t0ken",
            "PRIVATE KEY",
            "shop.tmp",
            "log/shop",
        ];
        kept.iter().for_each(|secret| lacks(&text, secret));
    }
    assert_eq!(host.sh(STATE), before);

    forge.merge("aaaaaaa1", "bbbbbbb2");
    let applied = job("ci").ci(&Kind::Gitlab.push("main").commit("bbbbbbb2", 2).on(&forge)).exits(0);
    has(&applied.comment(), "Apply: 1 host changed, as planned");
    assert_eq!(
        host.sh("wc -l </srv/data/heard"),
        "4\n",
        "outside a view, the package's script reaches the daemon"
    );
}

#[test]
fn the_host_is_never_changed_however_the_rehearsal_ends() {
    let tasks = "
- name: Reach out
  shell: |
    echo x | tee /srv/data/new /etc/new /run/new /tmp/new >/dev/null; rm -r /opt/repo
    kill -USR1 $(cat /opt/pid); pkill -USR1 -f '^python3 /opt/daemon'; setsid sleep 600 >/dev/null 2>&1 &
    { python3 /opt/call; hostname other || echo same; mount -o remount,rw /sys || echo fixed; ls /dev; } 2>/dev/null | xargs >/opt/seen
- {name: Then, shell: \"{{ lookup('env', 'THEN') }}\"}
- {name: Last, copy: {content: x, dest: /etc/last}, check_mode: false}";
    let (project, host) = on_a_throwaway_host(tasks, "", "rehearse: true\nrehearsal: {max_mib: 20}");
    let plan = |then: &str| project.playgate("plan").env("K_SSH_KEY", &host.key).env("THEN", then);
    let before = host.sh(STATE);
    let unchanged = || assert_eq!(host.sh(STATE), before);

    let seen =
        "+out out out out same fixed fd full null ptmx pts random shm stderr stdin stdout tty urandom zero\n";
    has(&plan("true").exits(0).comment(), seen);
    unchanged();
    plan("exit 3").exits(1).hosts("a=failed");
    unchanged();
    let full = plan("head -c 30M /dev/zero >/opt/big").exits(0);
    full.says("went on in check mode on `a`: its view was full").says("`Last` (/etc/last)");
    unchanged();

    let waiting = || {
        let running = plan("sleep 601").start();
        wait_for("the task", || !host.sh("pgrep -fx 'sleep 601' || true").is_empty());
        running
    };
    for (signal, code) in [(Signal::TERM, Some(143)), (Signal::KILL, None)] {
        let running = waiting();
        running.signal(signal);
        running.exits(code);
        wait_for("the view to end", || host.sh(STATE) == before);
    }
    let running = waiting();
    host.sh("pkill -KILL --oldest -f '^sshd.*deploy@'");
    running.exits(Some(0)).says("the connection to its view dropped");
    wait_for("the view to end", || host.sh(STATE) == before);
}

#[test]
fn a_host_that_cannot_have_a_view_is_checked_and_the_comment_says_why() {
    let tasks = "- {name: make, copy: {content: x, dest: /tmp/f}}\n- {name: edit, lineinfile: {path: /tmp/f, line: y}}";
    let (project, host) = on_a_throwaway_host(tasks, "vars: {ansible_become: false}", "tuning: mitogen");
    let hosts = "typist ansible_user=typist ansible_become_password=pw-typist\nplain ansible_user=app\n\
                 wrong ansible_user=typist ansible_become_password=guess\nhere ansible_connection=local\n";
    project.write("hosts.ini", format!("{hosts}{}", project.read("hosts.ini").replacen('a', "", 1)));
    project.edit("site.yml", "/tmp/f", "/tmp/playgate-never-made");
    let outcome = project.playgate("plan --rehearse").env("K_SSH_KEY", &host.key).exits(0);
    let told = [
        "was rehearsed on `typist`",
        "only checked on `plain`: playgate cannot become root there: sudo: ",
        "only checked on `wrong`: playgate cannot become root there: the password was not taken",
        "only checked on `here`: it is not reached through",
        "- `edit` on `here, plain, wrong` needs `make`",
    ];
    told.iter().for_each(|text| has(&outcome.comment(), text));
}

#[test]
fn no_script_of_a_package_has_the_hosts_network_whatever_the_task_sets() {
    let tasks = "
- {apt: {deb: /opt/repo/shop.deb}, environment: {PATH: '/usr/sbin:/usr/bin:/sbin:/bin', APT_CONFIG: /dev/null}}
- {command: id shop}";
    let (project, host) = on_a_throwaway_host(tasks, "", "rehearse: true");
    let before = host.sh(STATE);
    project.playgate("plan").env("K_SSH_KEY", &host.key).exits(0).says("2 tasks ran for real");
    assert_eq!(host.sh(STATE), before);
}

#[test]
fn a_plan_asks_apt_what_a_package_brings() {
    let tasks = "
- {name: Install, apt: {name: shop}}
- {name: Tune, lineinfile: {path: /etc/shop/shop.conf, line: cache=on}}
- {name: Start, service: {name: storefront, state: started}}
- {name: Slip, lineinfile: {path: /etc/shop/shop.cnof, line: cache=on}}";
    let (project, host) = on_a_throwaway_host(tasks, "", "");
    host.sh("echo 'deb [trusted=yes] file:/opt/repo ./' >/etc/apt/sources.list; apt-get update -qq");
    let plan = project.playgate("plan").env("K_SSH_KEY", &host.key).exits(1);
    plan.says("`Tune` on a needs `Install`").says("`Start` on a needs `Install`");
    assert_eq!((plan.tasks("failures"), host.sh("ls -A /tmp")), (vec!["Slip".into()], String::new()));
}
