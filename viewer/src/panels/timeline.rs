//! When each dispatch, task and transfer ran, with a lane for each device and worker.

use egui::text::{LayoutJob, TextWrapping};
use egui::{
    Align2, FontId, Painter, Rect, Response, RichText, Role, Sense, Stroke, StrokeKind, Ui,
    WidgetInfo, pos2, vec2,
};
use kernelgraph_wgpu::capture::{Run, Span};

use super::Shared;
use crate::graph::looks::item_colour;
use crate::model::{Item, Model, Timing, Track};
use crate::theme::{self, Palette};
use crate::{icons, units, widgets};

const NAME_SIZE: f32 = 11.5;
const RULER_HEIGHT: f32 = 20.0;
/// More tracks than this are drawn thinner, and twice as many fit before the timeline scrolls.
const FEW_TRACKS: usize = 5;
const SHORTEST_WINDOW: f64 = 50e-9;

#[derive(Default)]
pub struct Timeline {
    /// The times at the left and right ends; none for the whole run.
    window: Option<(f64, f64)>,
}

/// Converts between times and the screen.
#[derive(Clone, Copy)]
struct Axis {
    area: Rect,
    from: f64,
    to: f64,
}

impl Axis {
    fn x(self, time: f64) -> f32 {
        let share = ((time - self.from) / (self.to - self.from)).clamp(-0.01, 1.01);
        self.area.left() + self.area.width() * share as f32
    }

    fn time(self, x: f32) -> f64 {
        self.from + (self.to - self.from) * f64::from((x - self.area.left()) / self.area.width())
    }
}

impl Timeline {
    /// The height that shows a run's tracks, or the first of many.
    pub fn height(model: &Model) -> f32 {
        let tracks = model
            .timing
            .as_ref()
            .map_or(0, |timing| timing.tracks.len().min(2 * FEW_TRACKS));
        let notes = model
            .capture
            .run
            .as_ref()
            .map_or(0, |run| run.notes.len().min(3));
        let chart = if tracks == 0 {
            0.0
        } else {
            RULER_HEIGHT + 12.0 + tracks as f32 * track_height(tracks)
        };
        40.0 + 19.0 * notes as f32 + chart
    }

    pub fn show(&mut self, ui: &mut Ui, model: &Model, run: &Run, shared: &mut Shared) {
        ui.horizontal(|ui| {
            ui.label(RichText::new("Timeline").font(theme::strong(13.0)));
            let mut facts = Vec::from_iter(
                run.seconds
                    .map(|seconds| format!("{} from the call to the end", units::time(seconds))),
            );
            if let Some(timing) = &model.timing {
                facts.push(format!(
                    "{} busy · critical path {}",
                    units::time(timing.busy),
                    units::time(timing.critical_seconds)
                ));
            }
            widgets::trailing(ui, |ui| {
                if model.timing.is_some()
                    && widgets::icon_button(ui, icons::FIT, "Fit the timeline", false).clicked()
                {
                    self.window = None;
                }
                ui.add(egui::Label::new(RichText::new(facts.join(" · ")).weak()).truncate());
            });
        });
        for note in run.notes.iter().take(3) {
            ui.add(
                egui::Label::new(
                    RichText::new(format!("{}  {note}", icons::INFO))
                        .size(11.5)
                        .weak(),
                )
                .truncate(),
            );
        }
        if let Some(timing) = &model.timing {
            // The wheel zooms, so the bar is the only sign of more lanes, and must not hide.
            ui.spacing_mut().scroll = egui::style::ScrollStyle::solid();
            let area = egui::ScrollArea::vertical()
                .scroll_source(egui::scroll_area::ScrollSource::SCROLL_BAR);
            area.auto_shrink(false)
                .show(ui, |ui| self.chart(ui, model, run, timing, shared));
        }
    }

