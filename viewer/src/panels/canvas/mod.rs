//! The graph on screen: panning, zooming, picking, and choosing what to draw.

mod camera;
mod minimap;
mod overview;
mod search;
mod toolbar;

use egui::{
    Color32, Id, Key, Modifiers, Pos2, Rect, Response, Role, Sense, Stroke, StrokeKind,
    TextureHandle, TextureOptions, Ui, Vec2, WidgetInfo, vec2,
};

use self::camera::Camera;
use self::minimap::{WHOLE, minimap};
use self::overview::overview;
use self::search::Search;
use self::toolbar::Command;
use crate::graph::looks::{Light, Looks, Overlays, lights};
use crate::graph::paint::{Painter, Visible};
use crate::graph::scene::Scene;
use crate::model::{Item, Model};
use crate::panels::Shared;
use crate::theme::Palette;
use crate::{icons, widgets};

/// With more vertices than this in view, the overview stands in for them.
const MOST_VERTICES: usize = 2_500;
const MOST_LINKS: usize = 4_000;
/// With no more vertices than this in view, each is a widget that has a name and can take focus.
const MOST_WIDGETS: usize = 250;

#[derive(Default)]
pub struct Canvas {
    /// None while the view follows the whole graph, until the user moves it.
    camera: Option<Camera>,
    pub overlays: Overlays,
    search: Search,
    /// What `lights` and the pictures were made for.
    made_for: Option<(Option<Item>, Overlays, bool)>,
    lights: Vec<Light>,
    overview: Option<TextureHandle>,
    minimap: Option<TextureHandle>,
}

impl Canvas {
    /// Forgets all that came from the last model or scene, but keeps the view.
    pub fn invalidate(&mut self) {
        self.made_for = None;
        self.search.invalidate();
    }

    pub fn fit(&mut self) {
        self.camera = None;
    }

    /// Keeps a point of the old scene where it is on screen, as it becomes another of the new one.
    pub fn follow(&mut self, old: Pos2, new: Pos2) {
        if let Some(camera) = &mut self.camera {
            camera.centre += new - old;
        }
    }

    pub fn show(&mut self, ui: &mut Ui, model: &Model, scene: &Scene, shared: &mut Shared) {
        let bar = egui::Panel::top("graph tools").frame(widgets::panel(ui, 8, 5));
        let command = bar.show(ui, |ui| {
            ui.horizontal(|ui| {
                self.search.show(ui, model, shared);
                toolbar::show(
                    ui,
                    model,
                    scene,
                    &mut self.overlays,
                    &mut shared.arrangement,
                )
            })
            .inner
        });
        if scene.vertices.is_empty() {
            return match model.capture.nodes.is_empty() {
                true => widgets::empty(
                    ui,
                    icons::GRAPH,
                    "No nodes",
                    "This file has kernels only. See them under Kernels.",
                ),
                false => widgets::empty(
                    ui,
                    icons::PRUNED,
                    "Every node is pruned",
                    "Tick an output, or show pruned nodes.",
                ),
            };
        }
        let (screen, response) =
            ui.allocate_exact_size(ui.available_size(), Sense::click_and_drag());
        response.widget_info(|| WidgetInfo::labeled(Role::Canvas, true, "Graph canvas"));
        let camera = self.steer(ui, &response, model, scene, shared, command.inner);
        let palette = Palette::of(ui);
        let wanted = Some((shared.selection, self.overlays, palette.dark));
        if std::mem::replace(&mut self.made_for, wanted) != wanted {
            self.lights = lights(model, scene, shared.selection);
            (self.overview, self.minimap) = (None, None);
        }
        let looks = Looks {
            model,
            scene,
            lights: &self.lights,
            overlays: self.overlays,
            palette,
        };
        let (painter, to_screen) = (ui.painter_at(screen), camera.transform(screen));
        match visible(scene, camera.region(screen)) {
            Some(visible) => {
                painter.extend(
                    Painter {
                        context: ui.ctx(),
                        looks,
                        to_screen,
                        clip: screen,
                    }
                    .shapes(&visible),
                );
                for &at in visible
                    .vertices
                    .iter()
                    .filter(|_| visible.vertices.len() <= MOST_WIDGETS)
                {
                    let rect = (to_screen * scene.vertices[at].rect).intersect(screen);
                    vertex_widget(ui, rect, looks, at, shared);
                }
            }
            None => {
                let texture = picture(ui, &mut self.overview, looks, 2e6);
                painter.image(texture, to_screen * scene.bounds, WHOLE, Color32::WHITE);
            }
        }
        let pointed = response
            .hover_pos()
            .and_then(|at| scene.item_at(to_screen.inverse() * at));
        act_on(&response, pointed, model, shared);
        toolbar::legend(ui, screen, looks);
        if !camera
            .region(screen)
            .expand(1.0)
            .contains_rect(scene.bounds)
        {
            let texture = picture(ui, &mut self.minimap, looks, 4e4);
            if let Some(centre) = minimap(ui, screen, texture, scene.bounds, camera) {
                self.camera = Some(Camera { centre, ..camera });
            }
        }
    }

