//! Algorithms on any graph, so that they serve the reversed graph, the call graph and an engine's segments too.

use index_vec::{Idx, IndexVec, index_vec};
use smallvec::SmallVec;

index_vec::define_index_type! {
    struct Node = u32;
}

/// The nodes that `root` reaches, each before its successors unless the edge closes a cycle.
pub(crate) fn reverse_postorder<N: Idx, I: Iterator<Item = N>>(
    root: N,
    nodes: usize,
    successors: impl Fn(N) -> I,
) -> Vec<N> {
    let mut seen: IndexVec<N, bool> = index_vec![false; nodes];
    let mut order = Vec::new();
    let mut path = vec![(root, successors(root))];
    seen[root] = true;
    while let Some((node, rest)) = path.last_mut() {
        match rest.find(|&next| !std::mem::replace(&mut seen[next], true)) {
            Some(next) => path.push((next, successors(next))),
            None => {
                order.push(*node);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

/// For each node, those that its edges lead to, or those that they come from.
pub(crate) type Neighbours<N> = IndexVec<N, SmallVec<[N; 2]>>;

/// The same graph with every edge turned round.
fn reversed<N: Idx, I: Iterator<Item = N>>(nodes: usize, neighbours: impl Fn(N) -> I) -> Neighbours<N> {
    let mut reversed: Neighbours<N> = index_vec![SmallVec::new(); nodes];
    for node in (0..nodes).map(N::from_usize) {
        neighbours(node).for_each(|other| reversed[other].push(node));
    }
    reversed
}

/// Of `nodes` that are numbered from 0, marks those on a path from one chosen node to another, or to itself. With the
/// heads of loops chosen, those are all that may be in a loop.
pub fn between<I: Iterator<Item = usize>>(
    nodes: usize,
    is_chosen: impl Fn(usize) -> bool,
    successors: impl Fn(usize) -> I,
) -> Vec<bool> {
    let chosen: Vec<Node> = (0..nodes).filter(|&node| is_chosen(node)).map(Node::new).collect();
    if chosen.is_empty() {
        return vec![false; nodes];
    }
    let successors = |node: Node| successors(node.index()).map(Node::new);
    let after = reached(nodes, &chosen, successors);
    let before = leading_to(nodes, &chosen, successors);
    after.iter().zip(&before).map(|(&after, &before)| after && before).collect()
}

/// Marks the `ends`, and every node that leads to one.
pub(crate) fn leading_to<N: Idx, I: Iterator<Item = N>>(
    nodes: usize,
    ends: &[N],
    successors: impl Fn(N) -> I,
) -> IndexVec<N, bool> {
    let predecessors = reversed(nodes, successors);
    reached(nodes, ends, |node| predecessors[node].iter().copied())
}

/// Marks the `starts`, and every node that they lead to.
fn reached<N: Idx, I: Iterator<Item = N>>(
    nodes: usize,
    starts: &[N],
    neighbours: impl Fn(N) -> I,
) -> IndexVec<N, bool> {
    let mut is_reached = index_vec![false; nodes];
    let mut pending = starts.to_vec();
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut is_reached[node], true) {
            pending.extend(neighbours(node));
        }
    }
    is_reached
}

/// Immediate dominators, by Georgiadis's semi-NCA algorithm, whose time does not grow with the nesting of loops. The
/// root is its own; a node that the root does not reach has none.
pub(crate) fn dominators<N: Idx, I: Iterator<Item = N>>(
    root: N,
    nodes: usize,
    predecessors: impl Fn(N) -> I,
) -> IndexVec<N, Option<N>> {
    // The rest works on the nodes' numbers in a depth-first preorder.
    let successors = reversed(nodes, &predecessors);
    let mut numbers: IndexVec<N, Option<usize>> = index_vec![None; nodes];
    let mut preorder = Vec::new();
    let mut parent = Vec::new();
    let mut pending = vec![(root, 0)];
    while let Some((node, from)) = pending.pop() {
        if numbers[node].is_none() {
            numbers[node] = Some(preorder.len());
            pending.extend(successors[node].iter().map(|&next| (next, preorder.len())));
            preorder.push(node);
            parent.push(from);
        }
    }

    // A node's semidominator is the earliest node with a path to it through later nodes only. For a finished node,
    // `least` holds the earliest semidominator on the tree's path from it up to, but not including, its `shortcut`.
    let mut semidominator: Vec<usize> = (0..preorder.len()).collect();
    let mut least = semidominator.clone();
    let mut shortcut = parent.clone();
    let mut path = Vec::new();
    for node in (1..preorder.len()).rev() {
        for source in predecessors(preorder[node]).filter_map(|source| numbers[source]) {
            let upwards = std::iter::successors(Some(source), |&link| Some(shortcut[link]));
            path.extend(upwards.take_while(|&link| shortcut[link] > node));
            for link in path.drain(..).rev() {
                let above = shortcut[link];
                least[link] = least[link].min(least[above]);
                shortcut[link] = shortcut[above];
            }
            semidominator[node] = semidominator[node].min(least[source]);
        }
        least[node] = semidominator[node];
    }

    // Its dominator is the nearest one of its parent's that comes no later than that.
    let mut dominator = parent;
    for node in 1..preorder.len() {
        while dominator[node] > semidominator[node] {
            dominator[node] = dominator[dominator[node]];
        }
    }
    numbers.iter().map(|number| number.map(|number| preorder[dominator[number]])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dominator_is_a_node_whose_removal_cuts_the_way() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let nodes = random.usize(1..14);
            let mut pick = || Node::new(random.usize(..nodes));
            let edges: IndexVec<Node, [Node; 2]> = (0..nodes).map(|_| [pick(), pick()]).collect();
            let root = Node::new(0);
            let predecessors = reversed(nodes, |node: Node| edges[node].into_iter());
            let dominator = dominators(root, nodes, |node| predecessors[node].iter().copied());
            let without = |cut| reached(nodes, &[root], |node| edges[node].into_iter().filter(move |_| node != cut));
            for (node, is_reachable) in without(edges.next_idx()).into_iter_enumerated() {
                assert_eq!(dominator[node].is_some(), is_reachable, "{edges:?}");
                let above = |&link: &Node| dominator[link].filter(|_| link != root);
                let mut chain: Vec<Node> = std::iter::successors(above(&node), above).collect();
                chain.sort_unstable();
                let cutting: Vec<Node> = edges.indices().filter(|&cut| is_reachable && !without(cut)[node]).collect();
                assert_eq!(chain, cutting, "{node:?} in {edges:?}");
            }
        }
    }

    #[test]
    fn what_lies_before_or_after_all_chosen_nodes_is_not_between_them() {
        let edges: [&[usize]; 6] = [&[1], &[2], &[1, 3], &[4], &[4, 5], &[]];
        let marks = between(edges.len(), |node| node == 1 || node == 4, |node| edges[node].iter().copied());
        assert_eq!(marks, [false, true, true, true, true, false]);
    }
}
