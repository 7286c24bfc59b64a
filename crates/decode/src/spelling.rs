//! Guessing what a mistyped name was meant to be.

fn distance(wrong: &str, name: &str) -> usize {
    strsim::damerau_levenshtein(&wrong.to_lowercase(), &name.to_lowercase())
}

/// The name among `names` that is most like `wrong`.
pub fn nearest<'a>(wrong: &str, names: impl Iterator<Item = &'a str>) -> &'a str {
    names.min_by_key(|name| distance(wrong, name)).unwrap_or_default()
}

/// The name among `names` that `wrong` is probably a misspelling of. People also leave out the namespace.
pub fn near_miss<'a>(wrong: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let distance = |name: &str| distance(wrong, name);
    let ranked = names.map(|name| (distance(name).min(name.rsplit('.').next().map_or(usize::MAX, distance)), name));
    ranked.min().filter(|&(distance, _)| distance <= 2.min(wrong.len() / 3)).map(|(_, name)| name)
}
