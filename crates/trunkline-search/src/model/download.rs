//! Fetching a model's files. Each gets its name only once it is whole and well formed.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::de::IgnoredAny;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::weights::Weights;
use super::{Error, FILES, Result, WEIGHTS, read_json};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
/// Enough for the multilingual model at 1 Mbit/s; it only keeps a dead connection from holding the lock for good.
const BODY_TIMEOUT: Duration = Duration::from_secs(90 * 60);
const TRY_A_MIRROR: &str = "check the network and try again, or set a mirror (HF_ENDPOINT), or use a model folder";

/// Fetches from under `base_url` each file that `folder` lacks.
pub(super) fn missing_files(base_url: &str, folder: &Path, mut progress: impl FnMut(u64, u64)) -> Result<()> {
    // Processes take turns: the later ones find the work done, and what a killed one left is overwritten.
    let _turn = fs::create_dir_all(folder)
        .and_then(|()| File::create(folder.join(".lock")))
        .and_then(|file| file.lock().map(|()| file))
        .map_err(|why| Error::unwritable(folder, why))?;

    // Every answer is opened before any is read, so that the total is known and a missing file costs nothing.
    let agent = agent();
    let mut transfers = Vec::new();
    for name in FILES.into_iter().filter(|name| !folder.join(name).is_file()) {
        let url = format!("{base_url}/{name}");
        transfers.push((name, get(&agent, &url)?, url));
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

/// A blocking HTTP client that trusts the system's certificates.
pub fn agent() -> Agent {
    let roots = rustls_native_certs::load_native_certs().certs;
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::from(roots.iter().map(|root| Certificate::from_der(root).to_owned())))
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    Agent::config_builder()
        .tls_config(tls.build())
        .timeout_connect(Some(ANSWER_TIMEOUT))
        .timeout_recv_response(Some(ANSWER_TIMEOUT))
        .timeout_recv_body(Some(BODY_TIMEOUT))
        .build()
        .into()
}

fn get(agent: &Agent, url: &str) -> Result<Body> {
    agent.get(url).call().map(|response| response.into_body()).map_err(|why| match why {
        ureq::Error::StatusCode(401 | 403 | 404) => {
            failed(url, why, "check the model's name, and that it is public and has safetensors weights")
        }
        _ => failed(url, why, TRY_A_MIRROR),
    })
}

fn save(body: Body, url: &str, path: &Path, mut on_bytes: impl FnMut(u64)) -> Result<()> {
    let unwritable = |why| Error::unwritable(path, why);
    let mut file = File::create(path).map_err(unwritable)?;
    let mut reader = body.into_reader();
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let length = reader.read(&mut buffer).map_err(|why| failed(url, why, TRY_A_MIRROR))?;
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
