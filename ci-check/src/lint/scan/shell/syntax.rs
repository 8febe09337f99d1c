//! The Bash parser, and its quirks.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use crate::lint::scan::text::Text;

const MOST_MENDINGS: usize = 4;
/// The parser reports every hundred steps, and takes a few steps a byte unless it is lost.
const BYTES_PER_REPORT: usize = 2;

thread_local! {
    static PARSER: RefCell<Parser> = {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar suits the parser");
        RefCell::new(parser)
    };
}

fn parse_once(script: &str) -> Option<Tree> {
    let mut reports = script.len() / BYTES_PER_REPORT + 100;
    let mut progress = |_: &ParseState| {
        reports = reports.saturating_sub(1);
        if reports == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let mut read = |offset: usize, _| script.as_bytes().get(offset..).unwrap_or_default();
    PARSER.with_borrow_mut(|parser| {
        parser.reset();
        let options = ParseOptions::new().progress_callback(&mut progress);
        parser.parse_with_options(&mut read, None, Some(options))
    })
}

/// Parses the script, after mending it where the grammar would misread it.
pub fn parse(script: &mut Text) -> Option<Tree> {
    let mut tree = parse_once(script)?;
    for _ in 0..MOST_MENDINGS {
        let ends = missed_ends(&tree, script);
        if ends.is_empty() {
            break;
        }
        *script = script.substituted(ends.into_iter().map(|end| end..end), |end| {
            Text::made_up(";", script.origin(end.start))
        });
        tree = parse_once(script)?;
    }
    Some(tree)
}

/// After a pipeline of three or more, the grammar can take the next lines for further arguments,
/// and reports no error. Continued lines are joined by now, so a newline there ends the command.
fn missed_ends(tree: &Tree, script: &str) -> BTreeSet<usize> {
    let mut ends = BTreeSet::new();
    let mut pending = Vec::from_iter(script.contains('|').then(|| tree.root_node()));
    while let Some(node) = pending.pop() {
        let mut parts = children(node);
        parts.retain(|part| part.kind() != "comment");
        if matches!(
            node.kind(),
            "command" | "file_redirect" | "redirected_statement" | "declaration_command"
        ) {
            let gaps = parts.windows(2).map(|pair| pair[0].end_byte()..pair[1].start_byte());
            let broken =
                gaps.filter(|gap| script.get(gap.clone()).is_some_and(|it| it.contains('\n')));
            ends.extend(broken.map(|gap| gap.start));
        }
        pending.extend(parts);
    }
    ends
}

pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

pub fn first_error(root: Node) -> Option<usize> {
    let mut node = Some(root).filter(Node::has_error)?;
    while let Some(child) =
        node.children(&mut node.walk()).find(Node::has_error).filter(|_| !node.is_error())
    {
        node = child;
    }
    Some(node.start_byte())
}

/// The steps of `a && b || c`, which the parser nests to the left, one level for each.
pub fn flattened(mut list: Node<'_>) -> Vec<Node<'_>> {
    let mut reversed = Vec::new();
    while list.kind() == "list" {
        let mut steps = children(list).into_iter();
        let Some(first) = steps.next() else { break };
        reversed.extend(steps.rev());
        list = first;
    }
    reversed.push(list);
    reversed.reverse();
    reversed
}
