//! Decode on the CPU, the photo graph on the GPU, and encode on the CPU, as one graph.

use std::{
    fs,
    path::{Path, PathBuf},
};

use kernelgraph_wgpu::{
    Buffer, Element, Format, Graph, Lifetime, Op, Result, TaskResult, TextureShape,
    file::{self, Array, Layout, Loader, MemoryFiles},
};

/// The photo example's outputs that are RGBA and of the photograph's size.
pub const FILTERS: [&str; 2] = ["sepia", "blur"];

/// A file to read, and the file to write for it.
#[derive(Clone)]
pub struct Photo {
    pub from: PathBuf,
    pub to: PathBuf,
}

/// The graph for photographs of one size. Its run number `n` converts `photos[n]`.
pub fn graph(photos: Vec<Photo>, size: [u32; 2], filter: &str) -> Result<Graph> {
    let mut graph = Graph::new();
    // Both are written whole in every run, so they need no zeroing.
    let [decoded, filtered] = ["decoded", "filtered"]
        .map(|name| graph.buffer_with(name, bytes(size), Lifetime::Uninitialized));
    let sources = photos.clone();
    let first = Op::host((), decoded, move |(), pixels, context| {
        decode(&sources[context.run() as usize].from, size, pixels)
    });
    graph.add(first.name("decode"))?;
    add_filter(&mut graph, decoded, filtered, size, filter)?;
    let last = Op::host(filtered, (), move |pixels, (), context| {
        encode(pixels, size, &photos[context.run() as usize].to)
    });
    graph.add(last.name("encode").keep())?;
    Ok(graph)
}

/// The bytes of an RGBA image.
pub fn bytes([width, height]: [u32; 2]) -> usize {
    width as usize * height as usize * 4
}

fn image(pixels: Vec<u8>, [width, height]: [u32; 2]) -> Result<Array> {
    Array::new(Layout::of_image(Element::U8, width, height, 4), pixels)
}

pub fn decode(path: &Path, size: [u32; 2], pixels: &mut [u8]) -> TaskResult {
    let decoded = Array::decode(path, &fs::read(path)?, Some(Element::U8), 4)?;
    if decoded.bytes().len() != bytes(size) {
        return Err("it is not of the size that its header gave".into());
    }
    pixels.copy_from_slice(decoded.bytes());
    Ok(())
}

pub fn encode(pixels: &[u8], size: [u32; 2], path: &Path) -> TaskResult {
    let png = image(pixels.to_vec(), size)?.to_png();
    Ok(file::save(
        path,
        &png.ok_or("it cannot be encoded as a PNG")?,
    )?)
}

/// Adds the photo example as a subgraph. All but the nodes behind `filter` are pruned.
pub fn add_filter(
    graph: &mut Graph,
    from: Buffer<u8>,
    to: Buffer<u8>,
    size: [u32; 2],
    filter: &str,
) -> Result<()> {
    // The file takes its sizes from its input, so a blank one stands in.
    let mut loader = Loader::with_files(MemoryFiles::from_iter([
        ("photo.toml", include_bytes!("../photo/photo.toml").to_vec()),
        ("photo.wgsl", include_bytes!("../photo/photo.wgsl").to_vec()),
        ("blank.npy", image(vec![0; bytes(size)], size)?.to_npy()?),
    ]));
    let mut file = loader.input("photo", "blank.npy").load("photo.toml")?;
    for port in ["photo", filter] {
        file.graph.make_port(file.resource(port)?.handle)?;
    }
    let shape = TextureShape::d2(size[0], size[1], Format::Rgba8Unorm);
    let [photo, result] = ["photo", filter].map(|name| graph.texture(name, shape));
    let filters = file.graph.instance().name("filters").bind("photo", photo);
    graph.add(Op::copy(from, photo))?;
    if filter == "sepia" {
        graph.add(filters.bind(filter, to))?;
    } else {
        graph.add(filters.bind(filter, result))?;
        graph.add(Op::copy(result, to))?;
    }
    Ok(())
}
