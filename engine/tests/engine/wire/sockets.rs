//! The socket, and how its clients share it.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use afsmc_wire::{Frame, Request, Socket};

use super::{Bench, Client, complaint, input, outline, tokens};

impl Bench {
    pub(super) fn listen(&self, most: usize) -> (PathBuf, JoinHandle<()>) {
        let (path, service) = (self.folder.path().join("socket"), self.service.clone());
        let socket = Socket::bind(&path).unwrap();
        (path, thread::spawn(move || socket.serve(&service, most.try_into().unwrap())))
    }
}

fn connect(path: &Path) -> Client {
    Client::greeted(UnixStream::connect(path).unwrap())
}

#[test]
fn a_stale_socket_is_replaced_and_nothing_else_is() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let refusal = |name| Socket::bind(&at(name)).err().unwrap().to_string();
    drop(UnixListener::bind(at("stale")).unwrap());
    fs::write(at("file"), "mine").unwrap();
    std::os::unix::fs::symlink(at("stale"), at("link")).unwrap();
    assert!(refusal("file").contains("not a socket") && refusal("link").contains("not a socket"));

    // A process that another test is starting may hold the old socket for a moment.
    while UnixStream::connect(at("stale")).is_ok() {}
    let socket = Socket::bind(&at("stale")).unwrap();
    assert_eq!(at("stale").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(refusal("stale").contains("listening there already"));
    UnixStream::connect(at("stale")).unwrap();
    drop(socket);
    assert_eq!((folder.path().read_dir().unwrap().count(), fs::read(at("file")).unwrap()), (2, b"mine".into()));
}

#[test]
fn stalled_and_flooding_clients_harm_no_other() {
    let bench = Bench::new();
    let (path, _) = bench.listen(4);
    let mut stalled = connect(&path);
    stalled.0.write_all(b"XLUS\x01\0\x01\0\x01\0\0\0\0\0\0\x04half").unwrap();
    assert_eq!(outline(&connect(&path).last_words(b"junk")), "!");

    // It never reads, so the server stops reading it too, after a bounded amount.
    let (mut flooding, mut pings) = (connect(&path), Vec::new());
    (0..1_000).for_each(|_| Frame { id: 1, opcode: 0x0E, payload: vec![0; 100] }.write(&mut pings).unwrap());
    flooding.0.set_write_timeout(Some(Duration::from_millis(300))).unwrap();
    let failure = (0..100).find_map(|_| flooding.0.write_all(&pings).err());
    assert_eq!(failure.map(|failure| failure.kind()), Some(ErrorKind::WouldBlock));

    assert_eq!(tokens(&connect(&path).ask(&input("hi"))), tokens(&bench.client().ask(&input("hi"))));
}

#[test]
fn connections_are_limited_and_one_that_leaves_makes_room() {
    let bench = Bench::new();
    let (path, _) = bench.listen(2);
    let (mut first, mut second) = (connect(&path), connect(&path));
    assert!(complaint(&Client(UnixStream::connect(&path).unwrap()).last_words(b"")).contains("limit of 2"));
    second.send(1, &input(&"long ".repeat(200_000)));
    drop(second);
    let is_greeted = |_| {
        thread::sleep(Duration::from_millis(20));
        outline([&Client(UnixStream::connect(&path).unwrap()).next().unwrap().1]) == "I"
    };
    assert!((0..500).any(is_greeted));
    assert_eq!(outline(&first.ask(&Request::Ping)), "P");
}

#[test]
fn a_shutdown_takes_no_more_clients_and_lets_the_others_finish() {
    let bench = Bench::new();
    let (path, server) = bench.listen(4);
    let (mut staying, mut leaving) = (connect(&path), connect(&path));
    leaving.send(1, &Request::Ping);
    leaving.send(0, &Request::Shutdown);
    assert_eq!(outline(&leaving.last_words(b"")), "P");
    assert!(!path.exists() && !server.is_finished());
    assert_eq!(tokens(&staying.ask(&input("hi"))).len(), 11);
    drop(staying);
    server.join().unwrap();
}
