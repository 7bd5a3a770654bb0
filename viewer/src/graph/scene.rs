//! A model, laid out: what is drawn and where, but not in which colour.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, Hash, Hasher};

use egui::{Pos2, Rect, Vec2, vec2};
use foldhash::fast::FixedState;
use kernelgraph_wgpu::capture::{EdgeKind, Lifetime, NodeIndex, ResourceIndex};

use super::index::RectIndex;
use crate::layout::{Direction, Route, Spacing, layout};
use crate::lists::Lists;
use crate::model::{GroupIndex, Item, Model};

/// An input with more readers than this, such as shared constants, would hide the graph behind
/// its edges, and is not drawn.
const MOST_READERS: usize = 24;
/// With more vertices than this, nodes have one line of text, so that more can be read at once.
const MOST_ROOMY: usize = 60;
pub const FRAME_TITLE_HEIGHT: f32 = 20.0;
const FRAME_PADDING: f32 = 9.0;

/// The user's choices that move things.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Arrangement {
    /// The paths of the groups that are drawn as one box.
    pub collapsed: BTreeSet<String>,
    pub hide_pruned: bool,
    pub direction: Option<Direction>,
}

impl Arrangement {
    /// Equal for two models and arrangements that give the same scene.
    pub fn key(&self, model: &Model) -> u64 {
        let mut hasher = FixedState::default().build_hasher();
        (self, model.structure).hash(&mut hasher);
        let is_inner = |output: &&ResourceIndex| !model.is_final[output.0];
        model
            .outputs
            .iter()
            .filter(is_inner)
            .for_each(|it| it.hash(&mut hasher));
        if self.hide_pruned {
            model.outputs.hash(&mut hasher);
            model
                .capture
                .nodes
                .iter()
                .for_each(|node| node.is_live().hash(&mut hasher));
        }
        hasher.finish()
    }
}

/// A node, a collapsed group, or a resource that goes in or comes out.
pub struct Vertex {
    pub item: Item,
    pub rect: Rect,
    /// It is a resource as it is before the run.
    pub is_input: bool,
    /// Its group's name is on a frame around it.
    pub framed: bool,
}

/// All the edges from one vertex to another.
pub struct Link {
    pub from: usize,
    pub to: usize,
    /// The kind that says most: data flow before ordering.
    pub kind: EdgeKind,
    pub resource: Option<ResourceIndex>,
    /// How many more resources it carries.
    pub others: usize,
    pub route: Route,
}

impl Link {
    /// Data reaches the first nodes of a block through the block's own node.
    pub fn carries_data(&self) -> bool {
        matches!(self.kind, EdgeKind::ReadAfterWrite | EdgeKind::Block)
    }
}

/// The box around an open group.
pub struct Frame {
    pub group: GroupIndex,
    pub rect: Rect,
}

pub struct Scene {
    pub key: u64,
    pub direction: Direction,
    pub bounds: Rect,
    pub vertices: Vec<Vertex>,
    pub links: Vec<Link>,
    pub frames: Vec<Frame>,
    /// The kinds of link that occur.
    pub kinds: BTreeSet<EdgeKind>,
    /// The vertex that shows each node, or its collapsed group.
    pub vertex_of: Vec<Option<usize>>,
    pub outgoing: Lists,
    pub incoming: Lists,
    pub vertex_index: RectIndex,
    /// Holds no direct link: those are drawn only when an end is in view.
    pub link_index: RectIndex,
    pub frame_index: RectIndex,
}

