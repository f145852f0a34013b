//! `layout` places the boxes and routes the arrows. They are drawn here, with plain attributes
//! that survive sites which strip styles.

use layout::{
    core::{
        base::Orientation,
        format::{ClipHandle, RenderBackend},
        geometry::{Point, Position},
        style::StyleAttr,
    },
    std_shapes::shapes::{Arrow, Element, ShapeKind},
    topo::layout::VisualGraph,
};

use super::{FAINT, INK, Look, Node, Picture, look};

const FONT: &str = "Helvetica, Arial, sans-serif";
/// A generous average, at the sizes used here.
const LETTER_WIDTH: f64 = 7.6;
const BOX_HEIGHT: f64 = 42.0;
const HEADER_HEIGHT: f64 = 50.0;
const MARGIN: f64 = 20.0;
const CRITICAL: &str = "critical";

impl Picture {
    pub fn svg(&self) -> String {
        let (corners, arrows) = self.lay_out();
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

    fn lay_out(&self) -> (Vec<(Point, Point)>, Vec<Route>) {
        if self.nodes.is_empty() {
            return Default::default();
        }
        let direction = Orientation::LeftToRight;
        let mut graph = VisualGraph::new(direction);
        let add = |node: &Node| {
            let width = node.lines.iter().map(|line| width_of(line)).fold(0.0, f64::max);
            let size = Point::new(width + MARGIN, BOX_HEIGHT);
            let mut element =
                Element::create(ShapeKind::new_box(""), StyleAttr::simple(), direction, size);
            let gaps = Point::new(44.0, 16.0);
            element.pos = Position::new(Point::zero(), size, Point::zero(), gaps);
            graph.add_node(element)
        };
        let handles: Vec<_> = self.nodes.iter().map(add).collect();
        for edge in &self.edges {
            let arrow =
                Arrow::simple_with_properties("", if edge.is_critical { CRITICAL } else { "" });
            if let Some((from, to)) = handles.get(edge.from).zip(handles.get(edge.to)) {
                graph.add_edge(arrow, *from, *to);
            }
        }
        let mut routes = Routes::default();
        graph.do_it(false, false, false, &mut routes);
        routes.0.sort_by_key(|(_, is_critical)| *is_critical);
        (handles.iter().map(|handle| graph.pos(*handle).bbox(false)).collect(), routes.0)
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
        r#"<marker id="{id}" markerUnits="userSpaceOnUse" markerWidth="10" markerHeight="8" refX="9" refY="4" orient="auto"><path d="M0 0L10 4L0 8z" fill="{colour}"/></marker>"#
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

/// The first four points are a cubic curve, and each further pair continues it.
fn curve(points: &[Point], is_critical: bool) -> String {
    let step = |(at, point): (usize, &Point)| {
        let command = match at {
            0 => "M",
            1 => "C",
            4.. if at % 2 == 0 => "S",
            _ => " ",
        };
        format!("{command}{:.0} {:.0}", point.x, point.y)
    };
    let path: String = points.iter().enumerate().map(step).collect();
    let (colour, width, head) =
        if is_critical { (INK, 2.5, CRITICAL) } else { (FAINT, 1.0, "plain") };
    format!(
        r#"<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}" marker-end="url(#{head})"/>"#
    )
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// An arrow's points, and whether it is on the critical path.
type Route = (Vec<Point>, bool);

#[derive(Default)]
struct Routes(Vec<Route>);

impl RenderBackend for Routes {
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        _: bool,
        _: (bool, bool),
        _: &StyleAttr,
        properties: Option<String>,
        _: &str,
    ) {
        let points = path.iter().flat_map(|(one, other)| [*one, *other]).collect();
        self.0.push((points, properties.as_deref() == Some(CRITICAL)));
    }

    fn draw_rect(
        &mut self,
        _: Point,
        _: Point,
        _: &StyleAttr,
        _: Option<String>,
        _: Option<ClipHandle>,
    ) {
    }

    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_text(&mut self, _: Point, _: &str, _: &StyleAttr) {}

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}
