use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::{Buf, Bytes, BytesMut};

use crate::Json;

/// Values from this size on are sent from where they lie.
const SHARE_FROM: usize = 16 * 1024;

pub(crate) trait Sink {
    fn text(&mut self, text: &str);
    fn json(&mut self, value: &Json) {
        self.text(value.text());
    }
}

impl Sink for String {
    #[inline]
    fn text(&mut self, text: &str) {
        self.push_str(text);
    }
}

/// Bytes on their way out. Small pieces are gathered, and large payloads are never copied.
#[derive(Default, Clone)]
pub struct Wire {
    chunks: VecDeque<Bytes>,
    chunked: usize,
    tail: BytesMut,
}

impl Wire {
    /// An empty buffer with room for a small message.
    pub fn new() -> Wire {
        Wire { tail: BytesMut::with_capacity(512), ..Wire::default() }
    }

    /// Appends framing, such as a line end.
    #[inline]
    pub fn push(&mut self, text: &str) {
        self.tail.extend_from_slice(text.as_bytes());
    }

    /// Takes the next piece, or the start of a large payload.
    pub fn pop_at_most(&mut self, size: usize) -> Option<Bytes> {
        let Some(large) = self.chunks.front_mut().filter(|chunk| chunk.len() > size) else { return self.pop() };
        self.chunked -= size;
        Some(large.split_to(size))
    }

    /// Takes the next piece.
    pub fn pop(&mut self) -> Option<Bytes> {
        let chunk = self.chunks.pop_front().inspect(|chunk| self.chunked -= chunk.len());
        chunk.or_else(|| (!self.tail.is_empty()).then(|| std::mem::take(&mut self.tail).freeze()))
    }
}

impl Sink for Wire {
    #[inline]
    fn text(&mut self, text: &str) {
        self.push(text);
    }

    fn json(&mut self, value: &Json) {
        if value.0.len() < SHARE_FROM {
            return self.push(value.text());
        }
        self.chunked += self.tail.len() + value.0.len();
        self.chunks.extend([self.tail.split().freeze(), value.0.as_bytes().clone()]);
    }
}

impl Buf for Wire {
    fn remaining(&self) -> usize {
        self.chunked + self.tail.len()
    }

    fn chunk(&self) -> &[u8] {
        self.chunks.front().map_or(&self.tail, |chunk| chunk)
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        let pieces = self.chunks.iter().map(|chunk| &chunk[..]).chain([&self.tail[..]]);
        slices
            .iter_mut()
            .zip(pieces.filter(|piece| !piece.is_empty()))
            .map(|(to, from)| *to = IoSlice::new(from))
            .count()
    }

    fn advance(&mut self, mut count: usize) {
        while let Some(chunk) = self.chunks.front_mut() {
            let taken = count.min(chunk.len());
            chunk.advance(taken);
            (self.chunked, count) = (self.chunked - taken, count - taken);
            if !chunk.is_empty() {
                return;
            }
            self.chunks.pop_front();
        }
        // Emptied, the buffer is filled from its start again.
        if count == self.tail.len() { self.tail.clear() } else { self.tail.advance(count) }
    }
}
