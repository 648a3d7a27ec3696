//! Tensors in a safetensors file, read piece by piece so that the file is never in memory whole.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use ndarray::{Array1, Array2};
use parking_lot::Mutex;
use serde::Deserialize;

use super::{Error, Result};

const MAX_HEADER_BYTES: u64 = 16 << 20;

pub(super) struct Weights {
    path: PathBuf,
    file: Mutex<File>,
    data_start: u64,
    tensors: HashMap<String, Tensor>,
}

/// The defaults are for the header's `__metadata__` entry, which is no tensor.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Tensor {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: [u64; 2],
}

impl Weights {
    pub(super) fn open(path: &Path) -> Result<Weights> {
        Weights::read_header(path).map_err(|why| Error::unusable(path, why))
    }

    fn read_header(path: &Path) -> io::Result<Weights> {
        let mut file = File::open(path)?;
        let mut length = [0; 8];
        file.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        if length > MAX_HEADER_BYTES {
            return Err(io::Error::other("it is not a safetensors file"));
        }
        let mut header = vec![0; length as usize];
        file.read_exact(&mut header)?;
        let tensors: HashMap<String, Tensor> = serde_json::from_slice(&header)?;
        let data_start = 8 + length;
        let data_length = file.metadata()?.len().saturating_sub(data_start);
        if tensors.values().any(|tensor| tensor.data_offsets[1] > data_length) {
            return Err(io::Error::other("it is cut short"));
        }
        Ok(Weights { path: path.to_owned(), file: Mutex::new(file), data_start, tensors })
    }

    pub(super) fn vector(&self, name: &str, length: usize) -> Result<Array1<f32>> {
        Ok(self.read(self.locate(name, &[length])?, length)?.into())
    }

    pub(super) fn matrix(&self, name: &str, shape: [usize; 2]) -> Result<Array2<f32>> {
        self.shaped(shape, self.read(self.locate(name, &shape)?, shape[0] * shape[1])?)
    }

    /// Chosen rows of a matrix.
    pub(super) fn rows(&self, name: &str, shape: [usize; 2], rows: &[u32]) -> Result<Array2<f32>> {
        let (start, [height, width]) = (self.locate(name, &shape)?, shape);
        let mut values = Vec::with_capacity(rows.len() * width);
        for &row in rows {
            if row as usize >= height {
                return Err(Error::unusable(&self.path, format_args!("{name} has no row {row}")));
            }
            values.extend(self.read(start + u64::from(row) * (width * size_of::<f32>()) as u64, width)?);
        }
        self.shaped([rows.len(), width], values)
    }

    fn shaped(&self, shape: [usize; 2], values: Vec<f32>) -> Result<Array2<f32>> {
        Array2::from_shape_vec(shape, values).map_err(|why| Error::unusable(&self.path, why))
    }

    /// Where a tensor starts in the file, provided that it is what the caller expects.
    fn locate(&self, name: &str, shape: &[usize]) -> Result<u64> {
        let bytes = shape.iter().fold(size_of::<f32>() as u64, |bytes, &side| bytes.saturating_mul(side as u64));
        let tensor = self.tensors.get(name).or_else(|| self.tensors.get(&format!("bert.{name}")));
        match tensor {
            Some(&Tensor { ref dtype, shape: ref found, data_offsets: [start, end] })
                if dtype == "F32" && found == shape && end.checked_sub(start) == Some(bytes) =>
            {
                Ok(self.data_start + start)
            }
            _ => Err(Error::unusable(&self.path, format_args!("it has no {name} of type F32 and shape {shape:?}"))),
        }
    }

    fn read(&self, position: u64, count: usize) -> Result<Vec<f32>> {
        let mut bytes = vec![0; count * size_of::<f32>()];
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(position))
            .and_then(|_| file.read_exact(&mut bytes))
            .map_err(|why| Error::unusable(&self.path, why))?;
        Ok(bytes.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value)).collect())
    }
}
