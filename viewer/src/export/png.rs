//! The painter's shapes as a PNG, drawn in software so that it needs no device.

use std::io::Cursor;

use egui::epaint::{ClippedShape, Primitive, Vertex};
use egui::{ColorImage, Pos2, Rect, Vec2};
use image::{ImageFormat, Rgb, RgbImage};

use super::Drawing;

const MOST_PIXELS: f32 = 24e6;
const LONGEST_SIDE: f32 = 16_000.0;

/// Draws at twice the screen's size, or as near to it as the limits allow.
pub fn write(drawing: &Drawing) -> Result<Vec<u8>, String> {
    let size = drawing.scene.bounds.size();
    let zoom = (MOST_PIXELS / (size.x * size.y))
        .sqrt()
        .min(LONGEST_SIDE / size.max_elem())
        .min(2.0);
    let (context, shapes, clip_rect) = drawing.paint(zoom);
    let glyphs = context.fonts(|fonts| fonts.image());
    let [red, green, blue, _] = drawing.looks().palette.canvas.to_array();
    let mut image = RgbImage::from_pixel(
        clip_rect.width() as u32,
        clip_rect.height() as u32,
        Rgb([red, green, blue]),
    );
    let shapes = shapes
        .into_iter()
        .map(|shape| ClippedShape::new(clip_rect, shape))
        .collect();
    for clipped in context.tessellate(shapes, 1.0) {
        let Primitive::Mesh(mesh) = clipped.primitive else {
            continue;
        };
        for corners in mesh.triangles() {
            fill(
                &mut image,
                &glyphs,
                corners.map(|at| mesh.vertices[at as usize]),
            );
        }
    }
    let mut file = Cursor::new(Vec::new());
    image
        .write_to(&mut file, ImageFormat::Png)
        .map_err(|error| error.to_string())?;
    Ok(file.into_inner())
}

/// Blends one triangle in. The tessellator has already feathered the edges.
fn fill(image: &mut RgbImage, glyphs: &ColorImage, corners: [Vertex; 3]) {
    let cross = |a: Vec2, b: Vec2| a.x * b.y - a.y * b.x;
    let [a, b, c] = corners.map(|corner| corner.pos);
    let area = cross(b - a, c - a);
    let bounds = Rect::from_points(&[a, b, c]);
    for y in (bounds.top() as u32..(bounds.bottom().ceil() as u32).min(image.height()))
        .filter(|_| area != 0.0)
    {
        // Just off the pixel's centre, so that a pixel on a shared side belongs to one triangle.
        let line = y as f32 + 0.507;
        let sides = [(a, b), (b, c), (c, a)].map(|(p, q)| if p.y < q.y { (p, q) } else { (q, p) });
        let crossing = sides.into_iter().filter(|(p, q)| p.y <= line && line < q.y);
        let xs = crossing.map(|(p, q)| p.x + (q.x - p.x) * (line - p.y) / (q.y - p.y));
        let (left, right) = xs.fold((f32::INFINITY, 0f32), |(left, right), x| {
            (left.min(x), right.max(x))
        });
        for x in (left - 0.5).ceil() as u32..((right - 0.5).ceil() as u32).min(image.width()) {
            let at = Pos2::new(x as f32 + 0.5, line);
            let weights = [
                cross(b - at, c - at),
                cross(c - at, a - at),
                cross(a - at, b - at),
            ]
            .map(|part| part / area);
            let mix = |of: &dyn Fn(&Vertex) -> f32| {
                weights[0] * of(&corners[0])
                    + weights[1] * of(&corners[1])
                    + weights[2] * of(&corners[2])
            };
            let texel = |uv: f32, side: usize| ((uv * side as f32) as usize).min(side - 1);
            let glyph = glyphs[(
                texel(mix(&|corner| corner.uv.x), glyphs.width()),
                texel(mix(&|corner| corner.uv.y), glyphs.height()),
            )];
            let channel = |at: usize| {
                mix(&|corner| f32::from(corner.color[at])) * f32::from(glyph[at]) / 255.0
            };
            let behind = 1.0 - channel(3) / 255.0;
            for (at, value) in image.get_pixel_mut(x, y).0.iter_mut().enumerate() {
                *value = (channel(at) + f32::from(*value) * behind).round() as u8;
            }
        }
    }
}
