//! Turns part of a scene into shapes, with less detail the smaller it is drawn.
//!
//! The screen and the SVG and PNG exports all draw these shapes.

use std::sync::Arc;

use egui::emath::TSTransform;
use egui::epaint::{CubicBezierShape, RectShape};
use egui::text::{LayoutJob, TextWrapping};
use egui::{
    Color32, Context, CornerRadius, FontId, Galley, Pos2, Rect, Shape, Stroke, StrokeKind, Vec2,
    vec2,
};

use super::looks::{Looks, dashes, item_colour};
use super::scene::{Frame, Link};
use crate::model::Item;
use crate::{icons, theme, widgets};

/// The least zoom at which each detail is drawn.
const OUTLINES: f32 = 0.2;
const TITLES: f32 = 0.3;
const SUBTITLES: f32 = 0.58;
const LABELS: f32 = 0.7;

/// The parts of a scene to draw.
#[derive(Default)]
pub struct Visible {
    pub vertices: Vec<usize>,
    pub links: Vec<usize>,
    pub frames: Vec<usize>,
}

pub struct Painter<'a> {
    pub context: &'a Context,
    pub looks: Looks<'a>,
    pub to_screen: TSTransform,
    pub clip: Rect,
}

impl Painter<'_> {
    pub fn shapes(&self, visible: &Visible) -> Vec<Shape> {
        let scene = self.looks.scene;
        let mut shapes = Vec::new();
        for &frame in &visible.frames {
            self.frame(&scene.frames[frame], &mut shapes);
        }
        let mut raised = Vec::new();
        for link in visible.links.iter().map(|&link| &scene.links[link]) {
            self.link(
                link,
                if self.looks.link(link).raised {
                    &mut raised
                } else {
                    &mut shapes
                },
            );
        }
        shapes.append(&mut raised);
        if self.looks.overlays.labels && self.zoom() >= LABELS {
            self.labels(&visible.links, &mut shapes);
        }
        for &frame in visible.frames.iter().filter(|_| self.zoom() >= SUBTITLES) {
            self.frame_title(&scene.frames[frame], &mut shapes);
        }
        for &vertex in &visible.vertices {
            self.vertex(vertex, &mut shapes);
        }
        shapes
    }

    fn zoom(&self) -> f32 {
        self.to_screen.scaling
    }

    /// Sizes come in steps, as each fills more of the font atlas.
    fn text(&self, text: String, mut font: FontId, colour: Color32, width: f32) -> Arc<Galley> {
        font.size = (font.size * self.zoom() * 2.0).floor() / 2.0;
        let mut job = LayoutJob::simple_singleline(text, font, colour);
        job.wrap = TextWrapping::truncate_at_width(width.round());
        self.context.fonts_mut(|fonts| fonts.layout_job(job))
    }

    /// A name that is too long keeps both its ends.
    fn name(&self, name: &str, mut font: FontId, colour: Color32, width: f32) -> Arc<Galley> {
        font.size = (font.size * self.zoom() * 2.0).floor() / 2.0;
        widgets::elided(self.context, name, font, colour, width.round())
    }

    fn frame(&self, frame: &Frame, shapes: &mut Vec<Shape>) {
        let (model, palette) = (self.looks.model, self.looks.palette);
        let live = model.groups[frame.group].live > 0;
        let colour = if live {
            item_colour(model, palette, Item::Group(frame.group))
        } else {
            palette.outline
        };
        let shade = |amount| palette.canvas.lerp_to_gamma(colour, amount);
        let stroke = Stroke::new(1.0, shade(0.3));
        let rect = self.to_screen * frame.rect;
        shapes.push(
            RectShape::new(
                rect,
                11.0 * self.zoom(),
                shade(0.06),
                stroke,
                StrokeKind::Inside,
            )
            .into(),
        );
    }

    fn frame_title(&self, frame: &Frame, shapes: &mut Vec<Shape>) {
        let rect = self.to_screen * frame.rect.shrink2(vec2(8.0, 5.0));
        let title = format!(
            "{} {}",
            icons::DOWN,
            self.looks.model.groups[frame.group].path
        );
        let galley = self.text(
            title,
            theme::strong(11.0),
            self.looks.palette.weak,
            rect.width(),
        );
        shapes.push(Shape::galley(rect.min, galley, Color32::PLACEHOLDER));
    }

    fn vertex(&self, at: usize, shapes: &mut Vec<Shape>) {
        let (vertex, zoom) = (&self.looks.scene.vertices[at], self.zoom());
        let rect = self.to_screen * vertex.rect;
        if zoom < OUTLINES {
            let rect = Rect::from_center_size(rect.center(), rect.size().max(Vec2::splat(1.5)));
            return shapes.push(
                RectShape::filled(rect, 0.0, self.looks.dot(at))
                    .with_round_to_pixels(false)
                    .into(),
            );
        }
        let look = self.looks.vertex(at);
        let is_resource = matches!(vertex.item, Item::Resource(_));
        let radius = if is_resource { 13.0 * zoom } else { 7.0 * zoom };
        let stroke = Stroke::new(
            (look.outline_width * zoom).clamp(1.0, look.outline_width),
            look.outline,
        );
        // From afar, colour is what tells vertices apart.
        let is_far = zoom < SUBTITLES;
        let fill = if is_far && !is_resource {
            look.fill
                .lerp_to_gamma(look.mark, if zoom < TITLES { 0.6 } else { 0.3 })
        } else {
            look.fill
        };
        let stroke = if is_far && look.outline_width == 1.0 {
            Stroke::new(1.0, fill.lerp_to_gamma(look.mark, 0.5))
        } else {
            stroke
        };
        if matches!(vertex.item, Item::Group(_)) {
            let behind = rect.translate(Vec2::splat(4.0 * zoom));
            shapes.push(RectShape::new(behind, radius, fill, stroke, StrokeKind::Inside).into());
        }
        shapes.push(RectShape::new(rect, radius, fill, stroke, StrokeKind::Inside).into());
        if zoom < TITLES {
            return;
        }
        let (title, subtitle) = self.looks.words(at);
        if is_resource || is_far {
            // The title has the whole box, and is cut short before it gets too small to read.
            let fitting = (vertex.rect.width() - 12.0) / (0.56 * title.chars().count() as f32);
            let size = fitting
                .min(10.0 / zoom)
                .max(7.5 / zoom)
                .max(12.0)
                .min(if is_far { f32::MAX } else { 12.0 });
            let galley = self.name(
                &title,
                FontId::proportional(size),
                look.title,
                rect.width() - 3.0,
            );
            return shapes.push(Shape::galley(
                rect.center() - galley.size() / 2.0,
                galley,
                Color32::PLACEHOLDER,
            ));
        }
        let stripe = Rect::from_min_size(
            rect.min + vec2(6.0, 7.0) * zoom,
            vec2(4.0 * zoom, rect.height() - 14.0 * zoom),
        );
        shapes.push(RectShape::filled(stripe, CornerRadius::from(2.0 * zoom), look.mark).into());
        let (left, width) = (rect.left() + 17.0 * zoom, rect.width() - 21.0 * zoom);
        let mut line = |galley: Arc<Galley>, offset: f32| {
            let top = rect.center().y + offset * zoom - galley.size().y / 2.0;
            shapes.push(Shape::galley(
                Pos2::new(left, top),
                galley,
                Color32::PLACEHOLDER,
            ));
        };
        let has_two_lines = vertex.rect.height() > 40.0;
        line(
            self.name(&title, theme::strong(13.0), look.title, width),
            if has_two_lines { -8.0 } else { 0.0 },
        );
        if has_two_lines {
            line(
                self.text(subtitle, FontId::proportional(11.0), look.subtitle, width),
                9.0,
            );
        }
    }

    /// The curve between two points of a route, on screen.
    fn curve(&self, from: Pos2, to: Pos2) -> CubicBezierShape {
        let axis = self.looks.scene.direction.orient(Vec2::Y);
        let lead = axis * (to - from).dot(axis) * 0.5;
        let points = [from, from + lead, to - lead, to].map(|point| self.to_screen * point);
        CubicBezierShape::from_points_stroke(points, false, Color32::TRANSPARENT, Stroke::NONE)
    }

    fn link(&self, link: &Link, shapes: &mut Vec<Shape>) {
        let (look, zoom) = (self.looks.link(link), self.zoom());
        let stroke = Stroke::new(
            (look.width * zoom).clamp(0.5 * look.width, 1.5 * look.width),
            look.colour,
        );
        let [.., before, end] = link.route.points[..] else {
            return;
        };
        let axis = self.looks.scene.direction.orient(Vec2::Y);
        let heading = axis * (end - before).dot(axis).signum();
        let arrow = if zoom >= TITLES { 7.0 } else { 0.0 };
        for pair in link.route.points.windows(2) {
            let curve = self.curve(
                pair[0],
                if pair[1] == end {
                    end - heading * arrow
                } else {
                    pair[1]
                },
            );
            let bounds = Rect::from_points(&curve.points);
            if !bounds.expand(2.0).intersects(self.clip) {
                continue;
            }
            let steps = if bounds.size().min_elem() < 1.0 {
                1
            } else {
                (bounds.size().length().sqrt() * 1.3).min(48.0) as usize + 1
            };
            let points: Vec<Pos2> = (0..=steps)
                .map(|step| curve.sample(step as f32 / steps as f32))
                .collect();
            // Dashes cost by their number, so a line that runs far off screen goes without.
            match dashes(link.kind).filter(|_| zoom >= TITLES && bounds.size().length() < 3_000.0) {
                Some((dash, gap)) => shapes.extend(Shape::dashed_line(
                    &points,
                    stroke,
                    dash * zoom.max(0.7),
                    gap * zoom.max(0.7),
                )),
                None => shapes.push(Shape::line(points, stroke)),
            }
        }
        if arrow > 0.0 {
            let (base, side) = (end - heading * (arrow + 0.5), heading.rot90() * 3.6);
            let corners = [end, base - side, base + side].map(|point| self.to_screen * point);
            shapes.push(Shape::convex_polygon(
                corners.to_vec(),
                look.colour,
                Stroke::NONE,
            ));
        }
    }

    /// Labels each link on its last stretch, which is its own, where no other label is.
    fn labels(&self, links: &[usize], shapes: &mut Vec<Shape>) {
        /// Only this many of the latest labels are avoided; links come in order of nearness.
        const REMEMBERED: usize = 256;
        let mut taken: Vec<Rect> = Vec::new();
        for link in links
            .iter()
            .map(|&link| &self.looks.scene.links[link])
            .filter(|link| !link.route.direct)
        {
            let [.., before, end] = link.route.points[..] else {
                continue;
            };
            let curve = self.curve(before, end);
            let Some(text) = self
                .clip
                .contains(curve.sample(0.5))
                .then(|| self.looks.label(link))
                .flatten()
            else {
                continue;
            };
            let room = match self.looks.scene.direction {
                crate::layout::Direction::Down => 150.0,
                crate::layout::Direction::Right => (end.x - before.x).abs() - 14.0,
            };
            let galley = self.text(
                text,
                FontId::proportional(10.5),
                self.looks.link(link).label,
                room * self.zoom(),
            );
            let rect = Rect::from_center_size(curve.sample(0.45), galley.size());
            if !taken
                .iter()
                .rev()
                .take(REMEMBERED)
                .any(|other| other.intersects(rect))
            {
                taken.push(rect.expand(2.0));
                shapes.push(
                    RectShape::filled(rect.expand2(vec2(3.0, 0.5)), 4.0, self.looks.palette.canvas)
                        .into(),
                );
                shapes.push(Shape::galley(rect.min, galley, Color32::PLACEHOLDER));
            }
        }
    }
}