impl Scene {
    pub fn new(model: &Model, arrangement: &Arrangement) -> Self {
        let mut parts = Parts::default();
        parts.add_nodes(model, arrangement);
        parts.add_edges(model, arrangement);
        parts.add_resources(model, arrangement);
        let Parts {
            mut vertices,
            vertex_of,
            links,
        } = parts;
        let mut links = merge(links);

        let compact = vertices.len() > MOST_ROOMY;
        let sizes: Vec<Vec2> = vertices
            .iter()
            .map(|vertex| size(model, vertex.item, compact))
            .collect();
        let ends: Vec<_> = links.iter().map(|link| (link.from, link.to)).collect();
        let framed = vertices
            .iter()
            .any(|vertex| enclosing(model, vertex.item).is_some());
        let drawn = layout(
            &sizes,
            &ends,
            arrangement.direction,
            Spacing { framed, compact },
        );
        vertices
            .iter_mut()
            .zip(drawn.rects)
            .for_each(|(vertex, rect)| vertex.rect = rect);
        links
            .iter_mut()
            .zip(drawn.routes)
            .for_each(|(link, route)| link.route = route);

        let vertex_index = RectIndex::new(vertices.iter().map(|vertex| vertex.rect).enumerate());
        let frames = frames(model, &mut vertices, &vertex_index);
        let routed = links
            .iter()
            .enumerate()
            .filter(|(_, link)| !link.route.direct);
        let bounds = Rect::from_min_size(Pos2::ZERO, drawn.size);
        Self {
            key: arrangement.key(model),
            direction: drawn.direction,
            bounds: frames
                .iter()
                .fold(bounds, |bounds, frame| bounds.union(frame.rect))
                .expand(16.0),
            outgoing: Lists::new(
                vertices.len(),
                ends.iter().enumerate().map(|(at, end)| (end.0, at)),
            ),
            incoming: Lists::new(
                vertices.len(),
                ends.iter().enumerate().map(|(at, end)| (end.1, at)),
            ),
            link_index: RectIndex::new(
                routed.map(|(at, link)| (at, Rect::from_points(&link.route.points))),
            ),
            frame_index: RectIndex::new(frames.iter().map(|frame| frame.rect).enumerate()),
            kinds: links.iter().map(|link| link.kind).collect(),
            vertex_index,
            vertices,
            links,
            frames,
            vertex_of,
        }
    }

    /// The vertices that stand for an item, or that use it.
    pub fn vertices_of(&self, model: &Model, item: Item) -> Vec<usize> {
        let nodes = match item {
            Item::Node(node) => return Vec::from_iter(self.vertex_of[node.0]),
            Item::Group(group) => (0..self.vertex_of.len())
                .filter(|&node| model.groups.contains(group, node))
                .collect(),
            Item::Resource(resource) => model.users[resource.0].to_vec(),
            Item::Kernel(kernel) => model.launches[kernel.0].to_vec(),
            Item::Dispatch(at) => model.capture.dispatches[at]
                .nodes
                .iter()
                .map(|node| node.0)
                .collect(),
        };
        let own = (0..self.vertices.len()).filter(|&at| self.vertices[at].item == item);
        own.chain(nodes.iter().filter_map(|&node| self.vertex_of[node]))
            .collect()
    }

    /// What lies at a point: a vertex, or the title of a frame.
    pub fn item_at(&self, point: Pos2) -> Option<Item> {
        let spot = Rect::from_pos(point);
        let vertex = self
            .vertex_index
            .within(spot)
            .next()
            .map(|at| self.vertices[at].item);
        let mut frames = self.frame_index.within(spot).map(|at| &self.frames[at]);
        vertex.or_else(|| {
            Some(Item::Group(
                frames
                    .find(|frame| point.y < frame.rect.top() + FRAME_TITLE_HEIGHT + 4.0)?
                    .group,
            ))
        })
    }
}

#[derive(Default)]
struct Parts {
    vertices: Vec<Vertex>,
    vertex_of: Vec<Option<usize>>,
    links: Vec<Link>,
}

impl Parts {
    fn vertex(&mut self, item: Item, is_input: bool) -> usize {
        self.vertices.push(Vertex {
            item,
            rect: Rect::ZERO,
            is_input,
            framed: false,
        });
        self.vertices.len() - 1
    }

    fn link(&mut self, from: usize, to: usize, kind: EdgeKind, resource: Option<ResourceIndex>) {
        if from != to {
            self.links.push(Link {
                from,
                to,
                kind,
                resource,
                others: 0,
                route: Route::default(),
            });
        }
    }

