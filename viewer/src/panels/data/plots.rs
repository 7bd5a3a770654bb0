//! An output as a line or a histogram.

use std::ops::Range;

use egui::{Role, Ui, WidgetInfo};
use egui_plot::{Bar, BarChart, Line, Plot, VLine};

use super::Data;
use crate::model::Digest;
use crate::theme::Palette;

/// A plot has at most this many steps across, each from its least to its greatest value.
const PLOT_STEPS: usize = 800;

impl Data {
    pub(super) fn plot(&mut self, ui: &mut Ui, digest: &Digest) {
        let palette = Palette::of(ui);
        let plot = Plot::new(("plot", &self.choices.output))
            .include_x(0.0)
            .include_x(digest.len as f64 - 1.0);
        let shown = plot
            .grid_color(palette.outline)
            .show_background(false)
            .show(ui, |plot| {
                let bounds = plot.plot_bounds();
                let elements = match plot.auto_bounds().x {
                    true => 0..digest.len,
                    false => {
                        (bounds.min()[0] as usize).min(digest.len)
                            ..(bounds.max()[0] as usize).saturating_add(2).min(digest.len)
                    }
                };
                self.plotted.take_if(|(plotted, _)| *plotted != elements);
                let (_, points) = self.plotted.get_or_insert_with(|| {
                    (elements.clone(), outline(digest, elements, PLOT_STEPS))
                });
                plot.line(
                    Line::new("", points.clone())
                        .color(palette.accent)
                        .width(1.4),
                );
                if let Some(first) = digest.first_fault {
                    plot.vline(
                        VLine::new("first NaN or infinity", first as f64).color(palette.error),
                    );
                }
            });
        shown.response.widget_info(|| {
            WidgetInfo::labeled(
                Role::Image,
                true,
                format!("Plot of {}", self.choices.output),
            )
        });
    }
}

/// Points that look like a line through every finite element, with no peak lost.
pub(super) fn outline(digest: &Digest, elements: Range<usize>, steps: usize) -> Vec<[f64; 2]> {
    let step = elements.len().div_ceil(steps).max(1);
    let mut points = Vec::new();
    for first in elements.clone().step_by(step) {
        if let Some((low, high)) = digest.extremes(first..elements.end.min(first + step)) {
            points.push([first as f64, low]);
            points.extend((low < high).then_some([first as f64, high]));
        }
    }
    points
}

pub(super) fn histogram(ui: &mut Ui, digest: &Digest, name: &str) {
    let palette = Palette::of(ui);
    let start =
        digest.range.map_or(0.0, |range| range.0) - if digest.is_float() { 0.0 } else { 0.5 };
    let bar = |(at, &count): (usize, &usize)| {
        Bar::new(start + (at as f64 + 0.5) * digest.bin_width, count as f64).width(digest.bin_width)
    };
    let chart =
        BarChart::new("", digest.bins.iter().enumerate().map(bar).collect()).color(palette.accent);
    let plot = Plot::new(("histogram", name))
        .grid_color(palette.outline)
        .show_background(false);
    let shown = plot.show(ui, |plot| plot.bar_chart(chart));
    shown
        .response
        .widget_info(|| WidgetInfo::labeled(Role::Image, true, format!("Histogram of {name}")));
}
