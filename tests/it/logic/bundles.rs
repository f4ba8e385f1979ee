//! Projects that come as archives.

use crate::support::*;
use sha2::{Digest, Sha256};
use std::io::Write;
use std::sync::{Arc, Mutex};
use tar::EntryType;
use tiny_http::{Header, Response, Server};

fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Each a name, a kind, a link's target and a size. The tar crate would refuse to write most of them.
fn tar(entries: &[(&str, EntryType, &str, u64)]) -> Vec<u8> {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    for (name, kind, target, size) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_link_name_literal(target).unwrap();
        header.set_entry_type(*kind);
        header.set_size(*size);
        header.set_mode(0o644);
        header.set_cksum();
        gzip.write_all(header.as_bytes()).unwrap();
    }
    gzip.write_all(&[0; 1024]).unwrap();
    gzip.finish().unwrap()
}

/// Files of these names, however long, and these sizes.
fn tar_of(files: &[(&str, usize)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (name, size) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(*size as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, name, &*vec![0; *size]).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

#[test]
fn a_url_is_fetched_by_digest_and_its_token_goes_nowhere_else() {
    let project = Project::with("");
    let release = |text: &str| {
        let role = format!("- debug: {{msg: {text}}}");
        let site = "- {hosts: a, gather_facts: false, roles: [app]}";
        zip(&[
            ("__MACOSX/x/._site.yml", ""),
            ("app-1\\playbooks\\site.yml", site),
            ("app-1/roles/app/tasks/main.yml", &role),
        ])
    };
    let (served, seen) = (Arc::new(Mutex::new(release("first"))), Arc::new(Mutex::new(Vec::new())));
    let [origin, storage] = [(); 2].map(|()| Arc::new(Server::http("127.0.0.1:0").unwrap()));
    for server in [origin.clone(), storage.clone()] {
        let (served, seen, elsewhere) =
            (served.clone(), seen.clone(), format!("http://{}/blob", storage.server_addr()));
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let token = request.headers().iter().find(|header| header.field.equiv("PRIVATE-TOKEN"));
                let line = format!("{} {}", request.url(), token.map_or("", |header| header.value.as_str()));
                let response = match &*line {
                    "/blob " => Response::from_data(served.lock().unwrap().clone()),
                    "/app.zip?sig=s1gned planted-token" => Response::from_data([])
                        .with_status_code(302)
                        .with_header(Header::from_bytes("Location", &*elsewhere).unwrap()),
                    _ => Response::from_data([]).with_status_code(401),
                };
                seen.lock().unwrap().push(line);
                request.respond(response).unwrap();
            }
        });
    }
    let pin = |archive: &[u8]| {
        let (url, digest) =
            (format!("http://{}/app.zip?sig=s1gned", origin.server_addr()), Sha256::digest(archive));
        let bundle =
            format!("{{url: '{url}', sha256: '{digest:x}', token: {{env: T}}, token_header: PRIVATE-TOKEN}}");
        project.config(&format!(
            "playbooks:\n  site: {{path: playbooks/site.yml, converge: true, bundle: {bundle}}}"
        ));
        format!(".playgate/bundles/{digest:x}")
    };
    let apply = |token| project.playgate("apply").env("T", token);

    let cached = pin(&release("first"));
    apply("wrong-token").exits(3).says("HTTP 401").never_says("wrong-token").never_says("s1gned");
    lacks(&apply("planted-token").exits(0).says("first").file("report.json"), "s1gned");
    assert_eq!(seen.lock().unwrap()[1..], ["/app.zip?sig=s1gned planted-token", "/blob "]);

    // The same URL now serves something else.
    *served.lock().unwrap() = release("second");
    apply("planted-token").exits(0).says("first");
    project.write(&cached, release("tampered"));
    apply("planted-token").exits(2).says("has the checksum").never_says("PLAY [");
    pin(&release("second"));
    apply("planted-token").exits(0).says("second");
    [origin, storage].iter().for_each(|server| server.unblock());
}

