//! Reads the edges out of the tasks' fields and puts the tasks in order.

use std::collections::BTreeSet;

use super::{PlanError, Refusal, order};
use crate::{Field, Graph, Key, erased, graph::Node, value};

const BUILDER_FAULT: &str = "this is a fault in cloudup; please report it with the manifests";

pub(super) struct Task<'a> {
    pub node: &'a Node,
    /// Its index in the graph, which `needs` also uses.
    pub index: usize,
    pub fields: Vec<Field>,
    pub references: BTreeSet<Key>,
    pub needs: Vec<usize>,
}

pub(super) fn in_order(graph: &Graph) -> Result<Vec<Task<'_>>, PlanError> {
    if let Some(key) = graph.repeated.first() {
        return Err(Refusal::new(format!("two tasks are both {key}"), BUILDER_FAULT).into());
    }
    let tasks = graph.nodes.iter().enumerate().map(|(index, node)| read(graph, index, node));
    let mut tasks = tasks.collect::<Result<Vec<_>, _>>()?;
    for (index, node) in graph.nodes.iter().enumerate() {
        for later in node.before.iter().filter_map(|key| graph.index.get(key)) {
            tasks[*later].needs.push(index);
        }
    }
    let needs = tasks.iter().map(|task| task.needs.as_slice());
    let order = order::sorted(needs, |at| graph.nodes[at].key.to_string())?;
    let mut tasks: Vec<Option<Task<'_>>> = tasks.into_iter().map(Some).collect();
    Ok(order.into_iter().filter_map(|at| tasks[at].take()).collect())
}

fn read<'a>(graph: &Graph, index: usize, node: &'a Node) -> Result<Task<'a>, Refusal> {
    let fields = node.spec.as_ref().map(|spec| spec.all_fields()).unwrap_or_default();
    let references: BTreeSet<Key> = erased::references(&fields).into_iter().collect();
    let needs = references.iter().chain(&node.after).filter(|key| !graph.kept.contains(key));
    let needs = needs.map(|key| {
        let missing = || format!("{} refers to {key}, which has no task", node.key);
        graph.index.get(key).copied().ok_or_else(|| Refusal::new(missing(), BUILDER_FAULT))
    });
    let needs = needs.collect::<Result<_, _>>()?;
    Ok(Task { node, index, fields, references, needs })
}

pub(super) fn label_keys(tasks: &[Task<'_>]) -> impl Iterator<Item = String> {
    let mut keys = BTreeSet::new();
    for field in tasks.iter().flat_map(|task| &task.fields) {
        value::walk(&field.value, &mut |marker, inner| {
            if marker == value::LABELS {
                keys.extend(inner.as_object().into_iter().flat_map(|labels| labels.keys()));
            }
        });
    }
    keys.into_iter().cloned()
}
