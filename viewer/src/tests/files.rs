use std::sync::{Arc, Mutex};

use super::drops::drop_file;
use super::{GRAPH, Session};
use crate::export::Export;

#[test]
fn a_saved_capture_opens_alone_and_a_damaged_one_gets_a_message() {
    let mut session = Session::new();
    session.click("Run");
    let saved = session.capture().clone();
    let bytes = Export::Capture(Arc::clone(session.viewer().view().model().unwrap()))
        .bytes()
        .unwrap();
    drop_file(&mut session, "run.json", &bytes);
    assert!(
        session.capture().to_json() == saved.to_json()
            && session.has("Timeline")
            && session.has("Node aside, pruned")
    );
    assert!(!session.has("Optimise"));

    drop_file(&mut session, "half.json", &bytes[..bytes.len() / 2]);
    assert!(session.says("half.json: the capture is damaged: it is cut short"));
    drop_file(&mut session, "notes.txt", b"\xff\x00 nothing");
    assert!(session.viewer().problem().unwrap().contains("notes.txt"));
}

#[test]
fn a_bare_shader_opens_on_its_kernels() {
    let session = Session::on(|folder| folder.join("ops.wgsl").into());
    assert!(session.has("Row scale") && session.has("Row greedy"));
}

#[test]
fn exports_hold_the_whole_graph_and_keep_names_as_text() {
    let session = Session::on_text(&GRAPH.replace("\"last\"", r#"'<a>"&\'"#));
    let drawing = session
        .viewer()
        .view()
        .drawing(&session.harness.ctx)
        .unwrap();
    let text = |export: Export| String::from_utf8(export.bytes().unwrap()).unwrap();

    let svg = text(Export::Svg(drawing.clone()));
    assert!(
        svg.contains(r#">&lt;a&gt;"&amp;\</text>"#)
            && svg.contains(">aside</text>")
            && !svg.contains("<a>")
    );
    let dot = text(Export::Dot(drawing.clone()));
    assert!(dot.contains(r#"label="<a>\"&amp;\\\n"#));
    assert_eq!(dot.matches(" -> ").count(), 6);

    let png = image::load_from_memory(&Export::png(drawing.clone()).bytes().unwrap())
        .unwrap()
        .into_rgb8();
    let (scene, palette) = (&drawing.scene, crate::theme::Palette::new(drawing.dark));
    let rect = (scene.vertices[0]
        .rect
        .translate(-scene.bounds.min.to_vec2())
        * 2.0)
        .shrink(10.0);
    let inside = png
        .enumerate_pixels()
        .filter(|&(x, y, _)| rect.contains(egui::pos2(x as f32, y as f32)));
    let count = |colour: egui::Color32| {
        inside
            .clone()
            .filter(|pixel| pixel.2.0 == colour.to_array()[..3])
            .count()
    };
    assert!(
        count(palette.card) > 5_000 && count(palette.text) > 50,
        "a card with words on it"
    );
}

#[test]
fn an_export_has_the_selection_of_now_and_the_window_s_glyphs() {
    let glyphs = Arc::new(Mutex::new(String::new()));
    let builder = egui_kittest::Harness::builder().allow_missing_glyphs();
    let mut session = Session::with(builder, |folder| {
        std::fs::write(
            folder.join("graph.toml"),
            GRAPH.replace("\"last\"", "\"最後\""),
        )
        .unwrap();
        folder.join("graph.toml").into()
    });
    session.click("Node aside, pruned");
    session.click("Kernels tab");
    session.click("Clear the selection");
    let asked = Arc::clone(&glyphs);
    let rasterizer = egui::GlyphRasterizer::new("browser", move |request| {
        asked.lock().unwrap().push_str(request.cluster);
        None
    });
    session.harness.ctx.add_glyph_rasterizer(rasterizer);
    session.settle();
    glyphs.lock().unwrap().clear();
    let drawing = session
        .viewer()
        .view()
        .drawing(&session.harness.ctx)
        .unwrap();
    assert!(drawing.lights.is_empty());
    Export::png(drawing).bytes().unwrap();
    assert!(glyphs.lock().unwrap().contains('最'));
}

/// Gives every number under `key` the same value.
fn set_all(value: &mut serde_json::Value, key: &str, is_under: bool, number: u64) {
    use serde_json::Value;
    match value {
        Value::Number(own) if is_under => *own = number.into(),
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| set_all(item, key, is_under, number)),
        Value::Object(fields) => fields
            .iter_mut()
            .for_each(|(own, field)| set_all(field, key, own == key, number)),
        _ => {}
    }
}

#[test]
fn a_capture_with_odd_numbers_is_shown_or_refused() {
    let mut session = Session::new();
    session.click("Run");
    let saved: serde_json::Value = serde_json::from_slice(&session.capture().to_json()).unwrap();
    let keys = "wave slot bytes shape from to needed_by nodes resource start seconds numbers workgroup_size";
    let mut shown = 0;
    for (key, number) in keys
        .split(' ')
        .flat_map(|key| [0, u32::MAX.into(), u64::MAX].map(|it| (key, it)))
    {
        let mut odd = saved.clone();
        set_all(&mut odd, key, false, number);
        drop_file(&mut session, "odd.json", odd.to_string().as_bytes());
        if let Some(problem) = session.viewer().problem() {
            assert!(problem.contains("damaged"), "{key}: {problem}");
            continue;
        }
        shown += 1;
        for tab in ["Kernels", "Data", "Resources", "Schedule", "Graph"] {
            session.click(&format!("{tab} tab"));
        }
    }
    assert!(shown >= 13, "only {shown} were shown");
}
