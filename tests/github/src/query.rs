//! Query strings: paging, and the filters on runs.

use std::ops::RangeInclusive;

use http::Uri;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use serde_json::{Value, json};

use crate::reply::Reply;
use crate::runs::Run;

const DEFAULT_PER_PAGE: usize = 30;
const MAX_PER_PAGE: usize = 100;
const MAX_FILTERED_RUNS: usize = 1000;
const SECONDS_PER_DAY: i64 = 24 * 60 * 60;

pub struct Query {
    url: String,
    pairs: Vec<(String, String)>,
}

impl Query {
    pub fn new(origin: &str, uri: &Uri) -> Self {
        let query = uri.query().unwrap_or_default().as_bytes();
        Self {
            url: format!("{origin}{}", uri.path()),
            pairs: form_urlencoded::parse(query).into_owned().collect(),
        }
    }

    fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.pairs.iter().rfind(|(key, _)| key == name)?;
        Some(value)
    }

    fn positive(&self, name: &str) -> Option<usize> {
        self.get(name)?.parse().ok().filter(|number| *number > 0)
    }

    /// The requested page of `items`, under the key `field`, with its `Link` header.
    pub fn page<T>(&self, field: &str, items: &[T], render: impl Fn(&T) -> Value) -> Reply {
        let per_page = self.positive("per_page").unwrap_or(DEFAULT_PER_PAGE);
        let mut pages = items.chunks(per_page.min(MAX_PER_PAGE));
        let last = pages.len();
        let page = self.positive("page").unwrap_or(1);
        let shown: Vec<_> = pages.nth(page - 1).into_iter().flatten().map(render).collect();
        let reply = Reply::json(200, &json!({ "total_count": items.len(), field: shown }));

        let mut links = Vec::new();
        if page < last {
            links.extend([self.link("next", page + 1), self.link("last", last)]);
        }
        if page > 1 {
            links.extend([self.link("prev", page - 1), self.link("first", 1)]);
        }
        if links.is_empty() { reply } else { reply.header("link", links.join(", ")) }
    }

    fn link(&self, relation: &str, page: usize) -> String {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(self.pairs.iter().filter(|(key, _)| key != "page"))
            .append_pair("page", &page.to_string())
            .finish();
        format!("<{}?{query}>; rel=\"{relation}\"", self.url)
    }

    pub fn filter<'a>(&self, runs: impl Iterator<Item = &'a Run>) -> Result<Vec<&'a Run>, Reply> {
        let filters = ["status", "event", "branch", "created"].map(|name| self.get(name));
        if filters.iter().all(Option::is_none) {
            return Ok(runs.collect());
        }
        let [status, event, branch, created] = filters;
        let created = created_range(created.unwrap_or("*..*"))
            .ok_or_else(|| Reply::error(422, "The created filter is not a date or a range."))?;
        let matching = runs.filter(|run| {
            status.is_none_or(|word| word == run.status || Some(word) == run.conclusion.as_deref())
                && event.is_none_or(|event| event == run.event)
                && branch.is_none_or(|branch| branch == run.branch)
                && created.contains(&run.created_at.as_second())
        });
        Ok(matching.take(MAX_FILTERED_RUNS).collect())
    }
}

/// GitHub's search syntax for dates, as Unix seconds.
fn created_range(text: &str) -> Option<RangeInclusive<i64>> {
    let first = |text| seconds_of(text).map(|range| *range.start());
    let last = |text| seconds_of(text).map(|range| *range.end());
    if let Some(bound) = text.strip_prefix(">=") {
        Some(first(bound)?..=i64::MAX)
    } else if let Some(bound) = text.strip_prefix("<=") {
        Some(i64::MIN..=last(bound)?)
    } else if let Some(bound) = text.strip_prefix('>') {
        Some(last(bound)?.checked_add(1)?..=i64::MAX)
    } else if let Some(bound) = text.strip_prefix('<') {
        Some(i64::MIN..=first(bound)?.checked_sub(1)?)
    } else {
        let (from, to) = text.split_once("..").unwrap_or((text, text));
        Some(first(from)?..=last(to)?)
    }
}

/// A time is one second, a date is a whole UTC day, and `*` is all time.
fn seconds_of(text: &str) -> Option<RangeInclusive<i64>> {
    if text == "*" {
        Some(i64::MIN..=i64::MAX)
    } else if text.contains('T') {
        let second = text.parse::<Timestamp>().ok()?.as_second();
        Some(second..=second)
    } else {
        let midnight = text.parse::<Date>().ok()?.at(0, 0, 0, 0);
        let start = Offset::UTC.to_timestamp(midnight).ok()?.as_second();
        Some(start..=start + SECONDS_PER_DAY - 1)
    }
}
