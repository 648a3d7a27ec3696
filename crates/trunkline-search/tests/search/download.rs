use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::mpsc;

use trunkline_search::{Model, ModelSource};

const WEIGHTS: &[u8] = b"\x1e\0\0\0\0\0\0\0{\"t\":{\"data_offsets\":[0,4]}}  1234";

fn whole(body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len()).as_bytes(), body]
        .concat()
}

/// A hub on loopback that gives this answer for the weights. Returns its address and the paths asked for.
fn hub(weights: Vec<u8>) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/", listener.local_addr().unwrap());
    let (asked, paths) = mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let path = head[0].split(' ').nth(1).unwrap();
            let _ = asked.send(path.to_owned());
            let _ = stream.write_all(&match path {
                "/storage" => weights.clone(),
                _ if path.ends_with(".json") => whole(b"{}"),
                _ => b"HTTP/1.1 302 Found\r\nConnection: close\r\nLocation: /storage\r\nContent-Length: 0\r\n\r\n"
                    .to_vec(),
            });
        }
    });
    (address, paths)
}

#[test]
fn a_model_is_downloaded_once_with_progress() {
    let (cache, source) = (tempfile::tempdir().unwrap(), ModelSource::parse("owner/model"));
    let (mirror, paths) = hub(whole(WEIGHTS));
    let mut progress = Vec::new();
    let download = |done, total| {
        assert_eq!(source.find(cache.path()), None);
        progress.push((done, total));
    };
    let folder = source.download(cache.path(), Some(&mirror), download).unwrap();

    let total = WEIGHTS.len() as u64 + 4;
    assert_eq!((progress[0], progress[progress.len() - 1]), ((0, total), (total, total)));
    assert_eq!(std::fs::read(folder.join("model.safetensors")).unwrap(), WEIGHTS);
    assert_eq!(paths.try_iter().last().unwrap(), "/owner/model/resolve/main/config.json");
    assert_eq!(source.download(cache.path(), Some(&mirror), |_, _| ()).unwrap(), folder);
    assert_eq!(paths.try_iter().count(), 0);
    assert_eq!(ModelSource::parse(folder.to_str().unwrap()).find(Path::new("unused")), Some(folder.clone()));

    let refusal = Model::load(&folder).err().unwrap().to_string();
    assert!(refusal.contains("config.json: it describes no BERT model"), "{refusal}");
}

#[test]
fn a_failed_download_leaves_no_model_and_can_be_repeated() {
    let cut = |answer: &[u8]| answer[..answer.len() - 2].to_vec();
    let cases = [
        (cut(&whole(WEIGHTS)), "try again"),
        (cut(&[b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n", WEIGHTS].concat()), "cut short"),
        (whole(b"<html>Please sign in</html>"), "another file"),
        (b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n".to_vec(), "check the model's name"),
    ];
    for (answer, expected) in cases {
        let (cache, source) = (tempfile::tempdir().unwrap(), ModelSource::default());
        let error = source.download(cache.path(), Some(&hub(answer).0), |_, _| ()).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
        assert_eq!(source.find(cache.path()), None);
        let folder = source.download(cache.path(), Some(&hub(whole(WEIGHTS)).0), |_, _| ()).unwrap();
        assert_eq!(source.find(cache.path()), Some(folder));
    }
}

#[test]
fn only_hub_names_are_downloaded() {
    let (cache, (mirror, paths)) = (tempfile::tempdir().unwrap(), hub(whole(WEIGHTS)));
    for folder in ["./owner/model", "../model", "owner/..", "a/b/c", "model", "C:\\models/small"] {
        let error = ModelSource::parse(folder).download(cache.path(), Some(&mirror), |_, _| ()).unwrap_err();
        assert!(error.to_string().starts_with("no model in the folder"), "{error}");
    }
    assert_eq!(paths.try_iter().count(), 0);
    assert!(ModelSource::parse("multilingual").id().starts_with("sentence-transformers/"));
}
