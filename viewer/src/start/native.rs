//! Starts the viewer in a window.

use egui::{IconData, ViewportBuilder};
use kernelgraph_wgpu::{Error, ErrorKind, Result};

use crate::{Subject, Viewer};

const NO_DISPLAY: &str = "there is no display. Save a capture here with `kernelgraph run FILE --capture PATH`, \
    and view it on another machine";

/// Opens a window on a file, a graph, an executable or a capture, and returns when it is closed.
///
/// Call it on the main thread. It fails if there is no display, or no adapter to draw with.
///
/// ```no_run
/// # let graph = kernelgraph_wgpu::Graph::new();
/// kernelgraph_viewer::show(&graph)?;
/// # Ok::<(), kernelgraph_wgpu::Error>(())
/// ```
pub fn show(subject: impl Into<Subject>) -> Result<()> {
    let subject = subject.into();
    let viewport = ViewportBuilder::default()
        .with_app_id("kernelgraph")
        .with_icon(icon())
        .with_inner_size([1360.0, 840.0])
        .with_min_inner_size([560.0, 400.0]);
    let mut options = eframe::NativeOptions {
        viewport,
        ..Default::default()
    };
    options.wgpu_options.wgpu_setup = crate::engine::screen::window_setup();
    let create: eframe::AppCreator<'_> = Box::new(|creation| {
        let render = creation.wgpu_render_state.clone();
        // A resize can still meet the first frame that is played, and wgpu would then panic.
        let report = std::sync::Arc::new(|error| {
            eprintln!("kernelgraph: a frame of the window was lost: {error}")
        });
        render
            .iter()
            .for_each(|it| it.device.on_uncaptured_error(report.clone()));
        Ok(Box::new(Viewer::with_renderer(
            &creation.egui_ctx,
            render,
            subject,
        )))
    });
    eframe::run_native("kernelgraph", options, create).map_err(|error| {
        let has_display = ["DISPLAY", "WAYLAND_DISPLAY"]
            .iter()
            .any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()));
        let cause = if cfg!(target_os = "linux") && !has_display {
            NO_DISPLAY.to_owned()
        } else {
            error.to_string()
        };
        Error::new(
            ErrorKind::NoDevice,
            format!("cannot open a window: {cause}"),
        )
    })
}

/// Three joined nodes.
fn icon() -> IconData {
    const SIDE: u32 = 64;
    let nodes = [
        egui::pos2(32.0, 18.0),
        egui::pos2(17.0, 45.0),
        egui::pos2(47.0, 45.0),
    ];
    let pixel = |at: u32| {
        let point = egui::pos2((at % SIDE) as f32 + 0.5, (at / SIDE) as f32 + 0.5);
        let along = (0..=16)
            .flat_map(|step| [1, 2].map(|end| nodes[0].lerp(nodes[end], step as f32 / 16.0)));
        let discs = nodes
            .map(|node| (node, 8.0))
            .into_iter()
            .chain(along.map(|centre| (centre, 2.5)));
        let ink = discs
            .map(|(centre, radius)| radius - point.distance(centre))
            .fold(0.0, f32::max)
            .min(1.0);
        let tile = 12.5
            - egui::Rect::from_min_max(egui::pos2(12.0, 12.0), egui::pos2(52.0, 52.0))
                .distance_to_pos(point);
        let [red, green, blue, _] = crate::theme::Palette::new(false)
            .accent
            .lerp_to_gamma(egui::Color32::WHITE, ink)
            .to_array();
        [red, green, blue, (255.0 * tile) as u8]
    };
    IconData {
        rgba: (0..SIDE * SIDE).flat_map(pixel).collect(),
        width: SIDE,
        height: SIDE,
    }
}
