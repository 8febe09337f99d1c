//! The matrix of a GitHub job.

use super::text::Text;
use super::tree::Item;

/// Each name with each value that it takes in some run of the job.
pub fn values(job: &Item) -> impl Iterator<Item = (&Text, &Text)> {
    let matrix = job.get("strategy").and_then(|it| it.get("matrix"));
    let added = matrix.and_then(|it| it.get("include")).map(Item::items).unwrap_or_default();
    let entries = matrix.into_iter().chain(added).flat_map(Item::entries);
    let cases = entries.flat_map(|(name, it)| it.one_or_many().map(move |value| (name, value)));
    cases.filter_map(|(name, value)| Some((name, value.text()?)))
}
