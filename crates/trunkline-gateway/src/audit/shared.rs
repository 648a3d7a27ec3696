//! A team's audit: each replica's files, copied into the store piece by piece and put together again to be read.
//!
//! A piece is named for the offset at which it ends. Pieces may overlap, so shipping one twice does no harm.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::Path;

use super::chain;
use crate::Store;
use crate::home::{at, private_file};

const FILES: &str = "audit-file";
const PIECES: &str = "audit-piece";
const PIECE_BYTES: usize = 256 * 1024;

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn piece_name(end: u64) -> String {
    format!("{end:012}")
}

/// Ships a file's whole lines from `offset` on, and moves `offset` past them.
pub async fn ship(store: &Store, path: &Path, offset: &mut u64) -> io::Result<()> {
    let mut file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        file => BufReader::new(file.map_err(|error| at(path, error))?),
    };
    if *offset == 0 {
        store.shelf(FILES, "").put(name_of(path), &true).await?;
    }
    loop {
        let mut piece = Vec::new();
        file.seek(SeekFrom::Start(*offset))?;
        while piece.len() < PIECE_BYTES && file.read_until(b'\n', &mut piece)? > 0 {}
        piece.truncate(memchr::memrchr(b'\n', &piece).map_or(0, |last| last + 1));
        let (end, is_last) = (*offset + piece.len() as u64, piece.len() < PIECE_BYTES);
        if end > *offset {
            let text = String::from_utf8(piece).map_err(|error| at(path, io::Error::other(error)))?;
            store.shelf(PIECES, name_of(path)).put(&piece_name(end), &text).await?;
            *offset = end;
        }
        if is_last {
            return Ok(());
        }
    }
}

/// Ships what earlier processes wrote while the store was out of reach.
pub async fn ship_leftovers(store: &Store, folder: &Path) -> io::Result<()> {
    for segment in chain::segments(folder)? {
        let shipped = store.shelf(PIECES, name_of(&segment.path)).last_name().await?;
        ship(store, &segment.path, &mut shipped.and_then(|end| end.parse().ok()).unwrap_or(0)).await?;
    }
    Ok(())
}

pub async fn remove(store: &Store, path: &Path) -> io::Result<()> {
    store.shelf(FILES, "").take::<bool>(name_of(path)).await?;
    store.shelf(PIECES, name_of(path)).clear().await
}

/// Brings `folder` up to date with the files of all replicas.
pub async fn gather(store: &Store, folder: &Path) -> io::Result<()> {
    let names: Vec<String> = store.shelf(FILES, "").all::<bool>().await?.into_iter().map(|(name, _)| name).collect();
    for removed in chain::segments(folder)?.iter().filter(|it| !names.iter().any(|name| name == name_of(&it.path))) {
        let _ = std::fs::remove_file(&removed.path);
    }
    for name in names.iter().filter(|name| name_of(Path::new(name)) == *name) {
        let path = folder.join(name);
        let mut last = piece_name(private_file(&path)?.metadata()?.len());
        let mut file = OpenOptions::new().write(true).open(&path)?;
        loop {
            let pieces = store.shelf(PIECES, name).page_after::<String>(&last).await?;
            let Some((newest, _)) = pieces.last() else { break };
            last.clone_from(newest);
            for (end, text) in pieces {
                file.seek(SeekFrom::Start(end.parse::<u64>().unwrap_or(0).saturating_sub(text.len() as u64)))?;
                file.write_all(text.as_bytes())?;
            }
        }
    }
    Ok(())
}
