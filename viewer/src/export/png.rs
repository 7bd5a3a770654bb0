//! The painter's shapes as a PNG, drawn in software so that it needs no device, and an output as one.

use std::io::Cursor;

use egui::epaint::{ClippedShape, Mesh, Primitive, Vertex};
use egui::{Color32, ColorImage, Pos2, Rect, Vec2};
use image::{DynamicImage, ImageFormat, Rgb, RgbImage, RgbaImage};

use super::Drawing;
use crate::model::{Digest, Picture};

const MOST_PIXELS: f32 = 24e6;
const LONGEST_SIDE: f32 = 16_000.0;

/// A drawing as triangles, with the glyphs that they show.
pub struct Meshes {
    meshes: Vec<Mesh>,
    glyphs: ColorImage,
    size: Vec2,
    pixels_per_point: f32,
}

impl Meshes {
    /// It has twice the pixels along each side that the graph has points, or as near to that as the limits allow.
    pub fn new(drawing: &Drawing) -> Self {
        let (size, context) = (drawing.scene.bounds.size(), &drawing.context);
        let pixels = (MOST_PIXELS / (size.x * size.y))
            .sqrt()
            .min(LONGEST_SIDE / size.max_elem())
            .min(2.0);
        let pixels_per_point = context.pixels_per_point();
        let (shapes, clip) = drawing.paint(pixels / pixels_per_point);
        let shapes = shapes
            .into_iter()
            .map(|shape| ClippedShape::new(clip, shape))
            .collect();
        let meshes = context
            .tessellate(shapes, pixels_per_point)
            .into_iter()
            .filter_map(|it| match it.primitive {
                Primitive::Mesh(mesh) => Some(mesh),
                _ => None,
            });
        Self {
            meshes: meshes.collect(),
            glyphs: context.fonts(|fonts| fonts.image()),
            size: clip.size() * pixels_per_point,
            pixels_per_point,
        }
    }

    pub fn write(&self, ground: Color32) -> Result<Vec<u8>, String> {
        let mut image = RgbImage::from_pixel(
            self.size.x as u32,
            self.size.y as u32,
            Rgb([ground.r(), ground.g(), ground.b()]),
        );
        for mesh in &self.meshes {
            for corners in mesh.triangles() {
                let mut corners = corners.map(|at| mesh.vertices[at as usize]);
                corners
                    .iter_mut()
                    .for_each(|corner| corner.pos *= self.pixels_per_point);
                fill(&mut image, &self.glyphs, corners);
            }
        }
        encode(image.into())
    }
}

/// An output as it is shown, but with every pixel. A picture that is shown as it is keeps its depth.
pub fn of_output(digest: &Digest, picture: Picture) -> Result<Vec<u8>, String> {
    if let Some(file) = (picture == digest.picture())
        .then(|| digest.array.to_png())
        .flatten()
    {
        return Ok(file);
    }
    let [width, height] = digest.size(picture).map(|side| side as u32);
    let image = RgbaImage::from_raw(
        width,
        height,
        digest.pixels(picture, [1, 1]).flatten().collect(),
    );
    encode(image.ok_or("the picture is too large for a PNG")?.into())
}

fn encode(image: DynamicImage) -> Result<Vec<u8>, String> {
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
