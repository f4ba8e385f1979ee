//! Gateways and NATs: a task lands where it would with bare Ansible.

use crate::support::*;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// Two machines with one address, each behind a gateway of its own.
fn twins() -> Fleet {
    let fleet = Fleet::new(&["staging", "production"], &[]);
    let known = fleet
        .sshds
        .iter()
        .map(|sshd| sshd.known_hosts().replace(&format!("[127.0.0.1]:{}", sshd.port), "10.0.0.5"));
    fleet.project.write("known_hosts", fleet.project.read("known_hosts") + &known.collect::<String>());
    fleet.project.write("site.yml", play("all", "serial: 1", WORK.trim().lines().next().unwrap()));
    fleet
}

const GATEWAY: &str = "ssh -p {port} -W 127.0.0.1:{port} deploy@127.0.0.1";

fn behind(at: usize) -> String {
    let command = GATEWAY.replace("{port}", &format!("{{port{at}}}"));
    format!("ansible_port=22 ansible_ssh_common_args=\"-o HostName=10.0.0.5 -o ProxyCommand='{command}'\"")
}

#[test]
fn hosts_with_one_address_behind_two_gateways_stay_apart() {
    let fleet = twins();
    let path = "ansible_control_path=%(directory)s/%%n";
    fleet.hosts(&format!("a {} {path}\nb {} {path}", behind(0), behind(1)));
    assert_eq!(Vec::from_iter(fleet.alike(&[""]).into_values()), ["root staging\n", "root production\n"]);

    let entry = |(at, name)| {
        format!("Host {name}\nProxyCommand {}\n", GATEWAY.replace("{port}", &format!("{{port{at}}}")))
    };
    let all = "Host a b\nHostName 10.0.0.5\nControlMaster auto\nControlPersist 60\nControlPath {dir}/../%n\nUserKnownHostsFile {dir}/known_hosts\n";
    fleet.project.write(
        "ssh.cfg",
        fleet.fill(&(["a", "b"].into_iter().enumerate().map(entry).collect::<String>() + all)),
    );
    let own = "ansible_port=22 ansible_ssh_common_args= ansible_ssh_args='-F ssh.cfg'";
    fleet.hosts(&format!("a {own}\nb {own}"));
    assert_eq!(Vec::from_iter(fleet.alike(&[""]).into_values()), ["root staging\n", "root production\n"]);
}

#[test]
fn two_playbooks_with_inventories_of_their_own_stay_apart() {
    let fleet = twins();
    for (at, name) in ["staging", "production"].into_iter().enumerate() {
        let inventory =
            fleet.hosts(&format!("{name} ansible_host=10.0.0.5 {}", behind(at))).project.read("hosts.ini");
        fleet.project.write(&format!("{name}.ini"), inventory);
    }
    fleet.project.settings(
        "playbooks:
  one: {path: site.yml, converge: true, inventory: staging.ini}
  two: {path: site.yml, converge: true, inventory: production.ini}",
    );
    fleet.apply("");
    assert_eq!(Vec::from_iter(fleet.take_files().into_values()), ["root production\n", "root staging\n"]);
}

#[test]
fn a_jump_host_named_by_its_full_path_is_held_to_known_hosts() {
    let fleet = Fleet::new(&["sshd", "gateway"], &[]);
    let lax = "/usr/bin/ssh -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -p {port1} -W %h:%p deploy@127.0.0.1";
    fleet.hosts(&format!("one ansible_host=127.0.0.1 ansible_ssh_common_args=\"-o ProxyCommand='{lax}'\""));
    fleet.project.write("site.yml", play("all", "", "- raw: 'true'"));
    fleet.apply("").hosts("one=changed");
    fleet.project.write("known_hosts", fleet.sshds[0].known_hosts());
    fleet
        .project
        .playgate("apply")
        .env("K_SSH_KEY", &fleet.sshds[0].key)
        .exits(1)
        .says("The jump host or `ProxyCommand` ended the connection");
    assert_eq!(fleet.sshds[1].log().matches("Accepted publickey").count(), 1);
}

/// Forwards to `port`, and like a NAT drops without a word all that follows `memory` of silence.
fn forgetful(port: u16, memory: Duration) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { return };
            let (began, last) = (Instant::now(), Arc::new(AtomicU64::new(0)));
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to, last) =
                    (from.try_clone().unwrap(), to.try_clone().unwrap(), last.clone());
                std::thread::spawn(move || {
                    let mut buffer = [0; 16384];
                    while let Ok(length @ 1..) = from.read(&mut buffer) {
                        let now = began.elapsed().as_secs();
                        if now - last.load(Ordering::SeqCst) < memory.as_secs() {
                            last.store(now, Ordering::SeqCst);
                            let _ = to.write_all(&buffer[..length]);
                        }
                    }
                    let _ = to.shutdown(std::net::Shutdown::Write);
                });
            }
        }
    });
    own
}

#[test]
fn a_connection_that_a_nat_has_forgotten_is_not_used() {
    let fleet = Fleet::new(&["sshd"], &[]);
    let port = forgetful(fleet.sshds[0].port, Duration::from_secs(65));
    fleet.hosts(&format!("one ansible_port={port}"));
    fleet.project.edit("known_hosts", &format!(":{} ", fleet.sshds[0].port), &format!(":{port} "));
    fleet
        .project
        .write("ansible.cfg", "")
        .write("site.yml", play("all", "", "- ping:\n- pause: {seconds: 67}\n- ping:"));
    fleet.apply("").hosts("one=ok");
    assert_eq!(fleet.sshds[0].log().matches("Accepted publickey").count(), 2);
}

#[test]
fn more_forks_do_not_crowd_one_sshd() {
    let fleet = Fleet::new(&["sshd"], &["MaxStartups 6", "MaxSessions 5"]);
    let tasks = "- raw: 'true'\n- {raw: sleep 1, delegate_to: h01}";
    // A slow way there, so that logins overlap.
    let slow = "import socket,sys,time,os\ns=socket.create_connection(('127.0.0.1',int(sys.argv[1])));time.sleep(1)\n\
                import threading\ndef up():\n while d:=os.read(0,9999): s.sendall(d)\n os._exit(0)\n\
                threading.Thread(target=up,daemon=True).start()\nwhile d:=s.recv(9999): os.write(1,d)\n";
    fleet.project.write("slow.py", slow).write("site.yml", play("all", "", tasks));
    fleet.hosts("h[01:12] ansible_become=false ansible_ssh_extra_args=\"-o ProxyCommand='/usr/bin/python3 slow.py %p'\"");
    fleet.alike(&[""]);
}
