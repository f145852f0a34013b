//! Puts boxes of one size in columns, and leads the arrows between them.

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

use super::Picture;

const GUTTER: f64 = 64.0;
const ROW_GAP: f64 = 18.0;

#[derive(Default)]
pub(super) struct Placement {
    /// Each node's top left and bottom right.
    pub corners: Vec<(Point, Point)>,
    /// Each arrow's points, and whether it is on the critical path.
    pub arrows: Vec<(Vec<Point>, bool)>,
}

impl Placement {
    pub fn new(picture: &Picture, size: Point) -> Self {
        if picture.nodes.is_empty() {
            return Self::default();
        }
        let direction = Orientation::LeftToRight;
        let mut graph = VisualGraph::new(direction);
        let add = |_| {
            let mut element =
                Element::create(ShapeKind::new_box(""), StyleAttr::simple(), direction, size);
            element.pos =
                Position::new(Point::zero(), size, Point::zero(), Point::new(GUTTER, ROW_GAP));
            graph.add_node(element)
        };
        let handles: Vec<_> = picture.nodes.iter().map(add).collect();
        for (at, edge) in picture.edges.iter().enumerate() {
            if let Some((from, to)) = handles.get(edge.from).zip(handles.get(edge.to)) {
                graph.add_edge(Arrow::simple_with_properties("", at.to_string()), *from, *to);
            }
        }
        let mut routes = Routes::default();
        graph.do_it(false, false, false, &mut routes);
        let corners: Vec<_> = handles.iter().map(|handle| graph.pos(*handle).bbox(false)).collect();

        let arrow = |(at, bends): &(usize, Vec<Point>)| {
            let edge = picture.edges.get(*at)?;
            let (from, to) = (corners.get(edge.from)?.1, corners.get(edge.to)?.0);
            let start = Point::new(from.x, from.y - size.y / 2.0);
            let end = Point::new(to.x, to.y + size.y / 2.0);
            Some((between_boxes(start, bends, end, size.x, &corners), edge.is_critical))
        };
        let mut arrows: Vec<_> = routes.0.iter().filter_map(arrow).collect();
        arrows.sort_by_key(|(_, is_critical)| *is_critical);
        Self { corners, arrows }
    }
}

/// `layout` lets arrows pass behind boxes, where they seem to start or end. These cross each
/// column level and in a gap, as near as they can to its route.
fn between_boxes(
    start: Point,
    bends: &[Point],
    end: Point,
    width: f64,
    boxes: &[(Point, Point)],
) -> Vec<Point> {
    let mut points = vec![start];
    let columns = std::iter::successors(Some(start.x + GUTTER), |left| Some(left + width + GUTTER));
    for left in columns.take_while(|left| left + width < end.x) {
        let distance = |bend: &Point| (bend.x - left - width / 2.0).abs();
        let nearest = bends.iter().min_by(|one, other| distance(one).total_cmp(&distance(other)));
        let y = nearest.map_or(start.y, |bend| bend.y);
        let clearance = ROW_GAP / 2.0;
        let column = boxes.iter().filter(|(corner, _)| (corner.x - left).abs() < width / 2.0);
        let mut spans = column.map(|(top, bottom)| (top.y - clearance, bottom.y + clearance));
        let y = match spans.find(|(top, bottom)| (*top..*bottom).contains(&y)) {
            Some((top, bottom)) if y - top < bottom - y => top,
            Some((_, bottom)) => bottom,
            None => y,
        };
        points.extend([Point::new(left, y), Point::new(left + width, y)]);
    }
    points.push(end);
    points
}

/// The points that each edge passes, by the edge's index.
#[derive(Default)]
struct Routes(Vec<(usize, Vec<Point>)>);

impl RenderBackend for Routes {
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        _: bool,
        _: (bool, bool),
        _: &StyleAttr,
        index: Option<String>,
        _: &str,
    ) {
        let bends = path.iter().skip(1).map(|(_, point)| *point).collect();
        self.0.extend(index.and_then(|index| index.parse().ok()).map(|index| (index, bends)));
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
