//! Fetching a model's files. Each gets its name only once it is whole and well formed.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use reqwest::blocking::{Client, Response};
use serde::de::IgnoredAny;

use super::weights::Weights;
use super::{Error, FILES, Result, WEIGHTS, read_json};

/// For the answer, and for each read of its body, so that a dead connection does not hold the lock for good.
const PATIENCE: Duration = Duration::from_secs(60);
const USER_AGENT: &str = concat!("trunkline/", env!("CARGO_PKG_VERSION"));
const TRY_A_MIRROR: &str = "check the network and try again, or set a mirror (HF_ENDPOINT), or use a model folder";

/// Fetches from under `base_url` each file that `folder` lacks.
pub(super) fn missing_files(base_url: &str, folder: &Path, mut progress: impl FnMut(u64, u64)) -> Result<()> {
    // Processes take turns: the later ones find the work done, and what a killed one left is overwritten.
    let _turn = fs::create_dir_all(folder)
        .and_then(|()| File::create(folder.join(".lock")))
        .and_then(|file| file.lock().map(|()| file))
        .map_err(|why| Error::unwritable(folder, why))?;

    // Every answer is opened before any is read, so that the total is known and a missing file costs nothing.
    let client = Client::builder().user_agent(USER_AGENT).timeout(PATIENCE).build();
    let client = client.map_err(|why| failed(base_url, root_cause(&why), TRY_A_MIRROR))?;
    let mut transfers = Vec::new();
    for name in FILES.into_iter().filter(|name| !folder.join(name).is_file()) {
        let url = format!("{base_url}/{name}");
        transfers.push((name, get(&client, &url)?, url));
    }
    let total: u64 = transfers.iter().filter_map(|(_, body, _)| body.content_length()).fold(0, u64::saturating_add);
    let mut done = 0;
    progress(done, total);

    let partial = folder.join(".partial");
    // Smallest first, because a server gives up on an answer that waits long to be read.
    for (name, body, url) in transfers.into_iter().rev() {
        save(body, &url, &partial, |bytes| {
            done += bytes;
            progress(done, total.max(done));
        })
        .and_then(|()| check(name, &partial, &url))
        .and_then(|()| fs::rename(&partial, folder.join(name)).map_err(|why| Error::unwritable(folder, why)))
        .inspect_err(|_| drop(fs::remove_file(&partial)))?;
    }
    Ok(())
}

fn get(client: &Client, url: &str) -> Result<Response> {
    client.get(url).send().and_then(Response::error_for_status).map_err(|why| {
        let remedy = match why.status().map(|status| status.as_u16()) {
            Some(401 | 403 | 404) => "check the model's name, and that it is public and has safetensors weights",
            _ => TRY_A_MIRROR,
        };
        failed(url, root_cause(&why.without_url()), remedy)
    })
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

fn save(mut body: Response, url: &str, path: &Path, mut on_bytes: impl FnMut(u64)) -> Result<()> {
    let unwritable = |why| Error::unwritable(path, why);
    let mut file = File::create(path).map_err(unwritable)?;
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let length = body.read(&mut buffer).map_err(|why| failed(url, root_cause(&why), TRY_A_MIRROR))?;
        if length == 0 {
            return file.sync_all().map_err(unwritable);
        }
        file.write_all(&buffer[..length]).map_err(unwritable)?;
        on_bytes(length as u64);
    }
}

/// A proxy's login page, or a body that ended early with no stated length, arrives as a success.
fn check(name: &str, path: &Path, url: &str) -> Result<()> {
    let is_sound = if name == WEIGHTS { Weights::open(path).is_ok() } else { read_json::<IgnoredAny>(path).is_ok() };
    if is_sound { Ok(()) } else { Err(failed(url, "what arrived is cut short or is another file", TRY_A_MIRROR)) }
}

fn failed(url: &str, why: impl Display, remedy: &str) -> Error {
    Error::new(format_args!("cannot download {url}"), why, remedy)
}
