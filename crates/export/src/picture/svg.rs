//! Drawn with plain attributes, which survive sites that strip styles.

use layout::core::geometry::Point;

use super::{FAINT, INK, Look, Node, Picture, look, placement::Placement};

const FONT: &str = "Helvetica, Arial, sans-serif";
/// A generous average, at the sizes used here.
const LETTER_WIDTH: f64 = 7.6;
const BOX_HEIGHT: f64 = 42.0;
const HEADER_HEIGHT: f64 = 50.0;
const MARGIN: f64 = 20.0;
const CRITICAL: &str = "critical";

impl Picture {
    pub fn svg(&self) -> String {
        let widest = self.nodes.iter().flat_map(|node| &node.lines).map(|line| width_of(line));
        let size = Point::new(widest.fold(0.0, f64::max) + MARGIN, BOX_HEIGHT);
        let Placement { corners, arrows } = Placement::new(self, size);
        let ends =
            corners.iter().map(|(_, end)| end).chain(arrows.iter().flat_map(|(path, _)| path));
        let least = Point::new(width_of(&self.title).max(540.0), 0.0);
        let size = ends.fold(least, |size, end| Point::new(size.x.max(end.x), size.y.max(end.y)));
        let (width, height) = ((size.x + MARGIN).ceil(), (size.y + HEADER_HEIGHT + MARGIN).ceil());
        let mut lines = vec![
            format!(
                r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="{FONT}" font-size="12" fill="{INK}">"#
            ),
            format!("<defs>{}{}</defs>", arrowhead("plain", FAINT), arrowhead(CRITICAL, INK)),
            r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
            format!(
                r#"<text x="{MARGIN}" y="28" font-size="15" font-weight="bold">{}</text>"#,
                escaped(&self.title)
            ),
        ];
        lines.extend(self.legend());
        lines.push(format!(r#"<g transform="translate(0 {HEADER_HEIGHT})">"#));
        lines.extend(arrows.iter().map(|(path, is_critical)| curve(path, *is_critical)));
        lines.extend(self.nodes.iter().zip(corners).map(|(node, corners)| boxed(node, corners)));
        lines.join("\n") + "\n</g>\n</svg>"
    }

    fn legend(&self) -> Vec<String> {
        let (mut lines, mut x) = (Vec::new(), MARGIN);
        for Look { name, fill, stroke } in self.actions().into_iter().map(look) {
            lines.push(format!(r#"<rect x="{x}" y="38" width="12" height="12" rx="3" fill="{fill}" stroke="{stroke}"/><text x="{}" y="48">{name}</text>"#, x + 17.0));
            x += 76.0;
        }
        if self.nodes.iter().any(|node| node.is_critical) {
            lines.push(format!(r#"<path d="M{x} 44h22" stroke="{INK}" stroke-width="2.5"/><text x="{}" y="48">critical path</text>"#, x + 28.0));
        }
        lines
    }
}

fn width_of(text: &str) -> f64 {
    text.chars().count() as f64 * LETTER_WIDTH
}

fn arrowhead(id: &str, colour: &str) -> String {
    format!(
        r#"<marker id="{id}" markerUnits="userSpaceOnUse" markerWidth="10" markerHeight="8" refX="9" refY="4" orient="0"><path d="M0 0L10 4L0 8z" fill="{colour}"/></marker>"#
    )
}

fn boxed(node: &Node, (start, end): (Point, Point)) -> String {
    let Look { fill, stroke, .. } = look(node.action);
    let [what, subject] = node.lines.each_ref().map(|line| escaped(line));
    let (width, weight) = (end.x - start.x, if node.is_critical { 2.5 } else { 1.0 });
    let (x, y, middle) = (start.x, start.y, width / 2.0);
    format!(
        r#"<g transform="translate({x:.0} {y:.0})" text-anchor="middle"><rect width="{width:.0}" height="{BOX_HEIGHT}" rx="6" fill="{fill}" stroke="{stroke}" stroke-width="{weight}"/><text x="{middle:.0}" y="17" font-weight="bold">{what}</text><text x="{middle:.0}" y="33">{subject}</text></g>"#
    )
}

/// Leaves and reaches each point level.
fn curve(points: &[Point], is_critical: bool) -> String {
    let start = points.first().map(|start| format!("M{:.0} {:.0}", start.x, start.y));
    let step = |(from, to): (&Point, &Point)| {
        let middle = f64::midpoint(from.x, to.x);
        format!("C{middle:.0} {:.0} {middle:.0} {:.0} {:.0} {:.0}", from.y, to.y, to.x, to.y)
    };
    let steps = points.iter().zip(points.iter().skip(1)).map(step);
    let path: String = start.into_iter().chain(steps).collect();
    let (colour, width, head) =
        if is_critical { (INK, 2.5, CRITICAL) } else { (FAINT, 1.0, "plain") };
    format!(
        r#"<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}" marker-end="url(#{head})"/>"#
    )
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
