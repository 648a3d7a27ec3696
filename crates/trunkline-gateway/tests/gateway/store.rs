//! The store. With `TRUNKLINE_TEST_POSTGRES` set to a scratch database's URL, the same tests run on that.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use trunkline_gateway::{Home, Store};

/// Two handles to one store, as two processes would have, and an owner that no other test uses.
async fn stores() -> ([Store; 2], String, tempfile::TempDir) {
    let (folder, url) = (tempfile::tempdir().unwrap(), std::env::var("TRUNKLINE_TEST_POSTGRES"));
    let open = async || match &url {
        Ok(url) => Store::connect(url).await.unwrap(),
        Err(_) => Store::open(&Home::at(folder.path())).await.unwrap(),
    };
    let both = tokio::join!(open(), open());
    assert_eq!(both.0.is_shared(), url.is_ok());
    (both.into(), trunkline_mcp::unguessable(), folder)
}

#[tokio::test]
async fn records_come_back_as_they_were_and_only_from_their_own_shelf() {
    let ([one, other], owner, _folder) = stores().await;
    let value = json!({ "text": "nul \u{0} and 🦀", "big": u64::MAX });
    one.shelf("test", &owner).put("it's", &"earlier").await.unwrap();
    one.shelf("test", &owner).put("it's", &value).await.unwrap();
    assert_eq!(other.shelf("test", &owner).get::<Value>("it's").await.unwrap(), Some(value));
    assert_eq!(other.shelf("other", &owner).get::<Value>("it's").await.unwrap(), None);
    assert_eq!(other.shelf("test", "").get::<Value>("it's").await.unwrap(), None);
}

#[tokio::test]
async fn names_sort_by_their_bytes() {
    let ([store, _], owner, _folder) = stores().await;
    let shelf = store.shelf("test", &owner);
    for name in ["b", "é", "a b", "B", "ab"] {
        shelf.put(name, &0).await.unwrap();
    }
    let names = |records: Vec<(String, u8)>| records.into_iter().map(|(name, _)| name).collect::<Vec<_>>();
    assert_eq!(names(shelf.all().await.unwrap()), ["B", "a b", "ab", "b", "é"]);
    assert_eq!(names(shelf.page_after("ab").await.unwrap()), ["b", "é"]);
    assert_eq!(shelf.last_name().await.unwrap().as_deref(), Some("é"));
    shelf.clear().await.unwrap();
    assert_eq!(shelf.last_name().await.unwrap(), None);
}

#[tokio::test]
async fn an_expired_record_is_absent_and_can_be_claimed_again() {
    let ([store, _], owner, _folder) = stores().await;
    let shelf = store.shelf("test", &owner);
    shelf.clone().lasting(Duration::ZERO).put("gone", &1).await.unwrap();
    shelf.clone().lasting(Duration::from_secs(60)).put("kept", &2).await.unwrap();
    assert_eq!(shelf.get::<u8>("gone").await.unwrap(), None);
    assert!(shelf.put_new("gone", &3).await.unwrap());
    assert!(!shelf.put_new("kept", &4).await.unwrap());
    store.sweep().await.unwrap();
    assert_eq!(shelf.all::<u8>().await.unwrap(), [("gone".to_owned(), 3), ("kept".to_owned(), 2)]);
    assert_eq!(shelf.newest::<u8>().await.unwrap(), Some(3));
}

#[tokio::test]
async fn of_many_at_once_one_claims_one_takes_and_no_update_is_lost() {
    let (stores, owner, _folder) = stores().await;
    let shelves: Vec<_> = stores.iter().cycle().take(12).map(|store| store.shelf("test", &owner)).collect();
    let claims = join_all(shelves.iter().map(|shelf| shelf.put_new("once", &true))).await;
    assert_eq!(claims.into_iter().filter(|won| *won.as_ref().unwrap()).count(), 1);
    let takes = join_all(shelves.iter().map(|shelf| shelf.take::<bool>("once"))).await;
    assert_eq!(takes.into_iter().filter_map(Result::unwrap).count(), 1);
    join_all(shelves.iter().map(|shelf| shelf.update("count", |count: &mut u8| *count += 1))).await;
    assert_eq!(shelves[0].get::<u8>("count").await.unwrap(), Some(12));
}
