//! The scene for Graphviz, which lays it out afresh.

use super::{Drawing, hex};
use crate::graph::looks::dashes;
use crate::layout::Direction;
use crate::model::Item;

pub fn write(drawing: &Drawing) -> String {
    let (looks, scene) = (drawing.looks(), &drawing.scene);
    let direction = if scene.direction == Direction::Down {
        "TB"
    } else {
        "LR"
    };
    let mut dot = format!(
        "digraph {{\n  rankdir={direction}; bgcolor=\"{}\";\n  node [style=\"filled,rounded\", fontname=Helvetica];\n  \
         edge [fontname=Helvetica, fontsize=10];\n",
        hex(looks.palette.canvas)
    );
    for (at, vertex) in scene.vertices.iter().enumerate() {
        let (look, name) = (looks.vertex(at), escape(drawing.model.name(vertex.item)));
        let (shape, label) = match vertex.item {
            Item::Resource(_) => ("ellipse", name),
            _ => ("box", format!("{name}\\n{}", escape(&looks.words(at).1))),
        };
        let [fill, line, text] = [look.fill, look.mark, look.title].map(hex);
        dot += &format!(
            "  n{at} [label=\"{label}\", shape={shape}, fillcolor=\"{fill}\", color=\"{line}\", fontcolor=\"{text}\"];\n"
        );
    }
    for link in &scene.links {
        let (look, label) = (
            looks.link(link),
            escape(&looks.label(link).unwrap_or_default()),
        );
        let style = if dashes(link.kind).is_some() {
            "dashed"
        } else {
            "solid"
        };
        let (from, to, line, text) = (link.from, link.to, hex(look.colour), hex(look.label));
        dot += &format!(
            "  n{from} -> n{to} [label=\"{label}\", style={style}, color=\"{line}\", fontcolor=\"{text}\"];\n"
        );
    }
    dot + "}\n"
}

/// Graphviz reads entities as well as backslashes in a label.
fn escape(text: &str) -> String {
    text.replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('&', "&amp;")
        .replace(char::is_control, " ")
}
