//! A plan as a picture: a box for each set of like steps, and an arrow for each wait.

mod dot;
mod fold;
mod mermaid;
mod placement;
mod svg;

use cloudup_engine::{Action, Plan};

pub struct Picture {
    title: String,
    /// Each comes after all that it waits for.
    nodes: Vec<Node>,
    edges: Vec<Edge>,
}

struct Node {
    action: Action,
    /// What is done, and to what.
    lines: [String; 2],
    is_critical: bool,
}

struct Edge {
    from: usize,
    to: usize,
    is_critical: bool,
}

struct Look {
    name: &'static str,
    fill: &'static str,
    stroke: &'static str,
}

const INK: &str = "#1f2328";
const FAINT: &str = "#9aa4ae";

fn look(action: Action) -> Look {
    let (name, fill, stroke) = match action {
        Action::Create => ("create", "#dafbe1", "#1a7f37"),
        Action::Update => ("update", "#fff8c5", "#9a6700"),
        Action::Replace => ("replace", "#f3e3ff", "#8250df"),
        Action::Delete => ("delete", "#ffe1de", "#cf222e"),
        Action::Held => ("held", "#eff2f5", "#59636e"),
    };
    Look { name, fill, stroke }
}

impl Picture {
    pub fn new(cluster: &str, plan: &Plan) -> Self {
        let (nodes, edges) = fold::fold(plan);
        let title = match plan.changes.len() {
            0 => format!("{cluster}: no changes"),
            1 => format!("{cluster}: 1 change"),
            count => format!("{cluster}: {count} changes"),
        };
        Self { title: printable(&title), nodes, edges }
    }

    /// The actions that the picture shows, each once.
    fn actions(&self) -> std::collections::BTreeSet<Action> {
        self.nodes.iter().map(|node| node.action).collect()
    }
}

fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_break_out_of_its_box() {
        let name = "a\"]; x\\\" <script>&%%{init}";
        let node =
            Node { action: Action::Delete, lines: ["-".into(), name.into()], is_critical: true };
        let picture = Picture { title: name.into(), nodes: vec![node], edges: Vec::new() };
        assert!(picture.svg().contains(">a&quot;]; x\\&quot; &lt;script&gt;&amp;%%{init}<"));
        assert!(picture.dot().contains(r#"\na\"]; x\\\" <script>&amp;%%{init}""#));
        assert!(!picture.mermaid().contains(['\\', '&', '%', '{']));
        assert_eq!(picture.mermaid().matches('"').count(), 2);
    }
}
