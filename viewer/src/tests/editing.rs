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

#[test]
fn an_edit_applies_at_once_and_reaches_the_disk_only_when_saved() {
    let mut session = Session::new();
    session.click("Run");
    session.click("Source tab");
    session.retype("fn broken(");
    assert!(session.viewer().problem().unwrap().contains("ops.wgsl:1:"));

    let edited = SHADER.replace("-input[id.x]", "input[id.x]");
    session.retype(&edited);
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

#[test]
fn saving_over_another_program_s_change_is_a_question() {
    let mut session = Session::new();
    let [ours, theirs] = ["// ours\n", "// theirs\n"].map(|line| format!("{SHADER}{line}"));
    let on_disk = |session: &Session| std::fs::read_to_string(session.path("ops.wgsl")).unwrap();
    session.click("Source tab");
    session.retype(&ours);
    std::fs::write(session.path("ops.wgsl"), &theirs).unwrap();
    for answer in ["Keep editing", "Overwrite"] {
        session.click("Save");
        assert!(session.has("Overwrite the other change?"));
        assert_eq!(
            (on_disk(&session), session.editor_text()),
            (theirs.clone(), ours.clone())
        );
        session.click(answer);
    }
    assert_eq!(on_disk(&session), ours);

    session.retype(SHADER);
    session.click("Save");
    assert_eq!(on_disk(&session), SHADER);
}

#[test]
fn a_file_with_crlf_stays_so() {
    let mut session = Session::on_text(&GRAPH.replace('\n', "\r\n"));
    session.click("Source tab");
    session.click("graph.toml");
    session.harness.get_by_label_contains("Source of").focus();
    session.settle();
    session.press(Modifiers::COMMAND, Key::ArrowUp);
    session.press(Modifiers::NONE, Key::End);
    session
        .harness
        .get_by_label_contains("Source of")
        .type_text(" # one");
    session.press(Modifiers::NONE, Key::Enter);
    session.press(Modifiers::COMMAND, Key::S);
    let expected = GRAPH.replacen('\n', " # one\n\n", 1).replace('\n', "\r\n");
    assert_eq!(
        std::fs::read_to_string(session.path("graph.toml")).unwrap(),
        expected
    );
    assert_eq!(session.viewer().problem(), None);
}

#[test]
fn undo_does_not_reach_into_another_project() {
    let mut session = Session::on(|_| crate::Subject::default());
    for (graph, shader) in [
        ("a.toml", SHADER.to_owned()),
        ("b.toml", format!("// b\n{SHADER}")),
        ("b.toml", format!("// c\n{SHADER}")),
    ] {
        session.give(&[(graph, GRAPH.as_bytes()), ("ops.wgsl", shader.as_bytes())]);
        session.click("Source tab");
        session.harness.get_by_label_contains("Source of").focus();
        session.harness.run_steps(40);
        session.press(Modifiers::COMMAND, Key::Z);
        assert_eq!(session.editor_text(), shader);
    }
}

#[test]
fn an_edit_that_its_file_has_caught_up_with_is_forgotten() {
    let mut session = Session::new();
    session.click("Run");
    session.click("Source tab");
    let [edited, newer] = ["input[id.x]", "0.5"].map(|value| SHADER.replace("-input[id.x]", value));
    session.retype(&edited);
    std::fs::write(session.path("ops.wgsl"), &edited).unwrap();
    session.wait_for(|session| !session.viewer().has_unsaved_edits());
    std::fs::write(session.path("ops.wgsl"), &newer).unwrap();
    session.wait_for(|session| session.editor_text() == newer);
    assert_eq!(session.values("y")[0], 5.0);
}
