//! Text into token numbers, for the two kinds of `tokenizer.json` that BERT sentence models come with.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

use super::{Error, Result, read_json};
use crate::words::{is_ideograph, split_between};

/// Text beyond this cannot be among the tokens that are kept, short of a wall of blanks.
const MAX_CHARS: usize = 4096;
const MAX_WORD_CHARS: usize = 100;
/// SentencePiece's own limit.
const MAX_PIECE_CHARS: usize = 16;
/// Below the log-probability of any real piece.
const UNKNOWN_SCORE: f32 = -100.0;

pub(super) struct Tokenizer {
    vocabulary: Vocabulary,
    start: u32,
    end: u32,
    unknown: u32,
}

enum Vocabulary {
    WordPiece { ids: HashMap<Box<str>, u32>, lowercase: bool },
    Unigram { ids_and_scores: HashMap<Box<str>, (u32, f32)> },
}

#[derive(Deserialize)]
struct TokenizerFile {
    #[serde(default)]
    normalizer: Value,
    model: ModelSection,
}

#[derive(Deserialize)]
struct ModelSection {
    /// Its shape depends on the kind, and as a `Value` a large one would take ten times the memory.
    vocab: Box<RawValue>,
}

impl Tokenizer {
    pub(super) fn load(path: &Path) -> Result<Tokenizer> {
        let file: TokenizerFile = read_json(path)?;
        let listing = file.model.vocab.get();
        let malformed = |why| Error::unusable(path, why);
        let (vocabulary, [start, end, unknown]) = if listing.starts_with('{') {
            let ids: HashMap<Box<str>, u32> = serde_json::from_str(listing).map_err(malformed)?;
            let special = ["[CLS]", "[SEP]", "[UNK]"].map(|token| ids.get(token).copied());
            (Vocabulary::WordPiece { ids, lowercase: file.normalizer["lowercase"] == true }, special)
        } else {
            let pieces: Vec<(Box<str>, f32)> = serde_json::from_str(listing).map_err(malformed)?;
            let ids_and_scores: HashMap<_, _> =
                pieces.into_iter().zip(0..).map(|((piece, score), id)| (piece, (id, score))).collect();
            let special = ["<s>", "</s>", "<unk>"].map(|token| ids_and_scores.get(token).map(|&(id, _)| id));
            (Vocabulary::Unigram { ids_and_scores }, special)
        };
        let (Some(start), Some(end), Some(unknown)) = (start, end, unknown) else {
            return Err(Error::unusable(path, "it is neither a WordPiece nor a Unigram vocabulary"));
        };
        Ok(Tokenizer { vocabulary, start, end, unknown })
    }

    pub(super) fn encode(&self, text: &str, max_tokens: usize) -> Vec<u32> {
        let visible = text.chars().take(MAX_CHARS).filter(|&c| c.is_whitespace() || !is_invisible(c));
        let mut tokens = vec![self.start];
        match &self.vocabulary {
            Vocabulary::WordPiece { ids, lowercase } => {
                let is_accent = |c: char| c.general_category() == GeneralCategory::NonspacingMark;
                let text: String = match lowercase {
                    true => visible.nfd().filter(|&c| !is_accent(c)).flat_map(char::to_lowercase).collect(),
                    false => visible.collect(),
                };
                let is_boundary = |before, after, _: &str| stands_alone(before) || stands_alone(after);
                for word in text.split_whitespace().flat_map(|run| split_between(run, is_boundary)) {
                    tokens.extend(longest_pieces(word, ids).unwrap_or_else(|| vec![self.unknown]));
                }
            }
            Vocabulary::Unigram { ids_and_scores } => {
                for word in visible.nfkc().collect::<String>().split_whitespace() {
                    tokens.extend(likeliest_pieces(&format!("▁{word}"), ids_and_scores, self.unknown));
                }
            }
        }
        tokens.truncate(max_tokens.saturating_sub(1));
        tokens.push(self.end);
        tokens.truncate(max_tokens);
        tokens
    }
}

fn is_invisible(c: char) -> bool {
    c == char::REPLACEMENT_CHARACTER || c.general_category_group() == GeneralCategoryGroup::Other
}

fn stands_alone(c: char) -> bool {
    c.is_ascii_punctuation() || is_ideograph(c) || c.general_category_group() == GeneralCategoryGroup::Punctuation
}

/// WordPiece: the longest known start, again and again. `None` when some part of the word has no piece.
fn longest_pieces(word: &str, ids: &HashMap<Box<str>, u32>) -> Option<Vec<u32>> {
    if word.chars().count() > MAX_WORD_CHARS {
        return None;
    }
    let (mut pieces, mut rest) = (Vec::new(), word);
    while !rest.is_empty() {
        let marker = if pieces.is_empty() { "" } else { "##" };
        let (end, &id) =
            char_ends(rest).rev().find_map(|end| Some((end, ids.get(&*format!("{marker}{}", &rest[..end]))?)))?;
        pieces.push(id);
        rest = &rest[end..];
    }
    Some(pieces)
}

/// Unigram: the split whose pieces are likeliest together, worked out from the end of the word.
fn likeliest_pieces(word: &str, ids_and_scores: &HashMap<Box<str>, (u32, f32)>, unknown: u32) -> Vec<u32> {
    #[derive(Clone, Copy, Default)]
    struct Split {
        score: f32,
        first_piece: u32,
        rest: usize,
    }
    let mut best_from = vec![Split::default(); word.len() + 1];
    for (start, c) in word.char_indices().rev() {
        let split = |rest: usize, (first_piece, score): (u32, f32)| Split {
            score: score + best_from[rest].score,
            first_piece,
            rest,
        };
        best_from[start] = char_ends(&word[start..])
            .take(MAX_PIECE_CHARS)
            .filter_map(|end| Some(split(start + end, *ids_and_scores.get(&word[start..start + end])?)))
            .max_by(|a, b| a.score.total_cmp(&b.score))
            .unwrap_or_else(|| split(start + c.len_utf8(), (unknown, UNKNOWN_SCORE)));
    }
    let (mut pieces, mut start) = (Vec::new(), 0);
    while start < word.len() {
        pieces.push(best_from[start].first_piece);
        start = best_from[start].rest;
    }
    pieces.dedup_by(|a, b| *a == unknown && *b == unknown);
    pieces
}

fn char_ends(text: &str) -> impl DoubleEndedIterator<Item = usize> {
    text.char_indices().map(|(start, c)| start + c.len_utf8())
}
