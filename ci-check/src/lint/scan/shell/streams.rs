//! Pipes, redirections and heredocs.

use tree_sitter::Node;

use super::{Flow, Walk, children};
use crate::lint::scan::keyscan::Taint;
use crate::lint::scan::names::{is_among, is_for_reading, is_inert, program, unwrapped};
use crate::lint::scan::text::Text;

impl<'w> Walk<'w, '_> {
    /// A simple command's words, as written.
    fn words_of(&self, mut node: Node<'w>) -> Vec<&'w str> {
        while let Some(body) =
            node.child_by_field_name("body").filter(|_| node.kind() == "redirected_statement")
        {
            node = body;
        }
        let is_word = |it: &Node| node.kind() == "command" && it.kind() != "variable_assignment";
        children(node).into_iter().filter(is_word).map(|word| self.source(word)).collect()
    }

    fn name_of(&self, node: Node<'w>) -> &'w str {
        unwrapped(&self.words_of(node)).first().copied().map_or("", program)
    }

    /// Whether what is piped into `stages` ends up in a file or a program.
    fn is_kept_by(&self, stages: &[Node<'w>], is_end_kept: bool) -> bool {
        let passes_on = |name| is_among("cat sed tr sort uniq head tail cut column", name);
        match stages.iter().take(16).find(|stage| !passes_on(self.name_of(**stage))) {
            Some(stage) if self.name_of(*stage) == "tee" => {
                let words = self.source(*stage).split_whitespace();
                words.skip_while(|word| program(word) != "tee").skip(1).any(|word| {
                    !word.starts_with(['-', '>']) && !is_for_reading(word.trim_matches(['"', '\'']))
                })
            }
            Some(stage) => !is_inert(self.name_of(*stage)),
            None => is_end_kept,
        }
    }

    /// `last_redirects` belong to the last stage, though the parser hangs them on the whole.
    pub(super) fn pipeline(
        &mut self,
        stages: &[Node<'w>],
        flow: &Flow,
        last_redirects: Option<&[Node<'w>]>,
    ) -> Taint {
        let mut input = flow.input.clone();
        let is_end_kept = last_redirects.map_or(flow.is_kept, |redirects| !redirects.is_empty());
        for (index, stage) in stages.iter().enumerate() {
            let later = &stages[index + 1..];
            if let Some(next) = later.first() {
                let command = self.words_of(*next);
                self.scanner.piped_answer(&self.script.part(self.source(*stage)), &command);
            }
            let piped = Flow { input, ..flow.clone() };
            input = match last_redirects.filter(|_| later.is_empty()) {
                Some(redirects) => self.redirected(Some(*stage), redirects, &piped),
                None => {
                    let is_kept = self.is_kept_by(later, is_end_kept);
                    self.node(*stage, &Flow { is_kept, ..piped })
                }
            };
        }
        input
    }

    /// Runs `body` with whichever of `parts` are redirections.
    pub(super) fn redirected(
        &mut self,
        body: Option<Node<'w>>,
        parts: &[Node<'w>],
        outer: &Flow,
    ) -> Taint {
        let redirects: Vec<_> =
            parts.iter().copied().filter(|part| part.kind().ends_with("_redirect")).collect();
        match body.map(|body| (body, body.kind())) {
            Some((body, "pipeline")) => {
                return self.pipeline(&children(body), outer, Some(&redirects));
            }
            Some((body, "list")) => return self.list(body, outer, Some(&redirects)),
            _ => {}
        }
        let mut streams = Streams { flow: outer.clone(), ..Streams::default() };
        redirects.iter().for_each(|redirect| self.redirect(*redirect, &mut streams));
        let Streams { mut flow, mut files, texts, piped_to, then, is_diverted } = streams;
        flow.is_kept |= !piped_to.is_empty() && self.is_kept_by(&piped_to, outer.is_kept);

        if !texts.is_empty() {
            self.fed_texts(body, &texts, flow.is_kept);
        }
        let mut output = match body {
            Some(body) if body.kind() == "command" => self.command(body, &flow),
            Some(body) => self.node(body, &flow),
            None => flow.input.clone(),
        };
        files.retain(|path| !is_for_reading(path));
        files.iter().for_each(|path| self.scanner.keyscans.write(path, &output));
        if is_diverted {
            output = Taint::default();
        }
        if !piped_to.is_empty() {
            output = self.pipeline(&piped_to, &Flow { input: output, ..outer.clone() }, None);
        }
        let mark = self.scanner.variables.mark();
        output.add(&self.sequence(&then, outer));
        self.may_be_skipped(mark);
        output
    }

    /// Reads the heredocs and here-strings that `body` is given, unless it only shows them.
    fn fed_texts(&mut self, body: Option<Node<'w>>, texts: &[Text], is_kept: bool) {
        let name = body.map_or("", |body| self.name_of(body));
        let is_used = if name == "cat" {
            is_kept
        } else {
            !is_inert(name) && (name != "tee" || self.is_kept_by(body.as_slice(), is_kept))
        };
        for text in texts.iter().filter(|_| is_used) {
            if name.starts_with("python") || matches!(name, "node" | "ruby" | "expect" | "pwsh") {
                self.scanner.loosely(text)
            } else {
                self.scanner.content(text)
            }
        }
    }

    fn redirect(&mut self, redirect: Node<'w>, streams: &mut Streams<'w>) {
        if redirect.kind() == "file_redirect" {
            let parts = children(redirect).into_iter();
            let words = self.words(parts.filter(|part| part.kind() != "file_descriptor"));
            let operator = self.source(redirect).trim_start_matches(['1', '&']);
            let path = words.first().cloned().unwrap_or_default();
            if operator.starts_with('<') {
                streams.flow.input.add(&self.scanner.keyscans.taint_of(&path));
            } else if operator.starts_with('>') {
                (streams.flow.is_kept, streams.is_diverted) = (!is_for_reading(&path), true);
                streams.files.push(path);
            }
            // The parser takes the arguments that follow a redirection for part of it.
            let nested = self.scanner.arguments(words.get(1..).unwrap_or_default());
            return nested.iter().for_each(|word| self.scanner.inner_word(word));
        }
        for child in children(redirect) {
            match child.kind() {
                "heredoc_start" | "heredoc_end" | "file_descriptor" | "comment" => {}
                "file_redirect" | "herestring_redirect" => self.redirect(child, streams),
                "pipeline" if self.source(child).starts_with('|') => {
                    streams.piped_to = children(child)
                }
                kind if kind == "heredoc_body" || redirect.kind() == "herestring_redirect" => {
                    let text = self.word(child);
                    streams.flow.input.add(&self.scanner.keyscans.taint_of(&text));
                    streams.texts.push(text);
                }
                _ => streams.then.push(child),
            }
        }
    }
}

/// What a command's redirections add up to.
#[derive(Default)]
struct Streams<'w> {
    flow: Flow,
    files: Vec<Text>,
    is_diverted: bool,
    /// Heredocs and here-strings.
    texts: Vec<Text>,
    /// The parser puts the rest of a heredoc's first line inside it.
    piped_to: Vec<Node<'w>>,
    then: Vec<Node<'w>>,
}
