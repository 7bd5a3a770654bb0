//! The whole scene as one picture, for when too much of it is in view to draw piece by piece.

use egui::{Color32, ColorImage, Pos2, Vec2};

use crate::graph::looks::Looks;

/// The most pixels that all links together may touch.
const LINK_BUDGET: usize = 3_000_000;

/// Draws a scene's bounds at about `pixels` pixels, and at no more than `longest` on a side.
pub fn overview(looks: Looks<'_>, pixels: f32, longest: f32) -> ColorImage {
    let (scene, bounds) = (looks.scene, looks.scene.bounds);
    let size = (bounds.size() * (pixels / bounds.area()).sqrt())
        .clamp(Vec2::splat(8.0), Vec2::splat(longest))
        .round();
    let scale = size / bounds.size();
    let (width, height) = (size.x as usize, size.y as usize);
    let mut image = ColorImage::filled([width, height], looks.palette.canvas);
    let to_image = |point: Pos2| (point - bounds.min) * scale;

    let most_steps = (LINK_BUDGET / scene.links.len().max(1)).max(2);
    for link in scene.links.iter().filter(|link| !link.route.direct) {
        let colour = looks
            .link(link)
            .colour
            .lerp_to_gamma(looks.palette.canvas, 0.45);
        for pair in link.route.points.windows(2) {
            let (from, span) = (to_image(pair[0]), (pair[1] - pair[0]) * scale);
            let steps = (span.abs().max_elem() as usize + 1).min(most_steps);
            for step in 0..steps {
                let at = from + span * (step as f32 / steps as f32);
                image[(
                    (at.x as usize).min(width - 1),
                    (at.y as usize).min(height - 1),
                )] = colour;
            }
        }
    }
    for (at, vertex) in scene.vertices.iter().enumerate() {
        fill(
            &mut image,
            to_image(vertex.rect.min),
            to_image(vertex.rect.max),
            looks.dot(at),
        );
    }
    image
}

/// Blends by the share of each pixel covered, or a grid of vertices would show moiré.
fn fill(image: &mut ColorImage, min: Vec2, max: Vec2, colour: Color32) {
    let max = max.max(min + Vec2::splat(0.7));
    let [width, height] = image.resolution();
    let cover =
        |pixel: usize, from: f32, to: f32| to.min(pixel as f32 + 1.0) - from.max(pixel as f32);
    for y in min.y as usize..(max.y.ceil() as usize).min(height) {
        for x in min.x as usize..(max.x.ceil() as usize).min(width) {
            let pixel = &mut image[(x, y)];
            *pixel = pixel.lerp_to_gamma(
                colour,
                (cover(x, min.x, max.x) * cover(y, min.y, max.y)).clamp(0.0, 1.0),
            );
        }
    }
}
