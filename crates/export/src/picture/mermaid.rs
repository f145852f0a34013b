use super::{INK, Look, Picture, look};

impl Picture {
    /// For Markdown that renders Mermaid, as pull requests do.
    pub fn mermaid(&self) -> String {
        let mut lines = vec!["flowchart LR".to_owned()];
        if self.nodes.is_empty() {
            lines.push(format!("  title[\"{}\"]", escaped(&self.title)));
        }
        for (at, node) in self.nodes.iter().enumerate() {
            let label = node.lines.each_ref().map(|line| escaped(line)).join("<br>");
            lines.push(format!("  n{at}(\"{label}\"):::{}", look(node.action).name));
            lines.extend(node.is_critical.then(|| format!("  style n{at} stroke-width:3px")));
        }
        for edge in &self.edges {
            let arrow = if edge.is_critical { "==>" } else { "-->" };
            lines.push(format!("  n{} {arrow} n{}", edge.from, edge.to));
        }
        for Look { name, fill, stroke } in self.actions().into_iter().map(look) {
            lines.push(format!("  classDef {name} fill:{fill},stroke:{stroke},color:{INK}"));
        }
        lines.join("\n")
    }
}

/// A label is read as Markdown and as HTML, where even a leading sign would start a list.
fn escaped(text: &str) -> String {
    let one = |(at, c): (usize, char)| {
        let is_plain = c.is_alphanumeric() || !c.is_ascii() || (at > 0 && " -.,/".contains(c));
        if is_plain { c.to_string() } else { format!("#{};", u32::from(c)) }
    };
    text.char_indices().map(one).collect()
}