    fn chart(
        &mut self,
        ui: &mut Ui,
        model: &Model,
        run: &Run,
        timing: &Timing,
        shared: &mut Shared,
    ) {
        let height = track_height(timing.tracks.len());
        let size = vec2(
            ui.available_width(),
            RULER_HEIGHT + timing.tracks.len() as f32 * height,
        );
        let (rect, response) = ui.allocate_exact_size(size, Sense::click_and_drag());
        let area = rect.with_min_x(rect.left() + name_width(ui, run).min(rect.width() / 3.0));
        let axis = self.steer(ui, &response, area, timing.end.max(SHORTEST_WINDOW));
        response.widget_info(|| {
            let name = format!(
                "Timeline from {} to {}",
                units::time(axis.from),
                units::time(axis.to)
            );
            WidgetInfo::labeled(Role::Canvas, true, name)
        });
        let (palette, painter) = (Palette::of(ui), ui.painter_at(area));
        painter.rect_filled(
            area.with_min_y(area.top() + RULER_HEIGHT),
            4.0,
            palette.canvas,
        );
        // The ruler stays in view, and the tracks scroll under it.
        let top = area.top().max(ui.clip_rect().top());
        ruler(
            &painter,
            palette,
            Axis {
                area: area.with_min_y(top),
                ..axis
            },
        );
        let below = rect.with_min_y(top + RULER_HEIGHT);
        let (names, painter) = (ui.painter_at(below), painter.with_clip_rect(below));
        let mut pointed = None;
        for (row, track) in timing.tracks.iter().enumerate() {
            let top = area.top() + RULER_HEIGHT + row as f32 * height;
            let strip = Rect::from_x_y_ranges(area.x_range(), top + 2.0..=top + height - 2.0);
            if !ui.is_rect_visible(strip) {
                continue;
            }
            if row == 0 || timing.tracks[row - 1].lane != track.lane {
                let name = Rect::from_x_y_ranges(rect.left()..=area.left() - 8.0, strip.y_range());
                caption(&names, name, &run.lanes[track.lane].name, palette.weak);
                names.hline(rect.x_range(), top, Stroke::new(1.0, palette.border));
            }
            for (span, bar) in bars(
                run,
                track,
                Axis {
                    area: strip,
                    ..axis
                },
            ) {
                draw_span(&painter, palette, model, span, bar, shared.selection);
                if response
                    .hover_pos()
                    .is_some_and(|pointer| bar.expand2(vec2(1.0, 0.0)).contains(pointer))
                {
                    pointed = Some(span);
                }
            }
        }
        if let Some(span) = pointed {
            point_at(span, response, model, shared);
        }
    }

    fn steer(&mut self, ui: &Ui, response: &Response, area: Rect, end: f64) -> Axis {
        let (from, to) = self
            .window
            .filter(|_| !response.double_clicked())
            .unwrap_or((0.0, end));
        let axis = Axis { area, from, to };
        let (mut factor, mut by, mut about) = (1.0, response.drag_delta().x, area.center().x);
        if let Some(pointer) = response.hover_pos() {
            let (scroll, pinch) = ui.input(|input| (input.smooth_scroll_delta, input.zoom_delta()));
            (factor, about) = (
                f64::from(pinch * (scroll.y / 200.0).exp()),
                pointer.x.max(area.left()),
            );
            by += scroll.x;
        }
        let length = ((to - from) / factor).clamp(SHORTEST_WINDOW, end);
        let from = axis.time(about) - length * f64::from((about + by - area.left()) / area.width());
        let from = from.clamp(0.0, end - length);
        self.window = (length < end).then_some((from, from + length));
        Axis {
            area,
            from,
            to: from + length,
        }
    }
}

fn track_height(tracks: usize) -> f32 {
    if tracks > FEW_TRACKS { 20.0 } else { 26.0 }
}

fn name_width(ui: &Ui, run: &Run) -> f32 {
    let longest = run.lanes.iter().max_by_key(|lane| lane.name.len());
    let name = longest.map_or(String::new(), |lane| lane.name.clone());
    let galley = ui.painter().layout_no_wrap(
        name,
        FontId::proportional(NAME_SIZE),
        egui::Color32::PLACEHOLDER,
    );
    galley.size().x + 20.0
}

fn point_at(span: &Span, response: Response, model: &Model, shared: &mut Shared) {
    if response.clicked()
        && let Some(item) = model.item_of(&span.nodes)
    {
        shared.jump_to(model, item);
    }
    response.on_hover_ui_at_pointer(|ui| {
        ui.strong(&span.label);
        ui.weak(format!(
            "{}, from {}",
            units::time(span.seconds),
            units::time(span.start)
        ));
    });
}

