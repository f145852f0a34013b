//! Builds trees from the parser's events, expanding aliases within a budget.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use granit_parser::{Event, Parser, ScalarStyle, Span, StrInput};

use super::{Content, Node, placeholder};
use crate::{Place, Problem, Source, limits};

/// About what a node takes in memory, beside its text.
const NODE_BYTES: usize = 128;

/// One document, or one item of a `List`.
pub struct Parsed<'a> {
    pub file: Arc<str>,
    pub root: Node,
    /// The document as written, with its comments. An item of a list has none.
    pub text: Option<&'a str>,
}

/// The documents that are not empty. A syntax error ends its file, but not the others.
pub fn read<'a>(sources: &'a [Source], problems: &mut Vec<Problem>) -> Vec<Parsed<'a>> {
    let mut documents = Vec::new();
    let (mut bytes, mut budget) = (0, limits::EXPANDED_BYTES);
    for source in sources {
        let file: Arc<str> = source.name.as_str().into();
        bytes += source.text.len();
        if bytes > limits::INPUT_BYTES {
            let message =
                format!("the input is over the limit of {} MiB", limits::INPUT_BYTES >> 20);
            let problem = Problem::new(Place { file, line: 0 }, "", message);
            problems.push(problem.help("give only the manifests of one cluster"));
            break;
        }
        let text = source.text.trim_start_matches('\u{feff}');
        let parser = Parser::new_from_str(text);
        let mut reader = Reader { file, text, parser, anchors: HashMap::new(), budget, problems };
        if let Err(problem) = reader.stream(&mut documents) {
            reader.problems.push(problem);
        }
        budget = reader.budget;
        if budget == 0 {
            break;
        }
    }
    documents
}

struct Reader<'a, 'p> {
    file: Arc<str>,
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    budget: usize,
    problems: &'p mut Vec<Problem>,
}

