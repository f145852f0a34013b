//! The `filter` parameter, in both of its syntaxes: `name eq pre.*` and `labels.k = v`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{
    error::{Error, Result},
    json::find,
};

const DEEPEST: usize = 16;

static COMPARISON: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^([\w.-]+)(?:\s+(eq|ne)\s+|\s*(!=|=|:|<|>)\s*)").ok());

#[derive(Debug)]
pub enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Not(Box<Filter>),
    Matches(String, Regex),
    Ordered(String, std::cmp::Ordering, String),
}

impl Filter {
    pub fn parse(text: &str) -> Result<Self> {
        let mut parser = Parser { rest: text, patterns: false, comparisons: false };
        match parser.all(0) {
            Some(filter) if parser.rest.is_empty() && !(parser.patterns && parser.comparisons) => {
                Ok(filter)
            }
            _ => Err(Error::invalid("filter", &text.into(), "Invalid list filter expression.")),
        }
    }

    /// False only if nothing with this name can be accepted.
    pub fn allows_name(&self, name: &str) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.allows_name(name)),
            Self::Any(parts) => parts.iter().any(|part| part.allows_name(name)),
            Self::Matches(field, pattern) if field == "name" => pattern.is_match(name),
            _ => true,
        }
    }

    pub fn accepts(&self, item: &Value) -> bool {
        let any = |field: &str, test: &dyn Fn(&str) -> bool| {
            find(item, field)
                .into_iter()
                .any(|value| value.as_str().map_or_else(|| test(&value.to_string()), test))
        };
        match self {
            Self::All(parts) => parts.iter().all(|part| part.accepts(item)),
            Self::Any(parts) => parts.iter().any(|part| part.accepts(item)),
            Self::Not(part) => !part.accepts(item),
            Self::Matches(field, pattern) => any(field, &|value| pattern.is_match(value)),
            Self::Ordered(field, order, bound) => any(field, &|value| value.cmp(bound) == *order),
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
    patterns: bool,
    comparisons: bool,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, word: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(word).map(|rest| self.rest = rest).is_some()
    }

    /// `AND` and `OR` belong to the comparison syntax.
    fn keyword(&mut self, word: &str) -> bool {
        let found = self.eat(word);
        self.comparisons |= found;
        found
    }

    fn all(&mut self, depth: usize) -> Option<Filter> {
        let mut parts = Vec::new();
        while self.keyword("AND ") || !(self.rest.is_empty() || self.rest.starts_with(')')) {
            let mut choices = vec![self.term(depth)?];
            while self.keyword("OR ") {
                choices.push(self.term(depth)?);
            }
            parts.push(Filter::Any(choices));
        }
        Some(Filter::All(parts))
    }

    fn term(&mut self, depth: usize) -> Option<Filter> {
        if self.eat("(") {
            let inner = (depth < DEEPEST).then(|| self.all(depth + 1))??;
            return self.eat(")").then_some(inner);
        }
        let found = COMPARISON.as_ref()?.captures(self.rest)?;
        let field = found.get(1)?.as_str().to_owned();
        let operator = found.get(2).or(found.get(3))?.as_str();
        self.rest = self.rest.get(found.get(0)?.end()..)?;
        let is_pattern = found.get(2).is_some();
        self.patterns |= is_pattern;
        self.comparisons |= !is_pattern;
        let literal = self.literal()?;
        let pattern = match (operator, literal.strip_suffix('*')) {
            ("<", _) => {
                return Some(Filter::Ordered(field, std::cmp::Ordering::Less, literal.into()));
            }
            (">", _) => {
                return Some(Filter::Ordered(field, std::cmp::Ordering::Greater, literal.into()));
            }
            ("eq" | "ne", _) => literal.to_owned(),
            (_, Some(prefix)) => regex::escape(prefix) + ".*",
            (_, None) => regex::escape(literal),
        };
        let matches = Filter::Matches(field, Regex::new(&format!("^(?:{pattern})$")).ok()?);
        Some(if ["ne", "!="].contains(&operator) { Filter::Not(matches.into()) } else { matches })
    }

    fn literal(&mut self) -> Option<&'a str> {
        if let Some(quote) = self.rest.chars().next().filter(|first| ['"', '\''].contains(first)) {
            let (literal, rest) = self.rest.get(1..)?.split_once(quote)?;
            self.rest = rest;
            return Some(literal);
        }
        let mut open = 0;
        let end = self.rest.find(|letter: char| {
            open += i32::from(letter == '(') - i32::from(letter == ')');
            open < 0 || letter.is_whitespace()
        });
        let (literal, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        (!literal.is_empty()).then_some(literal)
    }
}
