//! Play, pause, step and reset. The window asks for one frame each time that it draws, and so sets the pace.

use std::collections::VecDeque;

use egui::{Button, Color32, RichText, Ui};

use super::Viewer;
use super::shortcuts::RUN;
use crate::engine::Command;
use crate::theme::{self, Palette};
use crate::widgets::icon_button;
use crate::{icons, units};

/// The rate is that of the frames in this many seconds.
const RATE_SECONDS: f64 = 1.0;

#[derive(Default)]
pub struct Playback {
    pub is_playing: bool,
    /// The number of the frame on show, or 0 before the first.
    pub frame: u64,
    /// A frame has been asked for, and has not come.
    is_waiting: bool,
    /// When the latest frames came.
    arrivals: VecDeque<f64>,
}

impl Playback {
    pub fn arrive(&mut self, frame: u64, time: f64) {
        if self.is_playing && frame != self.frame {
            self.arrivals.push_back(time);
            while self.arrivals.len() > 2 && self.arrivals[1] < time - RATE_SECONDS {
                self.arrivals.pop_front();
            }
        }
        (self.frame, self.is_waiting) = (frame, false);
    }

    /// `frame 12 · 60 a second`.
    pub fn describe(&self) -> Option<String> {
        let frame = (self.frame > 0).then(|| format!("frame {}", units::count(self.frame)))?;
        let seconds = self
            .arrivals
            .back()
            .zip(self.arrivals.front())
            .map_or(0.0, |(last, first)| last - first);
        if !self.is_playing || seconds == 0.0 {
            return Some(frame);
        }
        let rate = (self.arrivals.len() - 1) as f64 / seconds;
        Some(format!(
            "{frame} · {rate:.*} a second",
            usize::from(rate < 10.0)
        ))
    }
}

impl Viewer {
    /// Runs one more frame on the chosen device, and times it. From then on that frame runs again after each change.
    pub fn run(&mut self) {
        // A pause ends with such a frame.
        if self.playback.is_playing {
            self.pause();
        } else {
            self.engine.send(Command::Step);
        }
    }

    /// Runs a frame each time that the window draws, until it is paused.
    pub fn play(&mut self) {
        self.playback.is_playing = true;
        self.playback.arrivals.clear();
        self.context.request_repaint();
    }

    /// Stops playing, with one last frame that is timed.
    pub fn pause(&mut self) {
        if std::mem::take(&mut self.playback.is_playing) {
            self.engine.send(Command::Pause);
        }
    }

    /// Starts again: runs the set-up phases, and then the first frame.
    pub fn reset(&mut self) {
        self.notice = None;
        self.engine.send(Command::Reset);
    }

    /// The number of the frame on show, from 1. It is 0 before the first run.
    pub fn frame(&self) -> u64 {
        self.playback.frame
    }

    pub(super) fn play_or_pause(&mut self) {
        if self.playback.is_playing {
            self.pause()
        } else {
            self.play()
        }
    }

    pub(super) fn cancel(&mut self) {
        self.playback.is_playing = false;
        self.engine.send(Command::Cancel);
    }

    /// Call it after the panels have drawn, as they say what of the frame they show.
    pub(super) fn ask_for_frame(&mut self) {
        let watched = self.view.data.take_watched();
        if self.playback.is_playing
            && self.can_run()
            && !std::mem::replace(&mut self.playback.is_waiting, true)
        {
            self.engine.send(Command::Advance(watched));
        }
        // wgpu cannot resize the window's surface while another thread submits to its device.
        if self.view.data.live.is_some() {
            self.engine.finish();
        }
    }

    /// From right to left.
    pub(super) fn playback_controls(&mut self, ui: &mut Ui) {
        if !self.can_run() {
            ui.disable();
        }
        let text = RichText::new(format!("{}  Run", icons::STEP)).font(theme::strong(13.0));
        let run = Button::new(text.color(Color32::WHITE)).fill(Palette::new(false).accent);
        let hint = format!(
            "Run one more frame, and time it ({})",
            ui.format_shortcut(&RUN)
        );
        if ui
            .add(run)
            .accessible_name("Run")
            .on_hover_text(hint)
            .clicked()
        {
            self.run();
        }
        ui.spacing_mut().item_spacing.x = 2.0;
        let is_playing = self.playback.is_playing;
        let (icon, name) = if is_playing {
            (icons::PAUSE, "Pause")
        } else {
            (icons::PLAY, "Play")
        };
        if icon_button(ui, icon, name, is_playing).clicked() {
            self.play_or_pause();
        }
        if icon_button(ui, icons::RESET, "Reset", false).clicked() {
            self.reset();
        }
    }
}