#[test]
fn an_archive_that_escapes_or_is_too_large_is_refused_before_anything_runs() {
    let project = Project::with("");
    project.site("bundle: {path: b}");
    let (file, link) =
        (|name| (name, EntryType::Regular, "", 0), |name, to| (name, EntryType::Symlink, to, 0));
    let outside = project.outside("escaped");
    let many = vec![("d", EntryType::Directory, "", 0); 100_001];
    let cases = [
        (zip(&[("site.yml", ""), ("../escaped", "")]), "`../escaped` leads out of the archive"),
        (zip(&[("..\\escaped", "")]), "leads out"),
        (tar(&[file(outside.to_str().unwrap())]), "leads out"),
        (tar(&[link("etc", "/etc")]), "leads out"),
        (tar(&[link("a/up", "../..")]), "leads out"),
        (tar(&[link("a/top", ".."), link("out", "a/top/..")]), "leads out"),
        (tar(&[link("a/top", ".."), link("a/top/out", "..")]), "leads out"),
        (tar(&[("passwd", EntryType::Link, "../../etc/passwd", 0)]), "leads out"),
        (tar(&[("pipe", EntryType::Fifo, "", 0)]), "is a device or a pipe"),
        (tar(&[("big", EntryType::Regular, "", 3 << 30)]), "more than 2 GiB"),
        (tar(&many), "more than 100,000 files"),
        (tar_of(&[("a", 2 << 20), (&"n".repeat(1 << 20), 0)]), "header is larger than 1 MiB"),
        (tar_of(&[("a", 2 << 20), ("._a", 2 << 20), (&"n".repeat(200), 0)]), "It holds `a`, `nnn"),
        (tar(&[file("site.yml")])[..40].to_vec(), "cannot be unpacked"),
        (b"<html>Sign in</html>".to_vec(), "neither a zip nor a tar.gz"),
        (
            zip(&[("a/site.yml", ""), ("b/main.yml", "")]),
            "has no `site.yml`. Correct `path`. It holds `a/site.yml`, `b/main.yml`",
        ),
        (zip(&[("site.yml", ""), ("playgate-bundle.json", "{\"format\": 2}")]), "Upgrade playgate"),
    ];
    for (archive, refusal) in cases {
        project.write("b", archive).playgate("apply").exits(2).is("error").says(refusal);
    }
    assert!(!outside.exists());
    std::fs::File::create(project.dir.join("b")).unwrap().set_len(600 << 20).unwrap();
    project.playgate("apply").exits(2).says("larger than 512 MiB");
    project
        .site("bundle: {url: 'https://packages.test/a.zip'}")
        .playgate("apply")
        .exits(2)
        .says("playgate.yml:3: a bundle from a URL needs its `sha256`");
    project.site(&format!(
        "bundle: {{url: 'http://packages.test/a.zip', sha256: {}, token: {{env: T}}}}",
        "a".repeat(64)
    ));
    project.playgate("apply").env("T", "token").exits(2).says("would travel in clear");
}

#[test]
fn what_a_step_wrote_in_its_bundle_wins_over_the_projects_file() {
    let project = Project::with("");
    let make = play("localhost", "", "- copy: {content: new, dest: '{{ playbook_dir }}/made.ini'}");
    let files = [("make.yml", &*make), ("site.yml", &play("all", "", HELLO)), ("hosts.ini", "packed")];
    let steps = "[{path: make.yml}, {path: site.yml, inventory: made.ini}, {path: site.yml, groups: web}]";
    project.write("b.zip", zip(&files)).write("made.ini", "old");
    project
        .config(&format!("playbooks:\n  site: {{converge: true, bundle: {{path: b.zip}}, steps: {steps}}}"));
    project.playgate("apply").exits(0).hosts("localhost=changed | new=ok | a=ok b=ok");
}

#[test]
fn no_link_packs_what_is_untracked_or_secret() {
    let project = Project::empty();
    project
        .write("app/site.yml", "[]")
        .write("shared/tracked", "")
        .write("app/token", "")
        .write("app/pw", "");
    project.write("app/playgate.yml", "secret_vars: {t: {file: token}}");
    project.write("app/ansible.cfg", "[defaults]\nvault_identity_list = a@other, live@{{CWD}}/pw ; ours");
    for (link, target) in [("app/shared", "../shared"), ("app/alias", "token")] {
        std::os::unix::fs::symlink(target, project.dir.join(link)).unwrap();
    }
    project.commit();
    project.write(".gitignore", ".env\ndist").write("shared/.env", "").write("app/dist/built", "");
    project
        .playgate("bundle -C app -o ../app.tar.gz")
        .exits(0)
        .says("does not track them: `dist`, `shared/.env`")
        .says("names them as secrets: `alias`, `pw`, `token`");
    assert_eq!(
        output(project.tool("tar").args(["-tzf", "app.tar.gz"])),
        "playgate-bundle.json\nansible.cfg\nplaygate.yml\nshared/tracked\nsite.yml\n"
    );
}
