//! Modules from archives, including those that are made to escape their folder or to fill the disk.

use std::io::{Cursor, Write};

use bulkhead_tests::{Authority, Response, Server};
use flate2::Compression;
use flate2::write::GzEncoder;
use tar::EntryType::{self, Fifo, Link, Regular, Symlink};

use super::*;

/// Packs entries with no check of their names. The text of a link is its target.
pub(super) fn tar_gz(entries: &[(&str, EntryType, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for &(name, entry_type, text) in entries {
        let mut header = tar::Header::new_gnu();
        let (contents, target) = if entry_type == Regular { (text, "") } else { ("", text) };
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_link_name_literal(target).unwrap();
        header.set_entry_type(entry_type);
        header.set_size(contents.len() as u64);
        header.set_cksum();
        builder.append(&header, contents.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in files {
        writer.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(text.as_bytes()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// A project and an HTTPS server that it trusts.
pub(super) fn project_and_server() -> (Project, Server) {
    let authority = Authority::generate();
    let project = fresh_project("");
    let ca_file = project.write("../ca.pem", authority.pem()).path("../ca.pem");
    (
        project.with_variable("SSL_CERT_FILE", ca_file.to_str().unwrap()),
        Server::start_with_tls(authority.server("127.0.0.1")),
    )
}

fn serve(server: &Server, archive: Vec<u8>) {
    server.intercept(move |_| Some(Response::bytes(archive.clone())));
}

#[test]
fn an_archive_is_locked_by_the_digest_of_its_files() {
    let (project, server) = project_and_server();
    let one = module_saying("one");
    let linked = tar_gz(&[
        ("./top/real.txt", Regular, &one),
        ("top/copy", Link, "top/real.txt"),
        ("top/main.tf", Symlink, "copy"),
    ]);
    for (path, archive) in [
        ("m.zip//a/b", zip(&[("a\\b\\main.tf", &one)])),
        (&format!("m.tar.gz//*?checksum=sha256:{}", sha256(&linked)), linked.clone()),
        ("get?key=a%2Fb&archive=zip", zip(&[("main.tf", &one), (".git/config", "")])),
    ] {
        serve(&server, archive);
        project.write("main.tf", calling_source(&format!("{}/{path}", server.url()))).run("init").exits(0);
        plans_word(&project, "one");
    }
    assert_eq!(server.take_requests().last().unwrap().query.as_deref(), Some("key=a%2Fb"));
    assert_eq!(project.list(".terraform/modules/m"), ["main.tf"]);
    assert!(!project.read("bulkhead.lock").contains("a%2Fb"));

    forget_downloads(&project);
    serve(&server, zip(&[("main.tf", &module_saying("two"))]));
    refuses(&project, "init", "have changed since they were locked");
    project.run("init -upgrade").exits(0);
    plans_word(&project, "two");

    project.edit("main.tf", "archive=zip", &format!("archive=zip&checksum=sha256:{}", sha256("other")));
    refuses(&project, "init", "does not have the `checksum` in its URL");
}

#[test]
fn no_archive_writes_outside_its_folder_or_past_the_limit() {
    let (project, server) = project_and_server();
    project.write("bulkhead.toml", "[limits]\nmodule = \"64KiB\"\n").write("../secret", "canary");
    let outside = project.path("../escaped").display().to_string();
    let large = "x".repeat(40 << 10);
    let whole = tar_gz(&[("main.tf", Regular, &module_saying("one"))]);
    for (name, archive, cause) in [
        ("m.tgz", tar_gz(&[("../../../../../escaped", Regular, "")]), "leads out of the module"),
        ("m.tgz", tar_gz(&[(&outside, Regular, "")]), "leads out of the module"),
        ("m.zip", zip(&[("..\\..\\..\\..\\..\\escaped", "")]), "leads out of the module"),
        ("m.tgz", tar_gz(&[("up", Symlink, "../../../../.."), ("up/escaped", Regular, "")]), "cannot unpack"),
        ("m.tgz", tar_gz(&[("main.tf", Symlink, "/etc/passwd")]), "leads out of the module"),
        ("m.tgz", tar_gz(&[("a/b", Symlink, ".."), ("main.tf", Symlink, "a/b/../x")]), "leads out of the module"),
        ("m.tgz", tar_gz(&[("main.tf", Link, "../../../../../secret")]), "leads out of the module"),
        ("m.tgz", tar_gz(&[("main.tf", Fifo, "")]), "is not a file, a folder or a link"),
        ("m.tgz", tar_gz(&[("a", Regular, &large), ("b", Link, "a")]), "over the limit of 64.0 KiB"),
        ("m.zip", zip(&[("a", &large), ("b", &large)]), "`module`, under [limits]"),
        ("m.tgz", whole[..whole.len() - 4].to_vec(), "cannot unpack"),
        ("m.zip", b"<html>Log in</html>".to_vec(), "cannot unpack"),
    ] {
        serve(&server, archive);
        refuses(project.write("main.tf", calling_source(&format!("{}/{name}", server.url()))), "init", cause);
    }
    assert!(!project.path("../escaped").exists());
    server.intercept(|_| Some(Response::endless()));
    refuses(&project, "init", "m.zip is over the limit");
}
