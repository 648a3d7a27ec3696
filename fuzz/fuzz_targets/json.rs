//! The scanner accepts what serde_json accepts, and finds the same parts.

#![no_main]

use serde::de::IgnoredAny;
use serde_json::Value;
use trunkline_protocol::{Json, Object};

fn compare(json: &Json, value: &Value) {
    assert_eq!(&json.parse::<Value>().unwrap(), value);
    assert_eq!(json.as_str().as_deref(), value.as_str());
    let (elements, members) = (json.as_array(), json.as_object());
    assert_eq!(elements.as_ref().map(Vec::len), value.as_array().map(Vec::len));
    assert_eq!(members.is_some(), value.is_object());
    elements.iter().flatten().enumerate().for_each(|(index, element)| compare(element, &value[index]));
    if let Some((members, known)) = members.zip(value.as_object()) {
        assert_eq!(members.duplicate().is_some(), members.iter().count() > known.len());
        let ([apart], rest) = Object::split(json, ["a"]).unwrap();
        assert_eq!((apart.as_ref(), rest.get("a")), (members.get("a"), None));
        known.iter().for_each(|(name, value)| compare(members.get(name).unwrap(), value));
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert_eq!(Json::from(text).text(), serde_json::to_string(text).unwrap());
    let json = Json::from_text(text);
    assert_eq!(json.is_ok(), serde_json::from_str::<IgnoredAny>(text).is_ok());
    let Ok(json) = json else { return };
    assert!(!json.text().contains(['\n', '\r']));
    let canonical = json.canonical();
    assert_eq!(Json::from_text(canonical.text()).unwrap().canonical(), canonical);
    serde_json::from_str::<IgnoredAny>(&json.readable()).unwrap();
    if let Ok(value) = serde_json::from_str(text) {
        compare(&json, &value);
    }
});
