//! Measures how many frames a second the viewer plays, beside the runs a second of `kernelgraph run --runs`.
//!
//!     cargo build --release --bin kernelgraph --example viewer-play
//!     target/release/examples/viewer-play target/release/kernelgraph GRAPH.toml...
//!
//! The Data tab is drawn into a texture on the graph's own device, so no display limits the rate.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use eframe::egui_wgpu::{RenderState, ScreenDescriptor, WgpuSetupCreateNew};
use egui::{Context, Event, Key, Modifiers, Pos2, RawInput, Rect, vec2};
use kernelgraph_viewer::Viewer;
use kernelgraph_wgpu::wgpu_30::{self, wgpu};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The size that the viewer's window opens with.
const SIZE: [u32; 2] = [1360, 840];
/// Enough frames to compile the graph for the window's device, and to fill the queue.
const WARM_UP_FRAMES: u64 = 5;
const MEASURED: Duration = Duration::from_secs(3);

fn main() -> Result<()> {
    let paths = Vec::from_iter(std::env::args_os().skip(1).map(PathBuf::from));
    let [binary, graphs @ ..] = &paths[..] else {
        return Err("give the path of the kernelgraph binary, and then graph files".into());
    };
    println!("| graph | `run --runs` | playing | ratio |\n|---|---|---|---|");
    for graph in graphs {
        let played = play_rate(graph)?;
        let runs = (played * MEASURED.as_secs_f64()).ceil() as u64;
        let ran = run_rate(binary, graph, runs)?;
        let (name, ratio) = (graph.display(), 100.0 * played / ran);
        println!("| {name} | {ran:.1} | {played:.1} | {ratio:.0}% |");
    }
    Ok(())
}

/// It leaves out compiling and the first run, as the rate of playing does.
fn run_rate(binary: &Path, graph: &Path, runs: u64) -> Result<f64> {
    let mut command = Command::new(binary);
    command.arg("run").arg(graph);
    let output = command
        .args(["--json", "--runs", &(runs + 1).to_string()])
        .output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    let mut report: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let seconds: Vec<f64> = serde_json::from_value(report["stats"]["run_seconds"].take())?;
    Ok(runs as f64 / seconds[1..].iter().sum::<f64>())
}

fn play_rate(graph: &Path) -> Result<f64> {
    let mut window = Window::open(graph);
    window.draw_until(|viewer| viewer.capture().is_some() && !viewer.is_busy())?;
    window.draw(vec![Event::Key {
        key: Key::Num3,
        physical_key: None,
        pressed: true,
        repeat: false,
        modifiers: Modifiers::NONE,
    }]);
    window.viewer.play();
    let (first, start) = window.draw_until(|viewer| viewer.frame() >= WARM_UP_FRAMES)?;
    let (late, _) = window.draw_until(|_| start.elapsed() >= MEASURED)?;
    let (last, end) = window.draw_until(|viewer| viewer.frame() > late)?;
    Ok((last - first) as f64 / (end - start).as_secs_f64())
}

struct Window {
    context: Context,
    viewer: Viewer,
    render: RenderState,
    target: wgpu::TextureView,
    drawn: Option<wgpu::SubmissionIndex>,
    /// When the viewer has asked to be drawn.
    repaints: mpsc::Receiver<Instant>,
}

impl Window {
    fn open(graph: &Path) -> Self {
        let mut setup = WgpuSetupCreateNew::without_display_handle();
        setup.device_descriptor = Arc::new(wgpu_30::device_descriptor);
        let render = egui_kittest::wgpu::create_render_state(setup.into(), Default::default());
        let target = render.device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d {
                width: SIZE[0],
                height: SIZE[1],
                depth_or_array_layers: 1,
            },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: render.target_format,
            usage: wgpu::TextureUsages::RENDER_ATTACHMENT,
            view_formats: &[],
        });
        let (context, (sender, repaints)) = (Context::default(), mpsc::channel());
        context.set_request_repaint_callback(move |it| _ = sender.send(Instant::now() + it.delay));
        Self {
            viewer: Viewer::with_renderer(&context, Some(render.clone()), graph),
            target: target.create_view(&Default::default()),
            drawn: None,
            repaints,
            context,
            render,
        }
    }

    /// Gives the frame on show, and when the device had finished it, so that no queued work is counted as done.
    fn draw_until(&mut self, is_done: impl Fn(&Viewer) -> bool) -> Result<(u64, Instant)> {
        while !is_done(&self.viewer) {
            if let Some(problem) = self.viewer.problem() {
                return Err(problem.into());
            }
            let mut due = self.repaints.recv()?;
            while let Ok(other) = self.repaints.recv_timeout(due - Instant::now()) {
                due = due.min(other);
            }
            self.draw(Vec::new());
        }
        self.render
            .device
            .poll(wgpu::PollType::wait_indefinitely())?;
        Ok((self.viewer.frame(), Instant::now()))
    }

    fn draw(&mut self, events: Vec<Event>) {
        let size = vec2(SIZE[0] as f32, SIZE[1] as f32);
        let input = RawInput {
            screen_rect: Some(Rect::from_min_size(Pos2::ZERO, size)),
            events,
            ..RawInput::default()
        };
        let mut output = self.context.run_ui(input, |ui| self.viewer.show(ui));
        let (device, queue) = (&self.render.device, &self.render.queue);
        let mut renderer = self.render.renderer.write();
        for (id, images) in output.textures_delta.set.drain() {
            for image in images {
                renderer.update_texture(device, queue, id, &image);
            }
        }
        let shapes = std::mem::take(&mut output.shapes);
        let meshes = self.context.tessellate(shapes, 1.0);
        let screen = ScreenDescriptor {
            size_in_pixels: SIZE,
            pixels_per_point: 1.0,
        };
        let mut encoder = device.create_command_encoder(&Default::default());
        renderer.update_buffers(device, queue, &mut encoder, &meshes, &screen);
        let pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view: &self.target,
                depth_slice: None,
                resolve_target: None,
                ops: wgpu::Operations::default(),
            })],
            ..Default::default()
        });
        renderer.render(&mut pass.forget_lifetime(), &meshes, &screen);
        let drawn = queue.submit([encoder.finish()]);
        for id in output.textures_delta.free.drain() {
            renderer.free_texture(&id);
        }
        drop(renderer);
        // A window waits for a free image of its swap chain, which holds it one drawing ahead of the device.
        let earlier = self.drawn.replace(drawn);
        if earlier.is_some() {
            let wait = wgpu::PollType::Wait {
                submission_index: earlier,
                timeout: None,
            };
            device.poll(wait).expect("the drawing was submitted");
        }
    }
}
