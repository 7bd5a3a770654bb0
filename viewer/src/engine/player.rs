//! Plays a graph: runs its frames untimed, and brings each to the window in the cheapest way.

use std::sync::Arc;
use std::time::Duration;

use kernelgraph_wgpu::Result;
use web_time::Instant;

use super::document::Document;
use super::runner::Runner;
use super::screen::Screen;
use crate::model::{Digest, LivePicture, Model, Watched};

/// A longer frame stays off the window's device, where it would freeze the window and could not be cancelled.
const LONGEST_ON_SCREEN: Duration = Duration::from_millis(500);
/// Outputs that must go through the host take at most one part in this many of the time.
const READING_SHARE: u32 = 10;

#[derive(Default)]
pub struct Player {
    pub screen: Option<Screen>,
    pub is_playing: bool,
    /// When the outputs may next be read. None while the model on show is not of this play.
    next_read: Option<Instant>,
    /// About how long a frame takes.
    frame_time: Duration,
    /// The picture on the device, if the last frame has one.
    pub live: Option<Arc<LivePicture>>,
}

impl Player {
    pub fn new(screen: Option<Screen>) -> Self {
        Self {
            screen,
            ..Self::default()
        }
    }

    /// Makes the next frame give a new model.
    pub fn invalidate(&mut self) {
        self.next_read = None;
        self.screen.iter_mut().for_each(Screen::clear);
    }

    pub fn stop(&mut self) {
        (self.is_playing, self.live) = (false, None);
        self.invalidate();
    }

    /// Plays a frame, and gives a new model if the outputs were read.
    pub async fn advance(
        &mut self,
        runner: &mut Runner,
        document: &Document,
        shown: Option<&Model>,
        watched: Option<&Watched>,
    ) -> Result<Option<Model>> {
        let is_watched = |model: &Model, it: &Digest| {
            watched.is_some_and(|own| model.capture[it.resource].name == own.output)
        };
        if let (Some(screen), Some(watched), Some(model), Some(_)) =
            (&mut self.screen, watched, shown, self.next_read)
            && let Some(digest) = model.digests.iter().find(|it| is_watched(model, it))
            && let Some(output) = document.resource(digest.resource)
            && screen.can_draw(&runner.target.devices[0], document.graph(), output, digest)
            && self.frame_time < LONGEST_ON_SCREEN
            && !document.leaves_first_device()
        {
            let (program, waited) = runner
                .play(document, Some((&screen.device, output)))
                .await?;
            // Moving between devices takes a compile, so a frame must be well past the limit to leave.
            self.frame_time = waited / 2;
            self.live = Some(screen.draw(program, output, digest, watched)?);
            return Ok(None);
        }
        let (program, waited) = runner.play(document, None).await?;
        if self.live.take().is_none() && self.next_read.is_some_and(|it| Instant::now() < it) {
            return Ok(None);
        }
        let start = Instant::now();
        program.finish().await?;
        let finished = Instant::now();
        let model = Model::new(runner.capture(document).await?);
        self.frame_time = waited.max(finished - start);
        self.next_read = Some(finished + READING_SHARE * finished.elapsed());
        Ok(Some(model))
    }
}
