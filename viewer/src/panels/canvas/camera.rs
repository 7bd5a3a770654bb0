//! Which part of the scene is on screen.

use egui::emath::TSTransform;
use egui::{Pos2, Rect, Vec2};

const MOST_ZOOM: f32 = 2.5;
/// Fitting never enlarges beyond this.
const MOST_FITTED_ZOOM: f32 = 1.1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    /// The point of the scene in the middle of the screen.
    pub centre: Pos2,
    pub zoom: f32,
}

impl Camera {
    /// Shows all of a region.
    pub fn fitting(region: Rect, screen: Rect) -> Self {
        let room = (screen.size() - Vec2::new(24.0, 16.0)).max(Vec2::splat(16.0));
        Self {
            centre: region.center(),
            zoom: (room / region.size()).min_elem().min(MOST_FITTED_ZOOM),
        }
    }

    pub fn transform(self, screen: Rect) -> TSTransform {
        TSTransform::new(
            screen.center().to_vec2() - self.centre.to_vec2() * self.zoom,
            self.zoom,
        )
    }

    /// The part of the scene that is on screen.
    pub fn region(self, screen: Rect) -> Rect {
        Rect::from_center_size(self.centre, screen.size() / self.zoom)
    }

    /// Zooms about a point on screen, then moves by a distance on screen, never losing the scene.
    pub fn moved(self, screen: Rect, scene: Rect, about: Pos2, factor: f32, by: Vec2) -> Self {
        let least = (0.5 * Self::fitting(scene, screen).zoom).min(self.zoom);
        let zoom = (self.zoom * factor).clamp(least, MOST_ZOOM);
        let arm = about - screen.center();
        let centre = self.centre + arm / self.zoom - (arm + by) / zoom;
        Self {
            centre: scene.expand2(0.4 * screen.size() / zoom).clamp(centre),
            zoom,
        }
    }
}
