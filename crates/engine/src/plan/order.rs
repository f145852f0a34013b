//! Topological order, with the cycle spelled out when there is none.

use itertools::Itertools;
use petgraph::{
    algo::{astar, kosaraju_scc, toposort},
    graph::{DiGraph, NodeIndex},
};

use super::Refusal;

/// Orders the items so that each follows all that it needs.
pub(super) fn sorted<'a>(
    needs: impl ExactSizeIterator<Item = &'a [usize]>,
    name: impl Fn(usize) -> String,
) -> Result<Vec<usize>, Refusal> {
    let mut graph = DiGraph::<(), ()>::new();
    for _ in 0..needs.len() {
        graph.add_node(());
    }
    for (item, needed) in needs.enumerate() {
        for first in needed {
            graph.add_edge(NodeIndex::new(item), NodeIndex::new(*first), ());
        }
    }
    match toposort(&graph, None) {
        Ok(order) => Ok(order.into_iter().rev().map(NodeIndex::index).collect()),
        Err(_) => {
            let cycle = cycle(&graph).into_iter().map(|node| name(node.index())).join(" → ");
            Err(Refusal::new("these resources wait for each other", "make the change in two steps")
                .with([cycle]))
        }
    }
}

/// One cycle, with its first node repeated at the end.
fn cycle(graph: &DiGraph<(), ()>) -> Vec<NodeIndex> {
    let around = |component: Vec<NodeIndex>| {
        let start = *component.iter().min()?;
        let next = graph.neighbors(start).find(|next| component.contains(next))?;
        let (_, path) = astar(graph, next, |node| node == start, |_| 1, |_| 0)?;
        Some([start].into_iter().chain(path).collect())
    };
    kosaraju_scc(graph).into_iter().find_map(around).unwrap_or_default()
}
