//! The colours and words of vertices and links, from pruning, selection and timings.

use egui::Color32;
use kernelgraph_wgpu::capture::EdgeKind;

use super::scene::{Link, Scene, tail};
use crate::model::{Item, Model, Timed};
use crate::theme::Palette;
use crate::{icons, units};

/// A vertex's relation to the selection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Light {
    Selected,
    Upstream,
    Downstream,
    Unrelated,
}

/// The lights of all vertices; none if nothing in the scene is selected.
pub fn lights(model: &Model, scene: &Scene, selection: Option<Item>) -> Vec<Light> {
    let selected = selection
        .map(|item| scene.vertices_of(model, item))
        .unwrap_or_default();
    if selected.is_empty() {
        return Vec::new();
    }
    let mut lights = vec![Light::Unrelated; scene.vertices.len()];
    selected
        .iter()
        .for_each(|&vertex| lights[vertex] = Light::Selected);
    if matches!(selection, Some(Item::Kernel(_))) {
        return lights;
    }
    for (light, links) in [
        (Light::Upstream, &scene.incoming),
        (Light::Downstream, &scene.outgoing),
    ] {
        let mut stack = selected.clone();
        while let Some(vertex) = stack.pop() {
            for link in links[vertex]
                .iter()
                .map(|&link| &scene.links[link])
                .filter(|it| it.carries_data())
            {
                let next = if light == Light::Upstream {
                    link.from
                } else {
                    link.to
                };
                if lights[next] == Light::Unrelated {
                    lights[next] = light;
                    stack.push(next);
                }
            }
        }
    }
    lights
}

/// What is drawn over the graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Overlays {
    pub heat: bool,
    pub critical_path: bool,
    pub labels: bool,
}

impl Default for Overlays {
    fn default() -> Self {
        Self {
            heat: true,
            critical_path: false,
            labels: true,
        }
    }
}

pub struct VertexLook {
    pub fill: Color32,
    pub outline: Color32,
    pub outline_width: f32,
    /// The stripe; from afar, the whole vertex.
    pub mark: Color32,
    pub title: Color32,
    pub subtitle: Color32,
}

pub struct LinkLook {
    pub colour: Color32,
    pub width: f32,
    /// It is lit, and goes over the others.
    pub raised: bool,
    pub label: Color32,
}

#[derive(Clone, Copy)]
pub struct Looks<'a> {
    pub model: &'a Model,
    pub scene: &'a Scene,
    pub lights: &'a [Light],
    pub overlays: Overlays,
    pub palette: &'a Palette,
}

