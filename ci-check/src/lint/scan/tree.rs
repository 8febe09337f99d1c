//! YAML as a tree whose scalars know their place in the file.

use std::collections::HashMap;
use std::rc::Rc;

use saphyr_parser::{Event, Parser, ScalarStyle};

use crate::lint::scan::text::Text;

const MOST_DEPTH: usize = 100;
/// Each alias counts as all that it stands for.
const MOST_NODES: usize = 2_000_000;

pub enum Value {
    Scalar(Text),
    Sequence(Vec<Item>),
    Mapping(Vec<(Item, Item)>),
}

#[derive(Clone)]
pub struct Item {
    pub value: Rc<Value>,
    /// What an alias stands for is scanned once, where it is written.
    pub is_alias: bool,
    nodes: usize,
}

impl Item {
    fn alias(&self) -> Self {
        Self { is_alias: true, ..self.clone() }
    }

    pub fn text(&self) -> Option<&Text> {
        match &*self.value {
            Value::Scalar(text) => Some(text),
            _ => None,
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&Text, &Self)> {
        let entries = match &*self.value {
            Value::Mapping(entries) => &entries[..],
            _ => &[],
        };
        entries.iter().filter_map(|(key, value)| Some((key.text()?, value)))
    }

    pub fn items(&self) -> &[Self] {
        match &*self.value {
            Value::Sequence(items) => items,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
    }

    pub fn entries_at(&self, key: &str) -> impl Iterator<Item = (&Text, &Self)> {
        self.get(key).into_iter().flat_map(Self::entries)
    }

    /// The items of a list, and then the item itself: many keys take either one value or a list.
    pub fn one_or_many(&self) -> impl Iterator<Item = &Self> {
        self.items().iter().chain([self])
    }

    pub fn text_at(&self, key: &str) -> Option<&Text> {
        self.get(key)?.text()
    }
}

/// Whether a scalar stands for no value.
pub fn is_null(scalar: &str) -> bool {
    matches!(scalar.trim(), "" | "~" | "null")
}

pub struct Error {
    /// Where the error is in the file.
    pub offset: usize,
    /// Where the error is in the text that was parsed.
    pub index: usize,
    pub message: String,
    pub is_limit: bool,
}

/// Finds each character of a decoded scalar in its source, past indentation, quotes and escapes.
fn located(decoded: &str, source: &Text, start: usize, end: usize) -> Text {
    if source.get(start..end) == Some(decoded) {
        return source.slice(start..end);
    }
    let (mut text, mut position) = (Text::with_capacity(decoded.len()), start);
    let mut rest = decoded;
    // The lines of a block stand in the source as they are.
    for line in decoded.split_inclusive('\n') {
        let (indent, words) = line.split_at(line.len() - line.trim_start().len());
        if !words.is_empty() {
            let ahead = source.get(position..end).unwrap_or_default().trim_start();
            if !ahead.starts_with(words) {
                break;
            }
            position = end - ahead.len();
        }
        text.push(indent, source.origin(position));
        text.append_range(source, position..position + words.len());
        position += words.len();
        rest = &rest[line.len()..];
    }
    let mut buffer = [0; 4];
    for character in rest.chars() {
        let ahead = source.get(position..end).unwrap_or_default().char_indices();
        // Only a few other characters can lie between two that are kept.
        let found = ahead
            .filter(|(_, c)| !c.is_whitespace())
            .take(if character.is_whitespace() { 0 } else { 8 })
            .find(|(_, c)| *c == character);
        if let Some((index, _)) = found {
            position += index;
        }
        text.push(character.encode_utf8(&mut buffer), source.origin(position));
        position += found.map_or(0, |_| character.len_utf8());
        if character == '\n'
            && source.get(position..end).is_some_and(|rest| rest.starts_with("\\n"))
        {
            position += 2;
        }
    }
    text
}

/// Own keys come first, so that they win over merged ones.
fn mapping(items: Vec<Item>) -> Value {
    let (mut own, mut merged) = (Vec::new(), Vec::new());
    let mut items = items.into_iter();
    while let (Some(key), Some(value)) = (items.next(), items.next()) {
        let is_merge = key.text().is_some_and(|key| &**key == "<<");
        for source in value.one_or_many().filter(|_| is_merge) {
            let Value::Mapping(entries) = &*source.value else { continue };
            merged.extend(entries.iter().map(|(key, value)| (key.clone(), value.alias())));
        }
        own.push((key, value));
    }
    own.extend(merged);
    Value::Mapping(own)
}

/// Every document in the file.
pub fn parse(source: &Text) -> Result<Vec<Item>, Error> {
    // The parser counts characters.
    let bytes: Vec<_> = if source.is_ascii() {
        Vec::new()
    } else {
        source.char_indices().map(|(index, _)| index).collect()
    };
    let byte = |index: usize| {
        if bytes.is_empty() { index } else { bytes.get(index).copied().unwrap_or(source.len()) }
    };
    let mut anchors = HashMap::<usize, Item>::new();
    let mut open: Vec<(usize, Vec<Item>)> = vec![(0, Vec::new())];
    let mut total = 0;
    for event in Parser::new_from_str(source) {
        let (event, span) = event.map_err(|error| Error {
            offset: source.origin(byte(error.marker().index())),
            index: source.floor_char_boundary(byte(error.marker().index())),
            message: error.info().to_owned(),
            is_limit: error.info().contains("recursion limit"),
        })?;
        let (start, end) = (byte(span.start.index()), byte(span.end.index()));
        let limit = |message| {
            Err(Error { offset: source.origin(start), index: start, message, is_limit: true })
        };
        let new = |value, nodes| Item { value: Rc::new(value), is_alias: false, nodes };
        let (anchor, item) = match event {
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() > MOST_DEPTH => {
                return limit(format!("it is nested deeper than the limit of {MOST_DEPTH} levels"));
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push((anchor, Vec::new()));
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let (anchor, items) = open.pop().unwrap_or_default();
                let nodes = items.iter().map(|item| item.nodes).sum::<usize>() + 1;
                let collect = if event == Event::MappingEnd { mapping } else { Value::Sequence };
                (anchor, new(collect(items), nodes))
            }
            Event::Scalar(decoded, style, anchor, _) => {
                // A block's span takes in its header, which may have a comment.
                let is_block = matches!(style, ScalarStyle::Literal | ScalarStyle::Folded);
                let header =
                    source.get(start..end).filter(|text| is_block && text.starts_with(['|', '>']));
                let start = start + header.and_then(|text| text.find('\n')).unwrap_or(0);
                (anchor, new(Value::Scalar(located(&decoded, source, start, end)), 1))
            }
            Event::Alias(anchor) => {
                let item = anchors.get(&anchor).map(Item::alias);
                let item = item.unwrap_or_else(|| new(Value::Sequence(Vec::new()), 1).alias());
                total += item.nodes;
                if total > MOST_NODES {
                    return limit(format!(
                        "its aliases expand to more than the limit of {MOST_NODES} nodes"
                    ));
                }
                (0, item)
            }
            _ => continue,
        };
        if anchor > 0 {
            anchors.insert(anchor, item.clone());
        }
        open.last_mut().into_iter().for_each(|(_, items)| items.push(item.clone()));
    }
    Ok(open.pop().unwrap_or_default().1)
}
