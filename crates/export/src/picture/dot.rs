use super::{FAINT, INK, Look, Picture, look};

impl Picture {
    /// For Graphviz.
    pub fn dot(&self) -> String {
        let mut lines = vec![
            "digraph plan {".to_owned(),
            format!(
                "  label=\"{}\" labelloc=t rankdir=LR fontname=Helvetica",
                escaped(&self.title)
            ),
            "  node [shape=box style=\"rounded,filled\" fontname=Helvetica fontsize=11]".to_owned(),
        ];
        for (at, node) in self.nodes.iter().enumerate() {
            let Look { fill, stroke, .. } = look(node.action);
            let label = node.lines.each_ref().map(|line| escaped(line)).join("\\n");
            let width = if node.is_critical { 3 } else { 1 };
            lines.push(format!("  n{at} [label=\"{label}\" fillcolor=\"{fill}\" color=\"{stroke}\" penwidth={width}]"));
        }
        for edge in &self.edges {
            let (colour, width) = if edge.is_critical { (INK, 3) } else { (FAINT, 1) };
            lines.push(format!(
                "  n{} -> n{} [color=\"{colour}\" penwidth={width}]",
                edge.from, edge.to
            ));
        }
        lines.join("\n") + "\n}"
    }
}

fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
