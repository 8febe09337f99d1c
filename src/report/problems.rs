//! Errors for the terminal. One that several nodes have in common is said once.

use swarmctl_core::config::Config;
use swarmctl_core::problem::{Problem, listed};

use super::console;

/// Finds where `text` has `name` as a whole word, and not within another name.
fn places(text: &str, name: &str) -> impl Iterator<Item = usize> {
    let is_of_name = |c: char| c.is_alphanumeric() || "-_".contains(c);
    text.match_indices(name).map(|(at, _)| at).filter(move |at| {
        !text[..*at].ends_with(is_of_name) && !text[at + name.len()..].starts_with(is_of_name)
    })
}

/// Returns the pieces of `text` around each mention of `name`.
fn without(text: &str, name: &str) -> Vec<String> {
    let starts = [0].into_iter().chain(places(text, name).map(|at| at + name.len()));
    let ends = places(text, name).chain([text.len()]);
    starts.zip(ends).map(|(start, end)| text[start..end].into()).collect()
}

/// Two problems are one if they differ only in the name of their node, which is the first that they
/// mention. The first is kept word for word, so its hint can still be pasted.
pub fn merged(nodes: &[&String], problems: &[Problem]) -> Vec<Problem> {
    let mut groups: Vec<(_, &Problem, Vec<&String>)> = Vec::new();
    for problem in problems {
        let Problem { cause, message, hint } = problem;
        let mentions = nodes.iter().filter_map(|name| Some((places(message, name).next()?, *name)));
        // Of `db` and `db.example`, the longer is meant.
        let node = mentions.min_by_key(|(at, name)| (*at, std::cmp::Reverse(name.len())));
        let shape =
            node.map(|(_, name)| (*cause, without(message, name), without(&hint.text(), name)));
        match groups.iter_mut().find(|(other, ..)| shape.is_some() && *other == shape) {
            Some((_, first, _)) if *first == problem => {}
            Some((.., others)) => others.extend(node.map(|(_, name)| name)),
            None => groups.push((shape, problem, Vec::new())),
        }
    }
    let with_others = |(_, first, others): (_, &Problem, Vec<_>)| match others.is_empty() {
        true => first.clone(),
        false => {
            let message = format!("{}\nthe same goes for {}", first.message, listed(others));
            Problem { message, ..first.clone() }
        }
    };
    groups.into_iter().map(with_others).collect()
}

pub fn show(config: &Config, problems: &[Problem]) {
    console::problems(&merged(&Vec::from_iter(config.nodes.keys()), problems), &config.swarm_flags);
}

#[cfg(test)]
mod tests {
    use swarmctl_core::problem::Cause;

    use super::*;

    fn messages(problems: &[(&str, &str)]) -> Vec<String> {
        let nodes = ["w1", "w10", "w2", "w2.example"].map(String::from);
        let problems = problems.iter().map(|(message, hint)| Cause::Docker.problem(message, *hint));
        let merged = merged(&Vec::from_iter(&nodes), &Vec::from_iter(problems));
        merged.into_iter().map(|problem| problem.message).collect()
    }

    #[test]
    fn problems_that_differ_only_in_their_node_become_one() {
        let problems = [
            ("w1 lacks tar", "see nodes.w1"),
            ("no leader", "wait"),
            ("w10 lacks tar", "see nodes.w10"),
            ("w2.example lacks tar", "see nodes.w2.example"),
        ];
        assert_eq!(
            messages(&problems),
            ["w1 lacks tar\nthe same goes for w10, w2.example", "no leader"]
        );
    }

    #[test]
    fn any_other_difference_keeps_them_apart() {
        for problems in [
            [("w1 lacks tar", "install it"), ("w2 lacks gzip", "install it")],
            [("w1 is away", "wait"), ("w2 is away", "replace it")],
            [("w1 loses w1-data", "move it"), ("w2 loses w2-data", "move it")],
            [("w1 cannot reach w10", "wait"), ("w2 cannot reach w1", "wait")],
            [("no leader", "wait"), ("no token", "wait")],
        ] {
            assert_eq!(messages(&problems), problems.map(|(message, _)| message));
        }
    }
}
