//! BM25F: a term's weighted counts are summed over the fields before they saturate.

use std::collections::{BTreeSet, HashMap};

use crate::document::{Document, FIELD_WEIGHTS};
use crate::words::for_each_term;

/// How quickly repeating a term stops helping.
const K1: f32 = 1.2;
/// How much a long field is held against a document.
const B: f32 = 0.4;

/// For each term, the documents that hold it and what it adds to their scores.
#[derive(Debug)]
pub(crate) struct Bm25 {
    term_ids: HashMap<Box<str>, usize>,
    postings: Vec<Vec<(u32, f32)>>,
    documents: usize,
}

impl Bm25 {
    pub(crate) fn new(documents: &[Document]) -> Bm25 {
        let mut term_ids = HashMap::<Box<str>, usize>::new();
        let mut ids_of = |field: &str| {
            let mut ids = Vec::new();
            for_each_term(field, |term| {
                let next = term_ids.len();
                ids.push(term_ids.get(term).copied().unwrap_or_else(|| *term_ids.entry(term.into()).or_insert(next)));
            });
            ids
        };
        let analysed: Vec<_> = documents.iter().map(|document| document.fields().map(&mut ids_of)).collect();
        let total = documents.len() as f32;
        let mean_lengths: [f32; FIELD_WEIGHTS.len()] =
            std::array::from_fn(|field| analysed.iter().map(|fields| fields[field].len() as f32).sum::<f32>() / total);

        let mut postings = vec![Vec::<(u32, f32)>::new(); term_ids.len()];
        for (document, fields) in (0..).zip(&analysed) {
            for ((terms, weight), mean_length) in fields.iter().zip(FIELD_WEIGHTS).zip(mean_lengths) {
                let count = weight / (1.0 - B + B * terms.len() as f32 / mean_length);
                for &term in terms {
                    match postings[term].last_mut() {
                        Some((last, sum)) if *last == document => *sum += count,
                        _ => postings[term].push((document, count)),
                    }
                }
            }
        }
        // No part of a term's score depends on the query, so a search only adds.
        for posting in &mut postings {
            let holders = posting.len() as f32;
            let rarity = ((total - holders + 0.5) / (holders + 0.5)).ln_1p();
            posting.iter_mut().for_each(|(_, count)| *count = rarity * *count / (K1 + *count));
            posting.shrink_to_fit();
        }
        Bm25 { term_ids, postings, documents: documents.len() }
    }

    /// Every document's score: zero when it shares no term with the query.
    pub(crate) fn scores(&self, query: &str) -> Vec<f32> {
        let mut terms = BTreeSet::<usize>::new();
        for_each_term(query, |term| terms.extend(self.term_ids.get(term)));
        let mut scores = vec![0.0; self.documents];
        for &(document, score) in terms.into_iter().flat_map(|term| &self.postings[term]) {
            scores[document as usize] += score;
        }
        scores
    }
}
