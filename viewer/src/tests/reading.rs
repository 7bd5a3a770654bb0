use egui::{Key, Modifiers};
use egui_kittest::kittest::Queryable;

use super::graph::stencil;
use super::{GRAPH, Session};
use crate::export::Export;
use crate::model::Item;

#[test]
fn a_long_name_keeps_its_ends_and_shows_whole_on_hover() {
    let name = format!("encoder.{}.layer_17", "very_long_".repeat(9));
    let mut session = Session::on_text(&format!("buffers.'{name}' = {{ type = 'u32', len = 1 }}"));
    session.click("Resources tab");
    let texts = session
        .harness
        .output()
        .shapes
        .iter()
        .filter_map(|it| match &it.shape {
            egui::Shape::Text(text) => Some(text.galley.text()),
            _ => None,
        });
    let cut = texts.into_iter().find(|it| it.contains('…')).unwrap();
    assert!(cut.starts_with("enc") && cut.ends_with("layer_17"), "{cut}");
    session.harness.get_by_label(&format!("Row {name}")).hover();
    session.harness.run_steps(20);
    assert!(session.has(&name));
}

#[test]
fn a_search_takes_several_words_and_reaches_every_match() {
    let mut session = Session::on_text(&stencil(2, 20));
    session.press(Modifiers::COMMAND, Key::F);
    session.harness.get_by_label("Search").type_text("_1 n");
    session.settle();
    assert!(session.has("20 matches"));
    (0..19).for_each(|_| session.press(Modifiers::NONE, Key::ArrowDown));
    assert!(session.has("n19_1"));
    session.press(Modifiers::NONE, Key::Enter);
    let Some(Item::Node(node)) = session.viewer().view().shared.selection else {
        panic!("no node is selected")
    };
    assert_eq!(session.capture()[node].name, "n19_1");
}

#[test]
fn a_narrow_window_still_has_the_sidebar_and_the_optimiser() {
    let mut session = Session::new();
    session.harness.set_size(egui::vec2(800.0, 600.0));
    session.settle();
    assert!(!session.has("Outputs"));
    session.click("Show or hide the sidebar");
    assert!(session.has("Outputs"));
    session.click("Device and optimiser");
    assert!(session.has("Optimise"));
}

#[test]
fn a_table_has_its_array_s_shape_and_any_image_saves() {
    let data = Vec::from_iter((0..120).map(|it| it.to_string())).join(", ");
    let graph = format!(
        "outputs = ['x']\nbuffers.x = {{ type = 'u32', shape = [2, 3, 20], data = [{data}] }}\nnodes = [{{ clear = 'x[119]' }}]"
    );
    let mut session = Session::on_text(&graph);
    for name in ["Run", "Data tab", "Table"] {
        session.click(name);
    }
    assert!(
        session.says("row: 0, 1, 2")
            && session.says("1, 2: 100, 101, 102")
            && !session.has("Save as PNG")
    );
    session.click("Image");
    assert!(session.has("Save as PNG"));
    let digest = session.viewer().view().model().unwrap().digests[0].clone();
    let file = Export::Picture("x".into(), Box::new(digest.clone()), digest.picture())
        .bytes()
        .unwrap();
    let png = image::load_from_memory(&file).unwrap().into_luma8();
    assert_eq!(
        (png.dimensions(), png[(0, 0)].0, png[(18, 5)].0),
        ((20, 6), [0], [255])
    );
}

#[test]
fn a_collapsed_group_does_not_list_its_children() {
    let mut session = Session::on_text(&GRAPH.replace("main/", "main/inner/"));
    assert!(session.has("Collapse main/inner"));
    session.click("Collapse main");
    assert!(!session.has("Collapse main/inner"));
}

#[test]
fn kernels_have_their_sizes_and_bindings_with_no_device() {
    let mut session = Session::on(|folder| {
        let file = kernelgraph_wgpu::file::Loader::new()
            .load(folder.join("graph.toml"))
            .unwrap();
        crate::engine::document::Document::of_file(file, "graph".into())
            .capture(&[])
            .unwrap()
            .into()
    });
    session.click("Kernels tab");
    session.click("Row greedy");
    assert!(
        session.has("64 × 1 × 1")
            && session.says("0.0  input")
            && session.says("WebGPU's default limits")
    );
}
