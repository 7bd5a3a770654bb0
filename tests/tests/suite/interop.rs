//! Running on a host application's device, with its buffers and textures.

use std::time::Duration;

use kernelgraph_tests::support::{assert_error, graph};
use kernelgraph_wgpu::{
    Device, ErrorKind, Format, Graph, Lifetime, Op, Result, State, TextureShape,
    wgpu_30::{self, Export, wgpu},
};
use wgpu::{BufferUsages as Usage, util::DeviceExt};

/// A host application: it opens its own device, with WebGPU's default limits and no features.
pub struct Host {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub ours: Device,
}

impl Host {
    pub fn new() -> Self {
        let chosen = crate::device();
        let (adapter, ..) = wgpu_30::raw(&chosen);
        let opened = adapter.request_device(&wgpu::DeviceDescriptor::default());
        let (device, queue) = pollster::block_on(opened).unwrap();
        let ours = crate::watched(wgpu_30::adopt(adapter, &device, &queue));
        Self {
            device,
            queue,
            ours,
        }
    }

    pub fn buffer(&self, words: &[u32], usage: Usage) -> wgpu::Buffer {
        self.device
            .create_buffer_init(&wgpu::util::BufferInitDescriptor {
                label: None,
                contents: bytemuck::cast_slice(words),
                usage,
            })
    }

    pub fn shared_buffer(&self, words: &[u32]) -> wgpu::Buffer {
        self.buffer(words, Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST)
    }

    fn texture(&self, texels: &[u32], format: wgpu::TextureFormat) -> wgpu::Texture {
        let descriptor = wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d {
                width: texels.len() as u32,
                ..Default::default()
            },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage: wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_DST,
            view_formats: &[],
        };
        let (order, bytes) = (Default::default(), bytemuck::cast_slice(texels));
        self.device
            .create_texture_with_data(&self.queue, &descriptor, order, bytes)
    }

    /// Reads on the host's own queue, so it sees only what has been submitted.
    fn download(
        &self,
        bytes: u64,
        copy: impl FnOnce(&mut wgpu::CommandEncoder, &wgpu::Buffer),
    ) -> Vec<u32> {
        let staging = self.buffer(
            &vec![0; bytes as usize / 4],
            Usage::MAP_READ | Usage::COPY_DST,
        );
        let mut encoder = self.device.create_command_encoder(&Default::default());
        copy(&mut encoder, &staging);
        self.queue.submit([encoder.finish()]);
        let (sender, mapped) = std::sync::mpsc::channel();
        staging.map_async(wgpu::MapMode::Read, .., move |result| {
            sender.send(result).unwrap()
        });
        self.device
            .poll(wgpu::PollType::wait_indefinitely())
            .unwrap();
        mapped.recv().unwrap().unwrap();
        bytemuck::pod_collect_to_vec(&staging.get_mapped_range(..).unwrap())
    }

    pub fn read(&self, buffer: &wgpu::Buffer) -> Vec<u32> {
        self.download(buffer.size(), |encoder, staging| {
            encoder.copy_buffer_to_buffer(buffer, 0, staging, 0, None);
        })
    }
}

#[test]
fn imported_buffers_are_used_in_place_and_rebound_each_frame() -> Result<()> {
    let (host, (mut graph, ops)) = (Host::new(), graph());
    let [x, y] = ["x", "y"].map(|name| graph.buffer_with::<u32>(name, 2, Lifetime::Imported));
    graph.add(ops.scale(x, 2, y))?;
    let mut program = host.ours.compile(&graph, y)?;
    assert_error(program.run(), ErrorKind::Usage, &["`x`", "import"]);
    let frames = [host.shared_buffer(&[1, 2]), host.shared_buffer(&[0, 0])];
    for frame in 0..4 {
        let (from, to) = (&frames[frame % 2], &frames[1 - frame % 2]);
        wgpu_30::import_buffer(&mut program, x, from)?;
        wgpu_30::import_buffer(&mut program, y, to)?;
        program.run()?;
        assert_eq!(host.read(to), [2 << frame, 4 << frame]);
    }
    host.queue
        .write_buffer(&frames[1], 0, bytemuck::bytes_of(&50u32));
    program.run()?;
    assert_eq!(program.read(y).wait()?, [100, 32]);
    assert_eq!(host.ours.pipelines_built(), 1);
    Ok(())
}

#[test]
fn tuning_leaves_an_imported_buffer_as_it_was() -> Result<()> {
    let (host, (mut graph, ops)) = (Host::new(), graph());
    let x = graph.buffer_with::<u32>("x", 2, Lifetime::Imported);
    graph.add(ops.increase(x, 10))?;
    let (state, buffer) = (State::new(), host.shared_buffer(&[1, 2]));
    let compiler = || host.ours.compiler().state(&state);
    let mut program = compiler().compile(&graph, x)?;
    wgpu_30::import_buffer(&mut program, x, &buffer)?;
    let tuning = compiler().tune(&graph, x, Duration::ZERO).wait()?;
    assert_eq!((tuning.candidates(), host.read(&buffer)), (1, vec![1, 2]));
    program.run()?;
    assert_eq!(host.read(&buffer), [11, 12]);
    Ok(())
}