impl Looks<'_> {
    pub fn is_live(&self, vertex: usize) -> bool {
        let vertex = &self.scene.vertices[vertex];
        match vertex.item {
            Item::Node(node) => self.model.capture[node].is_live(),
            Item::Group(group) => self.model.groups[group].live > 0,
            Item::Resource(resource) if vertex.is_input => {
                self.model.lifetimes[resource.0].is_some()
            }
            Item::Resource(resource) => self.model.capture[resource].output,
            _ => true,
        }
    }

    fn seconds(&self, item: Item) -> Option<f64> {
        match item {
            Item::Node(node) => Some(self.model.timed(node)?.total.seconds),
            Item::Group(group) => self.model.groups[group].seconds,
            _ => None,
        }
    }

    fn is_critical(&self, vertex: usize) -> bool {
        let Some(timing) = self
            .model
            .timing
            .as_ref()
            .filter(|_| self.overlays.critical_path)
        else {
            return false;
        };
        match self.scene.vertices[vertex].item {
            Item::Node(node) => timing.is_critical[node.0],
            Item::Group(group) => self.model.groups[group].critical,
            _ => false,
        }
    }

    /// How many findings of a check are on a node, or within a group.
    fn findings(&self, item: Item) -> usize {
        match item {
            Item::Node(node) => self.model.findings_of(node).count(),
            Item::Group(group) => self.model.groups[group].findings,
            _ => 0,
        }
    }

    /// Whether a node's kernel cannot run on the chosen device.
    pub fn is_misfit(&self, item: Item) -> bool {
        matches!(item, Item::Node(node) if !self.model.obstacles(node).is_empty())
    }

    fn fade(&self, colour: Color32, by: f32) -> Color32 {
        colour.lerp_to_gamma(self.palette.canvas, by)
    }

    /// Pruned things fade most, so that a selection never makes a live one look pruned.
    fn fading(&self, live: bool, lit: bool) -> f32 {
        match (live, lit || self.lights.is_empty()) {
            (true, true) => 0.0,
            (true, false) => 0.35,
            (false, true) => 0.5,
            (false, false) => 0.66,
        }
    }

    pub fn vertex(&self, at: usize) -> VertexLook {
        let (palette, vertex) = (self.palette, &self.scene.vertices[at]);
        let live = self.is_live(at);
        let timing = self.model.timing.as_ref().filter(|_| self.overlays.heat);
        let heat = timing
            .zip(self.seconds(vertex.item))
            .map(|(timing, seconds)| (seconds / timing.most().max(1e-12)) as f32);
        let has_fault = self.findings(vertex.item) > 0 || self.is_misfit(vertex.item);
        let mark = match vertex.item {
            _ if !live => palette.edge,
            _ if has_fault => palette.error,
            Item::Resource(_) if vertex.is_input => palette.weak,
            Item::Resource(_) => palette.good,
            _ if timing.is_some() => heat.map_or(palette.edge, Palette::heat),
            item => item_colour(self.model, palette, item),
        };
        let fill = match (vertex.item, heat) {
            _ if !live => palette.canvas,
            (Item::Resource(_), _) => palette.tint(mark),
            _ if has_fault => palette.tint(mark),
            (_, Some(heat)) => palette
                .card
                .lerp_to_gamma(mark, 0.06 + 0.26 * heat.min(1.0)),
            _ => palette.card,
        };
        let light = self.lights.get(at).copied().unwrap_or(Light::Unrelated);
        let lit = match light {
            Light::Selected => Some((palette.accent, 2.5)),
            _ if has_fault || self.is_critical(at) => Some((palette.error, 2.0)),
            Light::Upstream => Some((palette.upstream, 1.5)),
            Light::Downstream => Some((palette.downstream, 1.5)),
            Light::Unrelated => None,
        };
        let is_output = live && !vertex.is_input && matches!(vertex.item, Item::Resource(_));
        let plain = if is_output { mark } else { palette.outline };
        let fading = self.fading(live, lit.is_some());
        let (outline, outline_width) = lit.unwrap_or((self.fade(plain, fading * 0.5), 1.0));
        VertexLook {
            fill: self.fade(fill, fading),
            outline,
            outline_width,
            mark: self.fade(mark, fading),
            title: self.fade(palette.text, fading),
            subtitle: self.fade(palette.weak, fading * 0.75),
        }
    }

    /// The one colour of a vertex that is too small for an outline.
    pub fn dot(&self, at: usize) -> Color32 {
        let look = self.vertex(at);
        match look.outline_width > 1.0 {
            true => look.outline,
            false if self.lights.is_empty() => look.mark,
            false => self.fade(look.mark, 0.5),
        }
    }

    pub fn link(&self, link: &Link) -> LinkLook {
        let palette = self.palette;
        let light = |vertex: usize| self.lights.get(vertex).copied();
        let on_path = match (
            self.scene.vertices[link.from].item,
            self.scene.vertices[link.to].item,
            &self.model.timing,
        ) {
            (Item::Node(from), Item::Node(to), Some(timing)) => timing.previous[to.0] == Some(from),
            _ => true,
        };
        let lit = match (light(link.from), light(link.to)) {
            _ if on_path && self.is_critical(link.from) && self.is_critical(link.to) => {
                Some(palette.error)
            }
            (Some(Light::Selected), Some(Light::Selected)) => Some(palette.accent),
            _ if !link.carries_data() => None,
            (Some(Light::Upstream), Some(Light::Upstream | Light::Selected)) => {
                Some(palette.upstream)
            }
            (Some(Light::Selected | Light::Downstream), Some(Light::Downstream)) => {
                Some(palette.downstream)
            }
            _ => None,
        };
        let mut fading = self.fading(
            self.is_live(link.from) && self.is_live(link.to),
            lit.is_some(),
        );
        if link.route.direct {
            fading = fading.max(0.55);
        }
        LinkLook {
            colour: self.fade(lit.unwrap_or(palette.edge), fading),
            width: if lit.is_some() { 1.8 } else { 1.2 },
            raised: lit.is_some(),
            label: self.fade(palette.weak, fading * 0.75),
        }
    }

    /// The two lines of text on a vertex.
    pub fn words(&self, at: usize) -> (String, String) {
        let vertex = &self.scene.vertices[at];
        let full = self.model.name(vertex.item);
        // A number alone says little, even under its group's name.
        let name = tail(
            full,
            if vertex.framed && tail(full, 1).parse::<i64>().is_err() {
                1
            } else {
                2
            },
        );
        let (title, subtitle) = match vertex.item {
            Item::Node(node) => (name.to_owned(), self.model.summary(node)),
            Item::Group(group) => {
                let nodes = units::plural(self.model.groups[group].nodes, "node");
                (format!("{} {name}", icons::RIGHT), nodes)
            }
            item => {
                let icon = if !vertex.is_input && self.is_live(at) {
                    icons::CHECK
                } else {
                    icons::RESOURCE
                };
                (format!("{icon}  {}", self.model.name(item)), String::new())
            }
        };
        if let count @ 1.. = self.findings(vertex.item) {
            return (
                title,
                format!("{} {}", icons::WARNING, units::plural(count, "finding")),
            );
        }
        if self.is_misfit(vertex.item) {
            return (title, format!("{} its kernel does not fit", icons::WARNING));
        }
        let time = match vertex.item {
            Item::Node(node) => self.model.timed(node).map(Timed::describe),
            item => self.seconds(item).map(units::time),
        };
        match time.filter(|_| self.overlays.heat) {
            Some(time) => (
                title,
                format!(
                    "{time} · {}",
                    subtitle.split(" · ").next().unwrap_or_default()
                ),
            ),
            None => (title, subtitle),
        }
    }

    /// The text on a link; none where a resource at its end says it all.
    pub fn label(&self, link: &Link) -> Option<String> {
        let is_resource =
            |vertex: usize| matches!(self.scene.vertices[vertex].item, Item::Resource(_));
        if is_resource(link.from) || is_resource(link.to) {
            return None;
        }
        let mut parts = Vec::from_iter(
            link.resource
                .map(|resource| tail(&self.model.capture[resource].name, 1).to_owned()),
        );
        parts.extend((link.others > 0).then(|| format!("+{}", link.others)));
        parts.extend(match link.kind {
            EdgeKind::WriteAfterRead => Some("(WAR)".to_owned()),
            EdgeKind::WriteAfterWrite => Some("(WAW)".to_owned()),
            EdgeKind::After => Some("after".to_owned()),
            _ => None,
        });
        (!parts.is_empty()).then(|| parts.join(" "))
    }
}

/// A node has its kernel's colour, here and on the timeline.
pub fn item_colour(model: &Model, palette: &Palette, item: Item) -> Color32 {
    match item {
        Item::Node(node) => model.capture[node]
            .kernel
            .map_or(palette.weak, |kernel| palette.hue(kernel.0)),
        Item::Kernel(kernel) => palette.hue(kernel.0),
        Item::Group(group) => item_colour(model, palette, Item::Node(model.groups[group].first)),
        _ => palette.weak,
    }
}

/// The lengths of dash and gap for an edge that only orders; none for one that carries data.
pub fn dashes(kind: EdgeKind) -> Option<(f32, f32)> {
    match kind {
        EdgeKind::WriteAfterRead => Some((5.0, 4.0)),
        EdgeKind::WriteAfterWrite => Some((11.0, 3.0)),
        EdgeKind::After | EdgeKind::Block => Some((1.6, 3.4)),
        _ => None,
    }
}
