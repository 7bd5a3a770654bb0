use egui::{Key, Modifiers};
use egui_kittest::kittest::Queryable;

use super::{GRAPH, SHADER, Session};

#[test]
fn saving_a_file_reloads_it_and_keeps_the_view() {
    let mut session = Session::new();
    session.click("Run");
    session.click("Zoom out");
    session.click("Node main/second");
    let place = session.place("Node main/second");

    std::fs::write(
        session.path("ops.wgsl"),
        SHADER.replace("-input[id.x]", "input[id.x] + 1.0"),
    )
    .unwrap();
    session.wait_for(|session| session.values("y")[0] == 30.0);
    assert_eq!(session.place("Node main/second"), place);

    std::fs::write(
        session.path("graph.toml"),
        GRAPH.replace("\"last\"", "\"final\""),
    )
    .unwrap();
    session.wait_for(|session| session.has("Node final, downstream"));
    assert_eq!(session.place("Node main/second").size(), place.size());
}

#[test]
fn an_error_shows_its_place_and_the_last_good_graph_stays() {
    let mut session = Session::new();
    std::fs::write(
        session.path("ops.wgsl"),
        SHADER.replace("-input[id.x]", "-nothing"),
    )
    .unwrap();
    session.wait_for(|session| session.viewer().problem().is_some());
    assert!(session.has("Node last") && session.has("The last good graph is shown."));
    session
        .harness
        .get_all_by_label_contains("ops.wgsl:13:21")
        .next()
        .unwrap()
        .click();
    session.settle();
    assert!(session.says("Source of") && session.says("nothing"));

    std::fs::write(session.path("ops.wgsl"), SHADER).unwrap();
    session.wait_for(|session| session.viewer().problem().is_none());
}

fn retype(session: &mut Session, text: &str) {
    session.harness.get_by_label_contains("Source of").focus();
    session.settle();
    session.press(Modifiers::COMMAND, Key::A);
    session
        .harness
        .get_by_label_contains("Source of")
        .type_text(text);
    session.settle();
}

#[test]
fn an_edit_applies_at_once_and_reaches_the_disk_only_when_saved() {
    let mut session = Session::new();
    session.click("Run");
    session.click("Source tab");
    retype(&mut session, "fn broken(");
    assert!(session.viewer().problem().unwrap().contains("ops.wgsl:1:"));

    let edited = SHADER.replace("-input[id.x]", "input[id.x]");
    retype(&mut session, &edited);
    assert_eq!(
        (session.viewer().problem(), session.values("y")[0]),
        (None, 20.0)
    );
    assert_eq!(
        std::fs::read_to_string(session.path("ops.wgsl")).unwrap(),
        SHADER
    );

    session.click("Welcome page");
    session.click("Keep editing");
    session.press(Modifiers::COMMAND, Key::S);
    assert_eq!(
        std::fs::read_to_string(session.path("ops.wgsl")).unwrap(),
        edited
    );
    session.click("Welcome page");
    assert!(session.viewer().capture().is_none());
}