#[test]
fn an_unfit_import_is_an_error_and_does_no_harm() -> Result<()> {
    let (host, (mut graph, ops)) = (Host::new(), graph());
    let [x, y] = ["x", "y"].map(|name| graph.buffer_with::<u32>(name, 2, Lifetime::Imported));
    graph.add(ops.scale(x, 2, y))?;
    let mut program = host.ours.compile(&graph, y)?;
    let (input, output) = (host.shared_buffer(&[1, 2]), host.shared_buffer(&[0, 0]));
    wgpu_30::import_buffer(&mut program, y, &output)?;
    let (adapter, ..) = wgpu_30::raw(&host.ours);
    let opened = adapter.request_device(&wgpu::DeviceDescriptor::default());
    let (device, queue) = pollster::block_on(opened).unwrap();
    let neighbour = Host {
        device,
        queue,
        ours: host.ours.clone(),
    };
    let destroyed = host.shared_buffer(&[1, 2]);
    destroyed.destroy();
    for (what, unfit) in [
        ("from another device", neighbour.shared_buffer(&[1, 2])),
        ("too short", host.shared_buffer(&[1])),
        ("no storage buffer", host.buffer(&[1, 2], Usage::VERTEX)),
        ("the output too", output.clone()),
        ("destroyed", destroyed),
    ] {
        let imported = wgpu_30::import_buffer(&mut program, x, &unfit);
        assert!(
            imported.and_then(|()| program.run()?.wait()).is_err(),
            "{what}"
        );
    }
    wgpu_30::import_buffer(&mut program, x, &input)?;
    program.run()?.wait()?;
    assert_eq!(host.read(&output), [2, 4]);
    Ok(())
}

/// Two names for one buffer would hide the dependencies between their nodes.
#[test]
fn one_buffer_imported_twice_is_refused() -> Result<()> {
    let (host, (mut graph, ops)) = (Host::new(), graph());
    let [x, twin] = ["x", "twin"].map(|name| graph.buffer_with::<u32>(name, 1, Lifetime::Imported));
    let y = graph.buffer::<u32>("y", 1);
    graph.add(ops.fill(x, 5).keep())?;
    graph.add(ops.sum(twin, y))?;
    let (mut program, buffer) = (host.ours.compile(&graph, y)?, host.shared_buffer(&[1]));
    wgpu_30::import_buffer(&mut program, x, &buffer)?;
    let outcome = wgpu_30::import_buffer(&mut program, twin, &buffer).and_then(|()| program.run());
    assert_error(outcome, ErrorKind::Binding, &["`x`", "`twin`"]);
    Ok(())
}

#[test]
fn imported_textures_are_rebound_each_frame() -> Result<()> {
    let (host, mut graph) = (Host::new(), Graph::new());
    let module = graph.module(
        "@group(0) @binding(0) var frame: texture_2d<u32>;
         @group(0) @binding(1) var<storage, read_write> y: u32;
         @compute @workgroup_size(1) fn last() { y = textureLoad(frame, vec2(1, 0), 0).x; }",
    )?;
    let frame = graph.texture_with(
        "frame",
        TextureShape::d2(2, 1, Format::R32Uint),
        Lifetime::Imported,
    );
    let y = graph.buffer::<u32>("y", 1);
    graph.add(
        module
            .kernel("last")?
            .threads(1)
            .bind("frame", frame)
            .bind("y", y),
    )?;
    let (mut program, mut reads) = (host.ours.compile(&graph, y)?, Vec::new());
    for number in 0..3 {
        let texture = host.texture(&[9, number], wgpu::TextureFormat::R32Uint);
        wgpu_30::import_texture(&mut program, frame, &texture)?;
        program.run()?;
        reads.push(program.read(y));
    }
    for (number, read) in (0..).zip(reads) {
        assert_eq!(read.wait()?, [number]);
    }
    for unfit in [
        host.texture(&[0; 3], wgpu::TextureFormat::R32Uint),
        host.texture(&[0; 2], wgpu::TextureFormat::R32Float),
    ] {
        let refused = wgpu_30::import_texture(&mut program, frame, &unfit);
        assert_error(refused, ErrorKind::Binding, &["`frame`"]);
    }
    Ok(())
}

