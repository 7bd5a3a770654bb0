use egui_kittest::kittest::Queryable;
use kernelgraph_wgpu::file::{Loader, MemoryFiles};
use kernelgraph_wgpu::{Device, Graph, Lifetime, Op, Result, wgpu_30};

use super::Session;
use crate::Subject;
use crate::engine::screen::{Painter, window_setup};
use crate::model::{Digest, Picture};

#[test]
fn the_device_paints_what_the_host_would() -> Result<()> {
    let device = Device::best()?;
    let numbers =
        |values: &[&str]| Vec::from_iter(values.iter().cycle().take(60).copied()).join(", ");
    let [bytes, signed] = [
        numbers(&["0", "255", "17", "90", "128", "200", "3"]),
        numbers(&["-100", "5", "0", "127", "64", "-1", "30"]),
    ];
    let floats = numbers(&[
        "0.25", "-3.0", "1.0", "nan", "0.5", "0.75", "0.1", "inf", "0.9", "0.0", "2.0",
    ]);
    for (declaration, data) in [
        ("buffers.x = { type = 'u8', width = 5, height = 3", &bytes),
        (
            "buffers.x = { type = 'u8', width = 5, height = 4, channels = 3",
            &bytes,
        ),
        ("buffers.x = { type = 'i32', shape = [6, 10]", &signed),
        ("buffers.x = { type = 'f32'", &floats),
        (
            "buffers.x = { type = 'f16', width = 6, height = 5, channels = 2",
            &floats,
        ),
        (
            "textures.x = { format = 'bgra8unorm', size = [5, 3], mips = 2",
            &bytes,
        ),
        (
            "textures.x = { format = 'rgba8sint', size = [3, 5]",
            &signed,
        ),
    ] {
        let text = format!("outputs = ['x']\n{declaration}, data = [{data}] }}");
        let file = Loader::with_files(MemoryFiles::from_iter([("g.toml", text.into_bytes())]))
            .load("g.toml")?;
        let output = file.outputs[0];
        let mut program =
            wgpu_30::export(device.compiler(), output).compile(&file.graph, output)?;
        program.run()?;
        let mut capture = program.capture(None).wait()?;
        capture.describe_file(&file);
        let digest = Digest::new(&capture.run.unwrap().outputs[0]);
        for stretch in [false, true] {
            let picture = Picture {
                stretch,
                ..digest.picture()
            };
            let mut painter = Painter::new(&device, &program, output, &digest, picture)?;
            painter.paint(&program, output)?;
            let expected = digest.draw(picture);
            let [width, height] = expected.resolution().map(|side| side as u32);
            let mut graph = Graph::new();
            let shape = kernelgraph_wgpu::TextureShape::d2(
                width,
                height,
                kernelgraph_wgpu::Format::Rgba8Unorm,
            );
            let (pixels, copy) = (
                graph.texture_with("pixels", shape, Lifetime::Imported),
                graph.buffer::<u8>("copy", expected.as_raw().len()),
            );
            graph.add(Op::copy(pixels, copy))?;
            let mut reader = device.compile(&graph, copy)?;
            wgpu_30::import_texture(&mut reader, pixels, &painter.pixels)?;
            reader.run()?;
            let found = reader.read(copy).wait()?;
            let is_near = found
                .iter()
                .zip(expected.as_raw())
                .all(|(a, b)| a.abs_diff(*b) <= 1);
            assert!(
                is_near,
                "{declaration}, {stretch}: {found:?} {:?}",
                expected.as_raw()
            );
        }
    }
    Ok(())
}

#[test]
fn a_playing_picture_is_drawn_with_no_read_back() {
    let builder = egui_kittest::Harness::builder().wgpu_setup(window_setup());
    let mut session = Session::with(builder, |_| Subject::example("fluid").unwrap());
    session.click("Data tab");
    session.harness.get_by_label("Play").click();
    session.until(|session| session.viewer().view().data.live.is_some());
    let (frame, read, before) = (
        session.viewer().frame(),
        session.values("picture"),
        session.harness.render().unwrap(),
    );
    session.until(|session| session.viewer().frame() > frame + 10);
    let (area, after) = (
        session.place("Image of picture"),
        session.harness.render().unwrap(),
    );
    let changed = before
        .enumerate_pixels()
        .zip(after.pixels())
        .filter(|&((x, y, old), new)| area.contains(egui::pos2(x as f32, y as f32)) && old != new);
    assert!(changed.count() > 1_000 && session.values("picture") == read);
    session.click("Pause");

    let (frames, played) = (session.viewer().frame(), session.values("picture"));
    session.click("Reset");
    (1..frames).for_each(|_| session.harness.state_mut().run());
    session.settle();
    assert!(
        played
            .iter()
            .zip(session.values("picture"))
            .all(|(a, b)| (a - b).abs() <= 1.0)
    );
}
