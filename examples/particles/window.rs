//! The window. The simulation runs on eframe's own device and queue, and nothing is read back.

use std::sync::Arc;

use eframe::{
    egui::{self, Slider},
    egui_wgpu::WgpuSetupCreateNew,
};
use kernelgraph_wgpu::{Optimize, Result, wgpu_30};

use crate::{
    draw::Points,
    simulation::{MAX_PARTICLES, Settings, Simulation},
};

pub fn open() -> eframe::Result {
    // On OpenGL, eframe's default limits are WebGL's, which rule out compute shaders.
    let mut setup = WgpuSetupCreateNew::without_display_handle();
    setup.device_descriptor = Arc::new(wgpu_30::device_descriptor);
    let mut options = eframe::NativeOptions::default();
    options.wgpu_options.wgpu_setup = setup.into();
    options.viewport.inner_size = Some(egui::vec2(1000.0, 720.0));
    eframe::run_native(
        "Particles",
        options,
        Box::new(|context| Ok(Box::new(Window::new(context)?))),
    )
}

struct Window {
    simulation: Simulation,
    points: Points,
    settings: Settings,
    paused: bool,
    /// Why the last step or reset failed.
    error: Option<kernelgraph_wgpu::Error>,
}

impl Window {
    fn new(context: &eframe::CreationContext<'_>) -> Result<Self> {
        let render = context
            .wgpu_render_state
            .as_ref()
            .expect("eframe draws with wgpu");
        let device = wgpu_30::adopt(&render.adapter, &render.device, &render.queue);
        let mut simulation = Simulation::new(&device, Optimize::On)?;
        let settings = Settings::default();
        simulation.reset(settings)?;
        let points = Points::new(render, &simulation)?;
        context.egui_ctx.set_theme(egui::Theme::Dark);
        Ok(Self {
            simulation,
            points,
            settings,
            paused: false,
            error: None,
        })
    }

    fn controls(&mut self, ui: &mut egui::Ui) {
        let settings = &mut self.settings;
        ui.spacing_mut().item_spacing.y = 8.0;
        ui.add_space(8.0);
        ui.heading("Particles");
        ui.add(Slider::new(&mut settings.count, 0..=MAX_PARTICLES).text("count"));
        ui.add(Slider::new(&mut settings.gravity, 0.0..=0.3).text("gravity"));
        ui.add(Slider::new(&mut settings.turbulence, 0.0..=1.0).text("turbulence"));
        ui.add(Slider::new(&mut settings.drag, 0.0..=1.0).text("drag"));
        ui.add(Slider::new(&mut settings.dt, 0.001..=0.03).text("time step"));
        ui.horizontal(|ui| {
            if ui.button("Reset").clicked() {
                self.settings.star = Settings::default().star;
                self.error = self.simulation.reset(self.settings).err();
            }
            ui.checkbox(&mut self.paused, "Pause");
        });
        ui.label("Drag in the picture to move the star.");
        ui.separator();
        let program = &self.simulation.program;
        ui.weak(&program.devices()[0].info().name);
        ui.weak(format!(
            "Dispatches in a step: {}",
            program.stats().dispatches
        ));
        ui.weak(format!(
            "Pipelines built: {}",
            program.devices()[0].pipelines_built()
        ));
        if let Some(error) = &self.error {
            ui.colored_label(ui.visuals().error_fg_color, error.to_string());
        }
    }

    fn picture(&mut self, ui: &mut egui::Ui) {
        let space = ui.max_rect();
        let square = egui::Rect::from_center_size(
            space.center(),
            egui::Vec2::splat(space.size().min_elem()),
        );
        let response = ui.allocate_rect(square, egui::Sense::drag());
        if let Some(pointer) = response.interact_pointer_pos() {
            let offset = (square.clamp(pointer) - square.center()) * 2.0 / square.width().max(1.0);
            self.settings.star = [offset.x, -offset.y];
        }
        ui.painter()
            .add(self.points.shape(square, self.settings.count));
    }
}

impl eframe::App for Window {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        egui::Panel::left("controls")
            .exact_size(280.0)
            .resizable(false)
            .show(ui, |ui| self.controls(ui));
        let sky = egui::Frame::new().fill(egui::Color32::BLACK);
        egui::CentralPanel::default()
            .frame(sky)
            .show(ui, |ui| self.picture(ui));
        if !self.paused && self.error.is_none() {
            // eframe submits its drawing to the same queue after this, so it draws the new positions.
            self.error = self.simulation.step(self.settings).err();
            ui.ctx().request_repaint();
        }
    }
}