    fn add_nodes(&mut self, model: &Model, arrangement: &Arrangement) {
        let mut shown_as: Vec<Option<GroupIndex>> = Vec::new();
        for (at, group) in model.groups.list.iter().enumerate() {
            let own = || {
                arrangement
                    .collapsed
                    .contains(&group.path)
                    .then_some(GroupIndex(at))
            };
            shown_as.push(
                group
                    .parent
                    .and_then(|parent| shown_as[parent.0])
                    .or_else(own),
            );
        }
        let mut group_vertex = vec![None; shown_as.len()];
        for (at, node) in model.capture.nodes.iter().enumerate() {
            let vertex = match model.groups.of_node[at].and_then(|group| shown_as[group.0]) {
                _ if arrangement.hide_pruned && !node.is_live() => None,
                Some(group) => Some(
                    *group_vertex[group.0]
                        .get_or_insert_with(|| self.vertex(Item::Group(group), false)),
                ),
                None => Some(self.vertex(Item::Node(NodeIndex(at)), false)),
            };
            self.vertex_of.push(vertex);
        }
    }

    fn add_edges(&mut self, model: &Model, arrangement: &Arrangement) {
        let capture = &model.capture;
        for edge in if arrangement.hide_pruned {
            &capture.live_edges
        } else {
            &capture.edges
        } {
            if let (Some(from), Some(to)) = (self.vertex_of[edge.from.0], self.vertex_of[edge.to.0])
            {
                self.link(from, to, edge.kind, edge.resource);
            }
        }
    }

    /// Adds the data that a run starts from, the outputs, and the results that no node reads.
    fn add_resources(&mut self, model: &Model, arrangement: &Arrangement) {
        let capture = &model.capture;
        for (at, resource) in capture.resources.iter().enumerate() {
            let index = ResourceIndex(at);
            let mut phases = BTreeMap::<_, Vec<User>>::new();
            for &node in &model.users[at] {
                let uses = capture.nodes[node]
                    .uses
                    .iter()
                    .filter(|used| used.resource == index);
                let (reads, writes) = (
                    uses.clone().any(|it| it.access.reads()),
                    uses.clone().any(|it| it.access.writes()),
                );
                let user = self.vertex_of[node].map(|vertex| User {
                    vertex,
                    reads,
                    writes,
                });
                phases
                    .entry(&capture.nodes[node].phase)
                    .or_default()
                    .extend(user);
            }
            let readers = Vec::from_iter(phases.values().flat_map(|users| first_readers(users)));
            let has_data = matches!(resource.lifetime, Lifetime::Persistent | Lifetime::Imported);
            if has_data && (1..=MOST_READERS).contains(&readers.len()) {
                let input = self.vertex(Item::Resource(index), true);
                let fillers = phases
                    .values()
                    .filter(|users| first_readers(users).next().is_none());
                let filled = fillers
                    .flat_map(|users| last_writers(users))
                    .map(|writer| (writer, input));
                for (from, to) in filled.chain(readers.into_iter().map(|reader| (input, reader))) {
                    self.link(from, to, EdgeKind::ReadAfterWrite, Some(index));
                }
            }
            // A set-up phase's result is another's input, and is drawn as that.
            let is_own = |users: &&Vec<User>| {
                phases.len() == 1 || !has_data || first_readers(users).next().is_some()
            };
            let mut writers = Vec::from_iter(
                phases
                    .values()
                    .filter(is_own)
                    .flat_map(|users| last_writers(users)),
            );
            if writers.is_empty() {
                writers.extend(phases.values().flat_map(|users| last_writers(users)));
            }
            let is_result = resource.output || (model.is_final[at] && !arrangement.hide_pruned);
            if is_result && !writers.is_empty() {
                let result = self.vertex(Item::Resource(index), false);
                for writer in writers {
                    self.link(writer, result, EdgeKind::ReadAfterWrite, Some(index));
                }
            }
        }
    }
}

/// A node's use of one resource.
struct User {
    vertex: usize,
    reads: bool,
    writes: bool,
}