    fn steer(
        &mut self,
        ui: &Ui,
        response: &Response,
        model: &Model,
        scene: &Scene,
        shared: &mut Shared,
        command: Option<Command>,
    ) -> Camera {
        let screen = response.rect;
        let (mut about, mut factor, mut by) = (screen.center(), 1.0, response.drag_delta());
        if let Some(pointer) = ui
            .pointer_hover_pos()
            .filter(|_| response.contains_pointer())
        {
            let (scroll, pinch) = ui.input(|input| (input.smooth_scroll_delta, input.zoom_delta()));
            (about, factor) = (pointer, pinch * (scroll.y / 300.0).exp());
            by.x += scroll.x;
        }
        match command.or_else(|| key_command(ui)) {
            Some(Command::Fit) => self.fit(),
            Some(Command::Zoom(step)) => (about, factor) = (screen.center(), step),
            Some(Command::Pan(step)) => by += step,
            None => {}
        }
        let mut camera = self
            .camera
            .unwrap_or_else(|| Camera::fitting(scene.bounds, screen));
        if factor != 1.0 || by != Vec2::ZERO {
            camera = camera.moved(screen, scene.bounds, about, factor, by);
            self.camera = Some(camera);
        }
        if scene.key == shared.scene_key
            && let Some(item) = shared.reveal.take()
        {
            let rects = scene
                .vertices_of(model, item)
                .into_iter()
                .map(|at| scene.vertices[at].rect);
            let region = rects.fold(Rect::NOTHING, Rect::union);
            let in_view = camera.zoom >= 0.6 && camera.region(screen).contains_rect(region);
            if region.is_positive() && !in_view {
                camera = Camera::fitting(region.expand(40.0), screen);
                self.camera = Some(camera);
            }
        }
        camera
    }
}

fn key_command(ui: &Ui) -> Option<Command> {
    const STEP: f32 = 80.0;
    let keys = [
        (Key::F, Command::Fit),
        (Key::Plus, Command::ZOOM_IN),
        (Key::Equals, Command::ZOOM_IN),
        (Key::Minus, Command::ZOOM_OUT),
        (Key::ArrowLeft, Command::Pan(vec2(STEP, 0.0))),
        (Key::ArrowRight, Command::Pan(vec2(-STEP, 0.0))),
        (Key::ArrowUp, Command::Pan(vec2(0.0, STEP))),
        (Key::ArrowDown, Command::Pan(vec2(0.0, -STEP))),
    ];
    let pressed = |key: Key| ui.input_mut(|input| input.consume_key(Modifiers::NONE, key));
    let is_free = ui.memory(|memory| memory.focused().is_none());
    keys.into_iter()
        .find(|&(key, _)| is_free && pressed(key))
        .map(|(_, command)| command)
}

