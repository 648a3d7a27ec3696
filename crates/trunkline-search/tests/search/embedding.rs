//! These download into `TRUNKLINE_MODEL_CACHE`, or else the build's scratch folder.

use std::path::PathBuf;

use trunkline_search::{Model, ModelSource};

fn load(source: &ModelSource) -> Model {
    let cache = PathBuf::from(std::env::var_os("TRUNKLINE_MODEL_CACHE").unwrap_or(env!("CARGO_TARGET_TMPDIR").into()));
    Model::load(&source.download(&cache, None, |_, _| ()).unwrap()).unwrap()
}

/// Whether each query is nearest to the passage in its own position.
fn assert_pairs_up(model: &Model, queries: &[&str], passages: &[&str]) {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let passages = model.embed(passages).unwrap();
    for (position, query) in model.embed(queries).unwrap().iter().enumerate() {
        assert!((dot(query, query) - 1.0).abs() < 1e-4);
        let nearest =
            (0..passages.len()).max_by(|&a, &b| dot(query, &passages[a]).total_cmp(&dot(query, &passages[b])));
        assert_eq!(nearest, Some(position), "{}", queries[position]);
    }
}

const PASSAGES: [&str; 3] = ["Get the weather forecast", "Delete a file", "Send a chat message"];

#[test]
#[ignore = "downloads a 91 MB model"]
fn the_english_model_matches_paraphrases() {
    let model = load(&ModelSource::default());
    // From another thread, as hosts will use it.
    std::thread::scope(|scope| {
        scope.spawn(|| assert_pairs_up(&model, &["will it rain?", "erase that document", "text my friend"], &PASSAGES));
    });
    let odd = model.embed(&["", "\0🦀", &"long ".repeat(200), &"long ".repeat(100_000), "Café", "cafe"]).unwrap();
    assert!(odd.iter().flatten().all(|value| value.is_finite()));
    assert_eq!((&odd[2], &odd[4]), (&odd[3], &odd[5]));
}

#[test]
#[ignore = "downloads a 480 MB model"]
fn the_multilingual_model_matches_across_languages() {
    assert_pairs_up(&load(&ModelSource::parse("multilingual")), &["明天会下雨吗？", "删除文件", "发送消息"], &PASSAGES);
}