impl<'a> Reader<'a, '_> {
    fn stream(&mut self, documents: &mut Vec<Parsed<'a>>) -> Result<(), Problem> {
        let mut pending = None;
        let mut start = 0;
        loop {
            let (event, span) = self.next()?;
            let end = match event {
                Event::StreamEnd => self.text.len(),
                Event::DocumentStart(..) => span.start.byte_offset().unwrap_or(start),
                _ => continue,
            };
            if let Some(root) = pending.take() {
                self.keep(root, self.text.get(start..end).map(without_marker), documents);
                start = end;
            }
            if event == Event::StreamEnd {
                return Ok(());
            }
            let first = self.next()?;
            pending = Some(self.node(first, 0)?);
        }
    }

    fn keep(&self, mut root: Node, text: Option<&'a str>, documents: &mut Vec<Parsed<'a>>) {
        if root.text_at("kind").is_some_and(|kind| kind.ends_with("List")) {
            root = root.take("items").unwrap_or(root);
        }
        match root.content {
            Content::Null => {}
            Content::List(items) => {
                items.into_iter().for_each(|item| self.keep(item, None, documents))
            }
            _ => documents.push(Parsed { file: self.file.clone(), root, text }),
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Span), Problem> {
        loop {
            match self.parser.next() {
                Some(Ok((Event::Comment(..), _))) => {}
                Some(Ok(event)) => return Ok(event),
                Some(Err(error)) => {
                    return Err(self.syntax_error(error.marker().line(), &error.info()));
                }
                None => return Err(self.syntax_error(0, "it ends too early")),
            }
        }
    }

    fn syntax_error(&self, line: usize, cause: &str) -> Problem {
        let mut onwards = (1..).zip(self.text.lines()).skip(line.saturating_sub(1)).peekable();
        let here = onwards.peek().copied().unwrap_or_default();
        // The parser blames a tab on the line where the value before it began.
        let tabbed =
            onwards.take_while(|_| cause.contains("a tab")).find(|(_, it)| it.contains('\t'));
        let (line, text) = tabbed.unwrap_or((line, here.1));
        if let Some(placeholder) = placeholder(text) {
            let problem = crate::decode::unrendered(self.place(line), "", placeholder);
            let message = format!("{}, on a line that is not valid YAML: {cause}", problem.message);
            return Problem { message, ..problem };
        }
        let help = if text.contains('\t') {
            "indent with spaces, not tabs"
        } else if self.text.lines().take(line).any(|line| line.contains('\u{a0}')) {
            "replace the no-break spaces, on this line or before it, with plain ones"
        } else {
            "check the indentation, quotes and brackets on this line and those before it"
        };
        Problem::new(self.place(line), "", format!("not valid YAML: {cause}")).help(help)
    }

    fn place(&self, line: usize) -> Place {
        Place { file: self.file.clone(), line }
    }

    fn node(&mut self, (event, span): (Event<'a>, Span), depth: usize) -> Result<Node, Problem> {
        let line = span.start.line();
        self.charge(NODE_BYTES, depth, line)?;
        let (content, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                let plain = style == ScalarStyle::Plain && tag.is_none();
                let content = match &*text {
                    "" | "~" | "null" | "Null" | "NULL" if plain => Content::Null,
                    _ if plain => Content::Plain(text.into_owned()),
                    _ => Content::Text(text.into_owned()),
                };
                (content, anchor)
            }
            Event::SequenceStart(_, anchor, _) => (self.list(depth + 1)?, anchor),
            Event::MappingStart(_, anchor, _) => (self.map(depth + 1)?, anchor),
            Event::Alias(anchor) => return self.alias(anchor, depth, line),
            _ => return Err(self.syntax_error(line, "a value is missing")),
        };
        let node = Node { line, content };
        if anchor != 0 {
            self.charge(measure(&node).0, depth, line)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, depth: usize, line: usize) -> Result<Node, Problem> {
        let Some((bytes, height)) = self.anchors.get(&anchor).map(measure) else {
            return Err(self.syntax_error(line, "an alias is used inside its own anchor"));
        };
        self.charge(bytes, depth + height, line)?;
        Ok(Node { line, ..self.anchors.get(&anchor).cloned().unwrap_or_default() })
    }

    fn charge(&mut self, bytes: usize, depth: usize, line: usize) -> Result<(), Problem> {
        self.budget = self.budget.saturating_sub(bytes);
        let message = if depth > limits::NESTING {
            format!("nested deeper than the limit of {} levels", limits::NESTING)
        } else if self.budget == 0 {
            let limit = limits::EXPANDED_BYTES >> 20;
            format!("with aliases expanded, the input passes the limit of {limit} MiB in memory")
        } else {
            return Ok(());
        };
        Err(Problem::new(self.place(line), "", message).help("check that this file is a manifest"))
    }

    fn list(&mut self, depth: usize) -> Result<Content, Problem> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Content::List(items)),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Content, Problem> {
        let (mut entries, mut merges) = (Vec::new(), Vec::new());
        let mut seen = HashSet::new();
        loop {
            let key = match self.next()? {
                (Event::MappingEnd, _) => break,
                event => self.node(event, depth)?,
            };
            let Some(name) = key.text() else {
                return Err(self.syntax_error(key.line, "a key must be text"));
            };
            let event = self.next()?;
            let value = Node { line: key.line, ..self.node(event, depth)? };
            if matches!(&key.content, Content::Plain(text) if text == "<<") {
                merges.push(value);
            } else if seen.insert(name.to_owned()) {
                entries.push((name.to_owned(), value));
            } else if self.problems.len() < limits::PROBLEMS {
                let problem = Problem::new(self.place(key.line), name, "this key is given twice");
                self.problems
                    .push(problem.help("keep one of them, or put `---` between documents"));
            }
        }
        for merge in merges {
            let merged = self.merged(merge)?;
            entries.extend(merged.into_iter().filter(|(key, _)| seen.insert(key.clone())));
        }
        Ok(Content::Map(entries))
    }

    fn merged(&self, node: Node) -> Result<Vec<(String, Node)>, Problem> {
        match node.content {
            Content::Map(entries) => Ok(entries),
            Content::List(maps) => {
                let maps: Result<Vec<_>, _> =
                    maps.into_iter().map(|map| self.merged(map)).collect();
                Ok(maps?.concat())
            }
            _ => Err(self.syntax_error(node.line, "`<<` merges only maps")),
        }
    }
}

/// A tree's bytes in memory, and its height.
fn measure(node: &Node) -> (usize, usize) {
    let items = node.items().iter().map(|item| (0, item));
    let entries = node.entries().iter().map(|(key, child)| (key.len(), child));
    let own = NODE_BYTES + node.text().map_or(0, str::len);
    items.chain(entries).fold((own, 0), |(bytes, height), (key_bytes, child)| {
        let (child_bytes, child_height) = measure(child);
        (bytes + key_bytes + child_bytes, height.max(child_height + 1))
    })
}

fn without_marker(text: &str) -> &str {
    text.strip_prefix("---\n").or_else(|| text.strip_prefix("---\r\n")).unwrap_or(text)
}