/// A track's spans in view, at most one to a pixel, so that the cost follows the width.
fn bars<'a>(run: &'a Run, track: &'a Track, axis: Axis) -> impl Iterator<Item = (&'a Span, Rect)> {
    let ending_after = move |spans: &'a [usize], time: f64| {
        &spans[spans.partition_point(|&at| run.spans[at].end() < time)..]
    };
    let mut rest = ending_after(&track.spans, axis.from);
    std::iter::from_fn(move || {
        let span = Some(&run.spans[*rest.first()?]).filter(|span| span.start <= axis.to)?;
        let left = axis.x(span.start);
        let right = axis.x(span.end()).max(left + 1.0);
        rest = ending_after(&rest[1..], axis.time(right));
        Some((
            span,
            Rect::from_x_y_ranges(left..=right, axis.area.y_range()),
        ))
    })
}

fn draw_span(
    painter: &Painter,
    palette: &Palette,
    model: &Model,
    span: &Span,
    bar: Rect,
    selection: Option<Item>,
) {
    let colour = span.nodes.first().map_or(palette.weak, |&node| {
        item_colour(model, palette, Item::Node(node))
    });
    if bar.width() < 4.0 {
        painter.rect_filled(bar, 0.0, colour);
    } else {
        // What the scheduler added, such as a transfer, is hollow.
        let tint = if palette.dark { 0.42 } else { 0.3 };
        let fill = palette
            .canvas
            .lerp_to_gamma(colour, if span.nodes.is_empty() { 0.0 } else { tint });
        painter.rect(
            bar.shrink2(vec2(0.5, 0.0)),
            3.0,
            fill,
            Stroke::new(1.0, colour),
            StrokeKind::Inside,
        );
    }
    let has_selected_node = matches!(selection, Some(Item::Node(node)) if span.nodes.iter().take(256).any(|&own| own == node));
    if has_selected_node || (selection.is_some() && selection == model.item_of(&span.nodes)) {
        painter.rect_stroke(bar, 3.0, Stroke::new(2.0, palette.text), StrokeKind::Inside);
    }
    if bar.width() > 36.0 {
        caption(
            painter,
            bar.intersect(painter.clip_rect()).shrink2(vec2(6.0, 0.0)),
            &span.label,
            palette.text,
        );
    }
}

fn caption(painter: &Painter, rect: Rect, text: &str, colour: egui::Color32) {
    let mut job =
        LayoutJob::simple_singleline(text.to_owned(), FontId::proportional(NAME_SIZE), colour);
    job.wrap = TextWrapping::truncate_at_width(rect.width().floor());
    let galley = painter.layout_job(job);
    painter.galley(
        rect.left_center() - vec2(0.0, galley.size().y / 2.0),
        galley,
        colour,
    );
}

fn ruler(painter: &Painter, palette: &Palette, axis: Axis) {
    let least = (axis.to - axis.from) * 90.0 / f64::from(axis.area.width().max(1.0));
    let decade = 10f64.powf(least.log10().floor());
    let step = [1.0, 2.0, 5.0]
        .map(|times| times * decade)
        .into_iter()
        .find(|&step| step >= least)
        .unwrap_or(10.0 * decade);
    let (unit, scale) = units::time_unit(axis.to);
    let decimals = (-(step * scale).log10() - 1e-6).ceil().max(0.0) as usize;
    for tick in (axis.from / step).ceil() as u64..=(axis.to / step) as u64 {
        let (time, top) = (tick as f64 * step, axis.area.top());
        let x = axis.x(time);
        painter.vline(
            x,
            top + 6.0..=axis.area.bottom(),
            Stroke::new(1.0, palette.border),
        );
        let text = format!("{:.decimals$} {unit}", time * scale);
        if x + 6.5 * (text.len() as f32) < axis.area.right() {
            painter.text(
                pos2(x + 4.0, top + 10.0),
                Align2::LEFT_CENTER,
                text,
                FontId::proportional(10.5),
                palette.weak,
            );
        }
    }
}
