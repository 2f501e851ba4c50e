//! What the environment says of proxies and of the Hugging Face cache.

use super::*;

const PROXY_VARIABLES: [&str; 8] =
    ["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", "no_proxy", "NO_PROXY"];

/// Asks for a model from a hub on loopback that has none, with only these of the variables set.
fn download(folder: &Folder, hub: &Mock, variables: &[(&str, &str)]) -> Output {
    let endpoint = format!("http://{}", hub.address);
    let home = folder.0.path().join("home");
    let usual = [("HF_ENDPOINT", &*endpoint), ("HOME", home.to_str().unwrap())];
    let others = ["HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN", "XDG_CACHE_HOME"];
    let unset = PROXY_VARIABLES.iter().chain(&others).map(|&name| (name, ""));
    run(folder, "owner/model", "", &Vec::from_iter(unset.chain(usual).chain(variables.iter().copied())))
}

fn empty_hub() -> Mock {
    Mock::new(|_, _| (404, Json::Null))
}

#[test]
fn the_proxy_is_chosen_by_scheme() {
    let folder = machine(CHOICES, ARMS);
    for (name, exempt, is_used) in
        [("HTTPS_PROXY", "", false), ("http_proxy", "", true), ("all_proxy", "127.0.0.0/8", false)]
    {
        let (hub, proxy) = (empty_hub(), empty_hub());
        download(&folder, &hub, &[(name, &format!("http://{}", proxy.address)), ("NO_PROXY", exempt)]);
        assert_eq!((proxy.requests().len(), hub.requests().len()), (is_used.into(), (!is_used).into()), "{name}");
    }
    let hub = empty_hub();
    let output = download(&folder, &hub, &[("all_proxy", "gopher://me:secret@127.0.0.1")]);
    assert!(output.err.contains("all_proxy") && !output.err.contains("secret") && hub.requests().is_empty());
}

#[test]
fn a_socks_proxy_carries_a_servers_texts() {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("socks5h://{}", proxy.local_addr().unwrap());
    // It plays the server too, so the name is never looked up.
    let asked = thread::spawn(move || {
        let (mut stream, _) = proxy.accept().unwrap();
        let take = |mut stream: &TcpStream, count: u8| {
            let mut bytes = vec![0; count.into()];
            stream.read_exact(&mut bytes).map(|()| bytes).unwrap()
        };
        take(&stream, take(&stream, 2)[1]);
        stream.write_all(&[5, 0]).unwrap();
        let host = take(&stream, take(&stream, 5)[4] + 2);
        stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
        read_request(&stream);
        write!(stream, "HTTP/1.1 200 X\r\nConnection: close\r\n\r\n{}", weighed(&[("lost", 1.0)]).1).unwrap();
        host
    });
    let variables =
        Vec::from_iter(PROXY_VARIABLES.map(|name| (name, if name == "all_proxy" { &*address } else { "" })));
    let answers = run(&machine(CHOICES, ARMS), "openai:http://model.localhost", "hello", &variables).answers();
    assert_eq!(answers[0]["input"]["choice"], "lost");
    assert_eq!(asked.join().unwrap(), b"model.localhost\0\x50");
}

#[test]
fn paths_in_the_hubs_variables_are_expanded() {
    let (folder, hub) = (machine(CHOICES, ARMS), empty_hub());
    folder.write("home/keys/hub", "sesame\n");
    download(&folder, &hub, &[("HF_HOME", "~/hf"), ("HF_TOKEN_PATH", "${HOME}/keys/hub")]);
    assert!(folder.0.path().join("home/hf/hub").is_dir() && !folder.0.path().join("~").exists());
    assert!(hub.requests()[0].0.contains("bearer sesame"));
}
