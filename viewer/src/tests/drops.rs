use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{GRAPH, SHADER, Session};
use crate::Subject;

#[derive(Debug)]
struct Dropped(PathBuf);

impl egui::DroppedFile for Dropped {
    fn path(&self) -> &Path {
        &self.0
    }

    fn bytes(&self) -> Result<Vec<u8>, String> {
        std::fs::read(&self.0).map_err(|error| error.to_string())
    }
}

/// Drops a file from the disk.
pub fn drop_file(session: &mut Session, name: &str, bytes: &[u8]) {
    let path = session.path(name);
    std::fs::write(&path, bytes).unwrap();
    session
        .harness
        .input_mut()
        .dropped_files
        .push(Arc::new(Dropped(path)));
    session.settle();
}

fn in_memory() -> Session {
    let mut session = Session::on(|_| Subject::default());
    session.give(&[
        ("graph.toml", GRAPH.as_bytes()),
        ("ops.wgsl", SHADER.as_bytes()),
    ]);
    session
}

#[test]
fn files_from_memory_can_come_one_at_a_time() {
    let mut session = Session::on(|_| Subject::default());
    session.give(&[(
        "graph.toml",
        GRAPH.replace("ops.wgsl", "shaders/ops.wgsl").as_bytes(),
    )]);
    assert!(session.viewer().problem().unwrap().contains("ops.wgsl"));
    session.give(&[("ops.wgsl", SHADER.as_bytes())]);
    assert_eq!(
        (session.viewer().problem(), session.capture().nodes.len()),
        (None, 4)
    );
}

#[test]
fn a_graph_and_its_subgraph_open_in_any_order() {
    let main = "outputs = ['x']
        buffers.x = { type = 'u32', data = [1] }
        subgraphs.wipe.file = 'parts/wipe.toml'
        nodes = [{ subgraph = 'wipe', bind = { target = 'x' } }]";
    let (main, part) = (
        ("main.toml", main.as_bytes()),
        (
            "wipe.toml",
            &b"ports = ['target']\nnodes = [{ clear = 'target' }]"[..],
        ),
    );
    for drops in [
        &[&[part, main][..]][..],
        &[&[part], &[main]],
        &[&[main], &[part]],
    ] {
        let mut session = Session::on(|_| Subject::default());
        drops.iter().for_each(|files| session.give(files));
        assert_eq!(
            (session.viewer().problem(), &*session.capture().title),
            (None, "main.toml")
        );
    }
}

#[test]
fn two_files_of_one_name_are_refused() {
    let graph = "buffers = { a = { type = 'u32', file = 'a/w.bin' }, b = { type = 'u32', file = 'b/w.bin' } }";
    let (graph, one, two) = (
        ("graph.toml", graph.as_bytes()),
        ("w.bin", &[1; 4][..]),
        ("w.bin", &[2; 4][..]),
    );
    for files in [&[graph, one, two][..], &[graph, one]] {
        let mut session = Session::on(|_| Subject::default());
        session.give(files);
        assert!(session.viewer().problem().unwrap().contains("rename one"));
    }
}

#[test]
fn a_shader_that_is_dropped_over_an_edit_is_a_question() {
    let mut session = in_memory();
    session.click("Run");
    session.click("Source tab");
    let [edited, newer] = ["input[id.x]", "0.5"].map(|value| SHADER.replace("-input[id.x]", value));
    session.retype(&edited);
    for (answer, text, y) in [("Keep editing", &edited, 20.0), ("Replace", &newer, 5.0)] {
        session.give(&[("ops.wgsl", newer.as_bytes())]);
        session.click(answer);
        assert_eq!((&session.editor_text(), session.values("y")[0]), (text, y));
    }
}

#[test]
fn a_file_that_has_no_place_gets_an_answer_and_the_graph_stays() {
    let mut session = in_memory();
    for name in ["other.wgsl", "other.npy"] {
        session.give(&[(name, b"")]);
        assert!(session.says(&format!("does not name {name}")));
    }
    session.give(&[("photo.webp", b"RIFF\xff")]);
    assert!(
        session
            .viewer()
            .problem()
            .unwrap()
            .starts_with("photo.webp is no graph")
    );
    drop_file(&mut session, "stray.npy", b"");
    assert!(session.viewer().problem().unwrap().contains("stray.npy") && session.has("Node last"));
}

#[test]
fn a_dropped_picture_replaces_the_one_that_a_graph_reads_until_it_is_taken_back() {
    let mut session = Session::on(|_| Subject::example("photo").unwrap());
    let mut png = std::io::Cursor::new(Vec::new());
    let picture = image::RgbImage::from_pixel(7, 5, image::Rgb([9, 9, 9]));
    picture.write_to(&mut png, image::ImageFormat::Png).unwrap();
    drop_file(&mut session, "mine.png", png.get_ref());
    session.click("Run");
    assert_eq!(session.values("edges"), [0.0; 35]);
    assert!(session.has("mine.png replaces photo"));
    session.click("Take it back");
    assert!(session.values("edges").len() > 35 && !session.has("Take it back"));
}
