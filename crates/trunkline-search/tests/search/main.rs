mod download;
mod embedding;
mod ranking;
mod signatures;
mod tokens;
