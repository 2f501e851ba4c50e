//! Snapshots, and the files that they must leave alone.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;

use afsmc_wire::{Request, Response, Service};

use super::{Bench, Client, complaint, input, outline, tokens};

fn save(path: &str) -> Request {
    Request::SaveSnapshot { path: path.into(), stream: "line 7".into() }
}

#[test]
fn another_connection_goes_on_from_a_snapshot() {
    let bench = Bench::new();
    let (mut first, mut second, path) = (bench.client(), bench.client(), bench.folder.path().join("root/talk"));
    assert_eq!(outline(&first.ask(&save("talk"))), "S");
    first.ask(&input(&"wraps the ring ".repeat(30)));
    let [Response::Snapshot { was_loaded: false, slots: 300, clock, .. }] =
        first.ask(&save(path.to_str().unwrap()))[..]
    else {
        panic!("it was not saved")
    };
    let loaded = second.ask(&Request::LoadSnapshot("talk".into()));
    assert_eq!(loaded, [Response::Snapshot { was_loaded: true, slots: 300, clock, stream: "line 7".into() }]);
    assert_eq!(tokens(&second.ask(&input("more"))), tokens(&first.ask(&input("more"))));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(path.parent().unwrap().read_dir().unwrap().count(), 1);

    let whole = fs::read(&path).unwrap();
    fs::write(&path, &whole[..whole.len() - 1]).unwrap();
    assert!(complaint(&second.ask(&Request::LoadSnapshot("talk".into()))).contains("damaged"));
    assert_eq!(tokens(&second.ask(&input("still"))), tokens(&first.ask(&input("still"))));
}

/// It was saved once, and is never written again.
#[test]
fn version_1_of_the_file_keeps_loading() {
    let bench = Bench::new();
    let mut client = bench.client();
    fs::copy("tests/served-v1.snapshot", bench.folder.path().join("root/v1")).unwrap();
    let loaded = client.ask(&Request::LoadSnapshot("v1".into()));
    assert_eq!(loaded, [Response::Snapshot { was_loaded: true, slots: 5, clock: 5, stream: "line 7".into() }]);
}

#[test]
fn nothing_outside_the_root_and_nothing_but_a_snapshot_is_touched() {
    let bench = Bench::new();
    let (mut client, at) = (bench.client(), |name: &str| bench.folder.path().join(name));
    client.ask(&save("inside"));
    fs::copy(at("root/inside"), at("outside")).unwrap();
    fs::create_dir(at("root-too")).unwrap();
    fs::write(at("root/notes"), "mine").unwrap();
    fs::write(at("root/empty"), "").unwrap();
    UnixListener::bind(at("root/socket")).unwrap();
    for (link, target) in [("out", "outside"), ("up", "."), ("dangling", "new"), ("in", "root/inside")] {
        symlink(at(target), at("root").join(link)).unwrap();
    }
    let before = fs::read(at("outside")).unwrap();
    client.ask(&input("hi"));
    let outside = at("outside").display().to_string();
    let escapes =
        ["../outside", "../new", "../root-too/new", &outside, "out", "up/outside", "up/new", "dangling", ".."];
    let others = ["notes", "empty", "socket", "", "."];
    for (names, cause) in [(&escapes[..], "below `--root`"), (&others, "not a snapshot")] {
        for (&name, saves) in names.iter().flat_map(|name| [(name, true), (name, false)]) {
            let replies = client.ask(&if saves { save(name) } else { Request::LoadSnapshot(name.into()) });
            assert!(complaint(&replies).contains(cause) && replies.len() == 1, "{name}: {replies:?}");
        }
    }
    assert!(fs::read(at("outside")).unwrap() == before && !at("new").exists() && !at("root-too/new").exists());
    assert_eq!(fs::read_to_string(at("root/notes")).unwrap(), "mine");
    assert_eq!(outline(&client.ask(&save("in"))), "S");
    assert!(at("root/in").is_symlink() && fs::read(at("root/inside")).unwrap() != before);

    let mut rootless = Client::of(&Service::new(bench.engine.clone(), None, 0).unwrap());
    for request in [save(&outside), Request::LoadSnapshot(outside)] {
        assert!(complaint(&rootless.ask(&request)).contains("without `--root`"));
    }
}