#[test]
fn exports_have_the_extra_usages_and_show_each_run() -> Result<()> {
    let (host, (mut graph, ops)) = (Host::new(), graph());
    let x = graph.buffer_from("x", &[1u32, 2]);
    let image = graph.texture("image", TextureShape::d2(2, 1, Format::R32Uint));
    graph.add(ops.increase(x, 10))?;
    graph.add(Op::copy(x, image))?;
    let compiler = host.ours.compiler().export_buffer(x, Usage::VERTEX);
    let compiler = compiler.export_texture(image, wgpu::TextureUsages::RENDER_ATTACHMENT);
    let mut program = compiler.compile(&graph, (x, image))?;
    let (buffer, texture) = (
        wgpu_30::exported_buffer(&program, x)?,
        wgpu_30::exported_texture(&program, image)?,
    );
    assert!(buffer.usage().contains(Usage::VERTEX));
    assert!(
        texture
            .usage()
            .contains(wgpu::TextureUsages::RENDER_ATTACHMENT)
    );
    for expected in [[11, 12], [21, 22]] {
        program.run()?;
        assert_eq!(host.read(&buffer), expected);
        let texels = host.download(8, |encoder, buffer| {
            let to = wgpu::TexelCopyBufferInfo {
                buffer,
                layout: Default::default(),
            };
            encoder.copy_texture_to_buffer(texture.as_image_copy(), to, texture.size());
        });
        assert_eq!(texels, expected);
    }
    drop(program);
    assert_eq!(
        host.read(&buffer),
        [21, 22],
        "an export outlives its executable"
    );
    Ok(())
}

#[test]
fn the_host_s_work_sees_a_finished_while() -> Result<()> {
    let (host, (mut graph, ops)) = (Host::new(), graph());
    let x = graph.buffer_with::<u32>("x", 1, Lifetime::Imported);
    graph.add(Op::repeat_while(x, 1000, [ops.count_down(x)]))?;
    let (mut program, buffer) = (host.ours.compile(&graph, x)?, host.shared_buffer(&[100]));
    wgpu_30::import_buffer(&mut program, x, &buffer)?;
    program.run()?.wait()?;
    assert_eq!(host.read(&buffer), [0]);
    Ok(())
}

#[test]
fn a_destroyed_device_gives_errors_and_the_host_s_callback() -> Result<()> {
    let (sender, lost) = std::sync::mpsc::channel();
    let (mut host, (mut graph, ops)) = (Host::new(), graph());
    host.device
        .set_device_lost_callback(move |reason, _| sender.send(reason).unwrap());
    host.ours = wgpu_30::adopt(wgpu_30::raw(&host.ours).0, &host.device, &host.queue);
    let x = graph.buffer_from("x", &[1u32]);
    graph.add(Op::repeat_while(x, 9, [ops.increase(x, 1)]))?;
    let mut program = host.ours.compile(&graph, x)?;
    program.run()?.wait()?;
    host.device.destroy();
    _ = host.device.poll(wgpu::PollType::wait_indefinitely());
    assert_eq!(lost.try_recv(), Ok(wgpu::DeviceLostReason::Destroyed));

    _ = program.write(x, &[5]);
    assert_error(
        program.run().and_then(|run| run.wait()),
        ErrorKind::Device,
        &[],
    );
    assert_error(program.read(x).wait(), ErrorKind::Device, &[]);
    assert!(program.profile().wait().is_err() && program.save_state().wait().is_err());
    graph.add(ops.mark(x, 0))?;
    let again = host
        .ours
        .compile(&graph, x)
        .and_then(|program| program.read(x).wait());
    assert_error(again, ErrorKind::Device, &[]);
    Ok(())
}

#[test]
fn the_hosts_objects_stay_put_in_a_swap_and_are_replaced_in_a_resize() -> Result<()> {
    let (host, (mut graph, ops)) = (Host::new(), graph());
    let theirs = graph.buffer_with::<u32>("theirs", 2, Lifetime::Imported);
    let ours = graph.buffer_from("ours", &[1_u32, 2]);
    graph.follow(theirs, &["ours.len"])?;
    graph.add(ops.increase(ours, 10))?;
    graph.add(Op::swap(ours, theirs))?;
    let compiler = host.ours.compiler().export_buffer(ours, Usage::VERTEX);
    let mut program = compiler.compile(&graph, theirs)?;
    let (imported, exported) = (
        host.shared_buffer(&[7, 8]),
        wgpu_30::exported_buffer(&program, ours)?,
    );
    wgpu_30::import_buffer(&mut program, theirs, &imported)?;
    program.run()?.wait()?;
    assert_eq!(
        [host.read(&imported), host.read(&exported)],
        [[11, 12], [7, 8]]
    );

    program.resize(ours, &[3]).wait()?;
    assert_error(
        program.run(),
        ErrorKind::Usage,
        &["nothing has been imported"],
    );
    let (imported, exported) = (
        host.shared_buffer(&[4, 5, 6]),
        wgpu_30::exported_buffer(&program, ours)?,
    );
    wgpu_30::import_buffer(&mut program, theirs, &imported)?;
    program.run()?.wait()?;
    assert_eq!(
        [host.read(&imported), host.read(&exported)],
        [[17, 18, 10], [4, 5, 6]]
    );
    Ok(())
}