/// What is in a region, in time that depends on the limits alone; none if there is too much.
fn visible(scene: &Scene, region: Rect) -> Option<Visible> {
    let vertices: Vec<usize> = scene
        .vertex_index
        .within(region)
        .take(MOST_VERTICES + 1)
        .collect();
    if vertices.len() > MOST_VERTICES {
        return None;
    }
    let mut links: Vec<usize> = scene.link_index.within(region).take(MOST_LINKS).collect();
    // Where some links must go, keep those of the vertices in view.
    let crowded = links.len() == MOST_LINKS;
    let each = MOST_LINKS / 2 / vertices.len().max(1) + 1;
    for side in [&scene.incoming, &scene.outgoing] {
        let own = vertices
            .iter()
            .flat_map(|&vertex| side[vertex].iter().take(each));
        links.extend(own.filter(|&&link| crowded || scene.links[link].route.direct));
    }
    links.sort_unstable();
    links.dedup();
    Some(Visible {
        vertices,
        links,
        frames: scene
            .frame_index
            .within(region)
            .take(MOST_VERTICES)
            .collect(),
    })
}

fn vertex_widget(ui: &Ui, rect: Rect, looks: Looks<'_>, at: usize, shared: &mut Shared) {
    let vertex = &looks.scene.vertices[at];
    let response = ui.interact(
        rect,
        Id::unique(("vertex", vertex.item, vertex.is_input)),
        Sense::click(),
    );
    response.widget_info(|| {
        let noun = match vertex.item {
            Item::Group(_) => "Group",
            Item::Resource(_) if vertex.is_input => "Input",
            Item::Resource(_) => "Result",
            _ => "Node",
        };
        let state = match looks.lights.get(at) {
            Some(Light::Upstream) => ", upstream",
            Some(Light::Downstream) => ", downstream",
            _ => "",
        };
        let pruned = if looks.is_live(at) { "" } else { ", pruned" };
        let fit = if looks.is_misfit(vertex.item) {
            ", does not fit"
        } else {
            ""
        };
        let name = format!(
            "{noun} {}{pruned}{fit}{state}",
            looks.model.name(vertex.item)
        );
        WidgetInfo::selected(
            Role::Button,
            true,
            shared.selection == Some(vertex.item),
            name,
        )
    });
    if response.has_focus() {
        ui.painter().rect_stroke(
            rect,
            7.0,
            Stroke::new(1.5, looks.palette.text),
            StrokeKind::Outside,
        );
    }
    act_on(&response, Some(vertex.item), looks.model, shared);
}

/// A click selects; a double click opens or closes a group, or asks for a resource.
fn act_on(response: &Response, item: Option<Item>, model: &Model, shared: &mut Shared) {
    if response.clicked() {
        shared.selection = item;
    }
    let Some(item) = item else { return };
    if response.double_clicked() {
        match item {
            Item::Group(group) => shared.toggle_group(model, group),
            Item::Node(node) => model.groups.of_node[node.0]
                .into_iter()
                .for_each(|group| shared.toggle_group(model, group)),
            Item::Resource(resource) => {
                shared.ask_for(model, resource, !model.capture[resource].output)
            }
            _ => {}
        }
    }
    if response.hovered() && !response.dragged() {
        response
            .clone()
            .on_hover_cursor(egui::CursorIcon::PointingHand)
            .on_hover_ui_at_pointer(|ui| {
                ui.strong(model.name(item));
                if let Item::Node(node) = item {
                    ui.label(model.summary(node));
                    model
                        .timed(node)
                        .into_iter()
                        .for_each(|it| _ = ui.label(it.describe()));
                }
                ui.weak(match item {
                    Item::Node(node) => model.capture.explain(node),
                    Item::Resource(resource) => model.capture[resource].type_name(),
                    _ => "Double-click to open or close.".to_owned(),
                });
            });
    }
}

fn picture(
    ui: &Ui,
    slot: &mut Option<TextureHandle>,
    looks: Looks<'_>,
    pixels: f32,
) -> egui::TextureId {
    let make = || {
        let longest = ui.input(|input| input.max_texture_side).min(4096) as f32;
        ui.load_texture(
            "overview",
            overview(looks, pixels, longest),
            TextureOptions::LINEAR,
        )
    };
    slot.get_or_insert_with(make).id()
}
