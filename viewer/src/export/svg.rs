//! The painter's shapes as SVG.

use std::fmt::{Result, Write};

use egui::epaint::{ColorMode, PathShape, TextShape};
use egui::{Color32, Shape};

use super::{Drawing, hex};
use crate::theme;

pub fn write(drawing: &Drawing) -> String {
    let (shapes, bounds) = drawing.paint(1.0);
    let (width, height, ground) = (
        bounds.width(),
        bounds.height(),
        hex(drawing.looks().palette.canvas),
    );
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"Inter, Helvetica, Arial, sans-serif\">\n<rect width=\"{width}\" height=\"{height}\" fill=\"{ground}\"/>\n"
    );
    for shape in &shapes {
        element(&mut svg, shape).expect("writing to a string cannot fail");
    }
    svg + "</svg>\n"
}

fn paint(fill: Color32, stroke: Color32, width: f32) -> String {
    let colour = |colour: Color32| {
        if colour.a() == 0 {
            "none".to_owned()
        } else {
            hex(colour)
        }
    };
    format!(
        r#"fill="{}" stroke="{}" stroke-width="{width}""#,
        colour(fill),
        colour(stroke)
    )
}

fn element(svg: &mut String, shape: &Shape) -> Result {
    match shape {
        Shape::Rect(shape) => {
            let (rect, radius) = (shape.rect, shape.corner_radius.nw);
            let (x, y, width, height) = (rect.left(), rect.top(), rect.width(), rect.height());
            let paint = paint(shape.fill, shape.stroke.color, shape.stroke.width);
            writeln!(
                svg,
                r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" rx="{radius}" {paint}/>"#
            )
        }
        Shape::LineSegment { points, stroke } => {
            path(svg, &PathShape::line(points.to_vec(), *stroke))
        }
        Shape::Path(shape) => path(svg, shape),
        Shape::Text(shape) => text(svg, shape),
        _ => Ok(()),
    }
}

fn path(svg: &mut String, shape: &PathShape) -> Result {
    svg.push_str("<path d=\"M");
    for point in &shape.points {
        write!(svg, " {:.1} {:.1}", point.x, point.y)?;
    }
    let stroke = if let ColorMode::Solid(colour) = shape.stroke.color {
        colour
    } else {
        Color32::TRANSPARENT
    };
    writeln!(
        svg,
        "{}\" {}/>",
        if shape.closed { "Z" } else { "" },
        paint(shape.fill, stroke, shape.stroke.width)
    )
}

fn text(svg: &mut String, shape: &TextShape) -> Result {
    let (Some(row), Some(section)) = (shape.galley.rows.first(), shape.galley.job.sections.first())
    else {
        return Ok(());
    };
    // Icons are in a font that the reader of the file does not have.
    let is_icon = |c: char| ('\u{e000}'..='\u{f8ff}').contains(&c);
    let Some(first) = row
        .glyphs
        .iter()
        .position(|glyph| !is_icon(glyph.chr) && glyph.chr != ' ')
    else {
        return Ok(());
    };
    let (font, colour) = (&section.format.font_id, hex(section.format.color));
    let (x, y) = (
        shape.pos.x + row.glyphs[first].pos.x,
        shape.pos.y + row.glyphs[first].pos.y,
    );
    let weight = if *font == theme::strong(font.size) {
        600
    } else {
        400
    };
    write!(
        svg,
        r#"<text x="{x:.1}" y="{y:.1}" font-size="{}" font-weight="{weight}" fill="{colour}">"#,
        font.size
    )?;
    for glyph in &row.glyphs[first..] {
        match glyph.chr {
            '&' => svg.push_str("&amp;"),
            '<' => svg.push_str("&lt;"),
            '>' => svg.push_str("&gt;"),
            c if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => svg.push(' '),
            c => svg.push(c),
        }
    }
    writeln!(svg, "</text>")
}