/// The vertices that read a resource as it is before their phase runs. The last may update it in place.
fn first_readers(users: &[User]) -> impl Iterator<Item = usize> {
    let end = users
        .iter()
        .position(|user| user.writes)
        .map_or(users.len(), |at| at + 1);
    users[..end]
        .iter()
        .filter(|user| user.reads)
        .map(|user| user.vertex)
}

/// The vertices whose writes to a resource are left when their phase ends. One that updates it stands for those before.
fn last_writers(users: &[User]) -> impl Iterator<Item = usize> {
    let end = users
        .iter()
        .rposition(|user| user.writes)
        .map_or(0, |at| at + 1);
    let start = users[..end]
        .iter()
        .rposition(|user| user.reads)
        .unwrap_or(0);
    users[start..end]
        .iter()
        .filter(|user| user.writes)
        .map(|user| user.vertex)
}

fn merge(mut links: Vec<Link>) -> Vec<Link> {
    links.sort_unstable_by_key(|link| (link.from, link.to, link.kind, link.resource));
    links.dedup_by_key(|link| (link.from, link.to, link.kind, link.resource));
    links.dedup_by(|link, kept| {
        let parallel = (link.from, link.to) == (kept.from, kept.to);
        kept.others += usize::from(parallel && link.kind == kept.kind);
        parallel
    });
    links
}

/// The open group that an item is directly in.
pub fn enclosing(model: &Model, item: Item) -> Option<GroupIndex> {
    match item {
        Item::Node(node) => model.groups.of_node[node.0],
        Item::Group(group) => model.groups[group].parent,
        _ => None,
    }
}

/// The last `parts` parts of a name.
pub fn tail(name: &str, parts: usize) -> &str {
    name.rmatch_indices('/')
        .nth(parts - 1)
        .map_or(name, |(at, _)| &name[at + 1..])
}

/// Goes by the number of letters, as there are no fonts off the interface's thread.
fn size(model: &Model, item: Item, compact: bool) -> Vec2 {
    let width = |text: &str, per_letter: f32| text.chars().count() as f32 * per_letter;
    let title = width(tail(model.name(item), 2), 7.4);
    match item {
        Item::Node(_) if compact => vec2((title + 36.0).clamp(90.0, 230.0).round(), 26.0),
        Item::Node(node) => {
            let summary = width(&model.summary(node), 5.9);
            vec2(
                (title.max(summary) + 30.0).clamp(124.0, 230.0).round(),
                44.0,
            )
        }
        Item::Group(_) => vec2((title + 46.0).clamp(140.0, 240.0).round(), 48.0),
        _ => vec2((title + 46.0).clamp(70.0, 220.0).round(), 26.0),
    }
}

/// Frames each open group that has no open group inside, if no stranger would be in the frame.
fn frames(model: &Model, vertices: &mut [Vertex], index: &RectIndex) -> Vec<Frame> {
    let mut bounds = vec![Rect::NOTHING; model.groups.list.len()];
    let mut innermost = vec![true; bounds.len()];
    for vertex in vertices.iter() {
        let Some(group) = enclosing(model, vertex.item) else {
            continue;
        };
        bounds[group.0] = bounds[group.0].union(vertex.rect);
        model
            .groups
            .ancestors(model.groups[group].parent)
            .for_each(|outer| innermost[outer.0] = false);
    }
    let mut frames = Vec::new();
    for (at, rect) in bounds
        .iter()
        .enumerate()
        .filter(|&(at, rect)| innermost[at] && rect.is_positive())
    {
        let group = GroupIndex(at);
        let mut rect = rect.expand(FRAME_PADDING);
        rect.min.y -= FRAME_TITLE_HEIGHT - 4.0;
        if index
            .within(rect)
            .all(|vertex| enclosing(model, vertices[vertex].item) == Some(group))
        {
            index
                .within(rect)
                .for_each(|vertex| vertices[vertex].framed = true);
            frames.push(Frame { group, rect });
        }
    }
    frames
}
