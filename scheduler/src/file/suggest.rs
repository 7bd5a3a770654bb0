//! The message for a name that is not known.

use crate::error::unknown_name;

/// Says that `name` is no known `what`. It suggests the nearest if one is close, and otherwise lists them.
pub(super) fn unknown<'a>(
    what: &str,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> String {
    const LONGEST: usize = 200;
    let name = &name[..name.floor_char_boundary(LONGEST)];
    let known: Vec<&str> = known
        .into_iter()
        .filter(|other| other.len() <= LONGEST)
        .collect();
    let lower = name.to_lowercase();
    match known
        .iter()
        .map(|other| (strsim::osa_distance(&lower, &other.to_lowercase()), other))
        .min()
    {
        Some((distance, nearest))
            if distance <= name.len().div_ceil(3) && distance < name.len() =>
        {
            format!("unknown {what} `{name}`; did you mean `{nearest}`?")
        }
        _ => unknown_name(what, name, known).to_string(),
    }
}
