//! Rehearsals beside a live systemd, AppArmor, SELinux and dnf.

use super::{guest, job};
use crate::support::*;

const STATE: &str = r"
find /etc /usr/sbin /usr/local /opt /var/lib/dpkg/status -printf '%p %y %m %u %s %T@\n' | sort | sha256sum
ps -eo comm --ppid 2 -N 2>/dev/null | grep -Ev '^(sshd|sudo|sh|ps|grep|sort|systemd|.sd-pam.)$' | sort -u | grep -v kworker
systemctl list-units --type=service --no-legend --plain | grep -v ^user | cut -d' ' -f1
sysctl vm.swappiness net.ipv4.ip_forward kernel.hostname; cat /sys/kernel/security/apparmor/profiles
";

#[test]
#[ignore = "needs `scripts/test booted`"]
fn a_rehearsal_leaves_the_host_as_it_was_and_its_apply_goes_as_planned() {
    let tasks = "
- {name: Install, apt: {name: nginx-light}}
- {name: Configure, copy: {content: 'server_tokens off;', dest: /etc/nginx/conf.d/own.conf}, notify: Reload}
- {name: Start, service: {name: nginx, state: started, enabled: true}}
- {name: Systemd, raw: test -d /run/systemd/system, changed_when: false}
- {name: Kernel, raw: sysctl -w vm.swappiness=7 || exit 1}
- {name: Profile, raw: \"echo 'profile own /opt/own {}' >/etc/apparmor.d/own && apparmor_parser -r /etc/apparmor.d/own\"}";
    let (project, host) =
        guest(&play("a", "handlers: [{name: Reload, service: {name: nginx, state: reloaded}}]", tasks));
    let before = host.sh(STATE);
    let plan = job(&project, &host, "plan --rehearse").exits(0);
    assert_eq!(host.sh(STATE), before);
    assert_eq!(plan.tasks("not_previewed"), ["Kernel", "Profile"], "{}", plan.log);
    has(&plan.comment(), "`nginx`: `would reload`");
    project.write("plan.json", plan.file("report.json"));
    job(&project, &host, "apply --reviewed plan.json").exits(0).says("as planned");
    assert_eq!(host.sh("systemctl is-active nginx; sysctl -n vm.swappiness"), "active\n7\n");
}

/// A package that needs another, and whose script calls the host's sshd.
const RPMS: &str = r#"
cd /root
for name in shop till; do
  { printf '%s\n' "Name: $name" 'Version: 1' 'Release: 1' 'Summary: none' 'License: none' 'BuildArch: noarch' 'AutoReqProv: no'
    [ $name = till ] || echo 'Requires: till'
    printf '%s\n' %description %install 'mkdir -p %{buildroot}/etc' "echo port=80 >%{buildroot}/etc/$name.conf" %files "/etc/$name.conf"
    printf '%s\n' '%post -p <lua>' "os.execute([[bash -c 'echo </dev/tcp/127.0.0.1/22 >/etc/$name.reached']])"
  } >$name.spec
  rpmbuild --quiet -bb $name.spec
done
mv rpmbuild/RPMS /srv/rpms && createrepo_c --quiet /srv/rpms
mkdir -p /etc/yum.repos.d /etc/dnf/vars && echo 12 >/etc/dnf/vars/releasever
printf '%s\n' '[own]' 'baseurl=http://127.0.0.1:8000' 'gpgcheck=0' >/etc/yum.repos.d/own.repo
systemd-run --quiet python3 -m http.server -b 127.0.0.1 -d /srv/rpms 8000
until bash -c '</dev/tcp/127.0.0.1/8000' 2>/dev/null; do sleep 1; done
"#;

#[test]
#[ignore = "needs `scripts/test booted`"]
fn dnf_says_what_its_packages_bring_and_their_scripts_have_no_network() {
    let tasks = "
- {name: Install, dnf: {name: shop, releasever: '12', use_backend: dnf4}}
- {name: Tune, lineinfile: {path: /etc/till.conf, line: cache=on}}
- {name: Reached, stat: {path: /etc/shop.reached}, register: it, failed_when: it.stat.exists}";
    let (project, host) = guest(&play("a", "", tasks));
    host.sh(RPMS);
    job(&project, &host, "plan").exits(0).says("`Tune` on a needs `Install`");
    has(&job(&project, &host, "plan --rehearse").exits(0).comment(), " port=80\n+cache=on");
    assert_eq!(host.sh("rpm -qa"), "");
    let apply = job(&project, &host, "apply").exits(1);
    assert_eq!(apply.tasks("failures"), ["Reached"], "outside a view, the script reaches sshd");
}

#[test]
#[ignore = "needs `scripts/test booted`"]
fn a_host_with_selinux_gets_an_ordinary_plan_and_the_reason() {
    let project = Project::with(&play("a", "", "- {copy: {content: x, dest: /etc/own}}"));
    let host = Sshd::booted(&project, &["selinux"]);
    assert_eq!(host.sh("getenforce"), "Enforcing\n");
    let plan = job(&project, &host, "plan --rehearse").exits(0);
    has(&plan.hosts("a=changed").comment(), "only checked on `a`: it has SELinux");
    assert_eq!(job(&project, &host, "apply").exits(0).report()["locks"]["hosts"][0], "a");
}
