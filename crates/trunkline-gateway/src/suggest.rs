use trunkline_mcp::Error;

/// The known names that `given` may have been meant for, likeliest first.
pub fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>, most: usize) -> Vec<&'a str> {
    let given: String = given.to_lowercase().chars().take(128).collect();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let own = name.split_once("__").map_or(&*name, |(_, own)| own);
        strsim::normalized_damerau_levenshtein(&given, &name).max(strsim::normalized_damerau_levenshtein(&given, own))
    };
    let mut near: Vec<_> =
        known.into_iter().map(|name| (likeness(name), name)).filter(|(likeness, _)| *likeness >= 0.5).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    near.into_iter().take(most).map(|(_, name)| name).collect()
}

/// The error for a name that nothing has.
pub fn unknown<'a>(kind: &str, given: &str, known: impl IntoIterator<Item = &'a String>) -> Error {
    let advice = match nearest(given, known.into_iter().map(String::as_str), 3) {
        near if near.is_empty() => String::new(),
        near => format!("; did you mean {}?", near.join(" or ")),
    };
    Error::invalid_params(format!("there is no {kind} named {:?}{advice}", &given[..given.floor_char_boundary(200)]))
}
