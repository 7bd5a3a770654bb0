//! Moving data between the host and the device.

use std::{ops::Range, sync::Arc};

use bytemuck::Pod;
use futures_channel::oneshot;
use kernelgraph::{
    ErrorKind, Result, TextureShape, ensure, error,
    internal::{ROW_ALIGNMENT, ResourceDef},
};

use crate::gpu::{
    self, Gpu, convert,
    memory::{self, Object, Owned, Suballocation},
    pending::InFlight,
    verdict::Verdict,
};

/// Readback buffers up to this size are kept for the next read.
const POOLED_SIZE: u64 = 64 << 20;
const POOLED_COUNT: usize = 8;

/// The layout of a mip level's rows in a buffer, each padded to a multiple of `alignment`.
pub(crate) fn row_layout(
    shape: &TextureShape,
    level: u64,
    offset: u64,
    alignment: u64,
) -> wgpu::TexelCopyBufferLayout {
    let pitch = shape.rows(level as u32).0.next_multiple_of(alignment);
    wgpu::TexelCopyBufferLayout {
        offset,
        bytes_per_row: Some(pitch as u32),
        rows_per_image: Some(shape.mip_size(level as u32)[1]),
    }
}

/// Writes `range` of a resource, ahead of the next submission.
pub(crate) fn upload(
    gpu: &Gpu,
    resource: &ResourceDef,
    home: &Suballocation,
    range: Range<u64>,
    mut bytes: &[u8],
) {
    let Some(shape) = resource.texture() else {
        let (words, tail) = bytes.split_at(bytes.len() / 4 * 4);
        let start = home.offset + range.start;
        write_buffer(gpu, home.object.buffer(), start, words);
        if !tail.is_empty() {
            let mut last = [0; 4];
            last[..tail.len()].copy_from_slice(tail);
            gpu.queue
                .write_buffer(home.object.buffer(), start + words.len() as u64, &last);
        }
        return;
    };
    for level in range {
        let (texels, rest) = bytes.split_at(shape.bytes(level..level + 1) as usize);
        write_level(gpu, home.object.level(level), shape, texels);
        bytes = rest;
    }
}

/// Writes whole words, in pieces that the device has staging memory for.
pub(crate) fn write_buffer(gpu: &Gpu, buffer: &wgpu::Buffer, mut start: u64, words: &[u8]) {
    for piece in words.chunks(gpu.budget.upload_piece as usize) {
        gpu.make_room_to_stage(piece.len() as u64);
        gpu.queue.write_buffer(buffer, start, piece);
        start += piece.len() as u64;
    }
}

/// Writes a mip level in such pieces: some layers at a time, or some rows of one.
fn write_level(
    gpu: &Gpu,
    target: wgpu::TexelCopyTextureInfo<'_>,
    shape: &TextureShape,
    texels: &[u8],
) {
    let level = target.mip_level;
    let ([width, height, depth], row) = (shape.mip_size(level), shape.rows(level).0);
    let pitch = row.next_multiple_of(ROW_ALIGNMENT);
    let most_rows = (gpu.budget.upload_piece / pitch).max(1) as u32;
    let (rows, layers) = (most_rows.min(height), (most_rows / height).max(1));
    let mut rest = texels;
    for z in (0..depth).step_by(layers as usize) {
        for y in (0..height).step_by(rows as usize) {
            let size = [width, rows.min(height - y), layers.min(depth - z)];
            let count = u64::from(size[1] * size[2]);
            let (piece, after) = rest.split_at((count * row) as usize);
            gpu.make_room_to_stage(count * pitch);
            let origin = wgpu::Origin3d { x: 0, y, z };
            gpu.queue.write_texture(
                wgpu::TexelCopyTextureInfo { origin, ..target },
                piece,
                row_layout(shape, level.into(), 0, 1),
                convert::extent(size),
            );
            rest = after;
        }
    }
}

/// Where the wanted bytes are in a readback buffer: `count` rows of `length`, `pitch` apart.
struct Rows {
    start: u64,
    length: u64,
    pitch: u64,
    count: u64,
}

/// Something to read.
pub(crate) enum Download<'a> {
    /// Bytes of a buffer.
    Buffer(&'a wgpu::Buffer, Range<u64>),
    /// Mip levels of a texture.
    Texture(&'a Object, TextureShape, Range<u64>),
}

impl<'a> Download<'a> {
    pub fn new(resource: &ResourceDef, home: &'a Suballocation, range: Range<u64>) -> Self {
        match resource.texture() {
            Some(&shape) => Self::Texture(&home.object, shape, range),
            None => Self::Buffer(
                home.object.buffer(),
                home.offset + range.start..home.offset + range.end,
            ),
        }
    }

    /// Finds it a place in a readback buffer, of which `size` bytes are taken.
    fn place(&self, size: &mut u64) -> Vec<Rows> {
        let mut rows = |lead, length, pitch, count| {
            let start = size.next_multiple_of(ROW_ALIGNMENT) + lead;
            *size = u64::next_multiple_of(start + pitch * count, 4);
            Rows {
                start,
                length,
                pitch,
                count,
            }
        };
        match self {
            Self::Buffer(_, bytes) => {
                let length = bytes.end - bytes.start;
                vec![rows(bytes.start % 4, length, length, 1)]
            }
            Self::Texture(_, shape, levels) => Vec::from_iter(levels.clone().map(|level| {
                let (length, count) = shape.rows(level as u32);
                rows(0, length, length.next_multiple_of(ROW_ALIGNMENT), count)
            })),
        }
    }

    fn copy(&self, encoder: &mut wgpu::CommandEncoder, buffer: &wgpu::Buffer, place: &[Rows]) {
        match self {
            Self::Buffer(source, bytes) => {
                let [from, to] = [bytes.start, place[0].start].map(|start| start / 4 * 4);
                let size = bytes.end.next_multiple_of(4) - from;
                encoder.copy_buffer_to_buffer(source, from, buffer, to, size);
            }
            Self::Texture(object, shape, levels) => {
                for (level, rows) in levels.clone().zip(place) {
                    let layout = row_layout(shape, level, rows.start, ROW_ALIGNMENT);
                    encoder.copy_texture_to_buffer(
                        object.level(level),
                        wgpu::TexelCopyBufferInfo { buffer, layout },
                        convert::extent(shape.mip_size(level as u32)),
                    );
                }
            }
        }
    }
}

/// Reads `range` of a resource as it is after all that was submitted so far.
pub(crate) fn download<T: Pod + Send>(
    gpu: &Arc<Gpu>,
    resource: &ResourceDef,
    home: &Suballocation,
    range: Range<u64>,
) -> Result<InFlight<Vec<T>>> {
    let source = [Download::new(resource, home, range)];
    read_back(gpu, &source, |mapped, places| gather(mapped, &places[0]))
}

pub(crate) fn download_buffer<T: Pod + Send>(
    gpu: &Arc<Gpu>,
    source: &wgpu::Buffer,
    bytes: Range<u64>,
) -> Result<InFlight<Vec<T>>> {
    let source = [Download::Buffer(source, bytes)];
    read_back(gpu, &source, |mapped, places| gather(mapped, &places[0]))
}

/// Reads many things in few submissions, as each submission costs wgpu time and memory for every buffer of the device.
pub(crate) fn download_all(
    gpu: &Arc<Gpu>,
    mut sources: &[Download<'_>],
) -> Result<InFlight<Vec<Vec<u8>>>> {
    let mut reads = Vec::new();
    let submission = loop {
        let mut size = 0;
        let past = sources.iter().position(|source| {
            source.place(&mut size);
            size > POOLED_SIZE
        });
        let (some, rest) = sources.split_at(past.map_or(sources.len(), |past| past.max(1)));
        let read = read_back(gpu, some, |mapped, places| {
            let each = places.iter().map(|place| gather::<u8>(mapped, place));
            each.collect::<Result<Vec<_>>>()
        })?;
        reads.push(read.result);
        sources = rest;
        if sources.is_empty() {
            break read.submission;
        }
    };
    Ok(InFlight::new(gpu, submission, async move {
        let mut all = Vec::new();
        for read in reads {
            all.extend(read.await?);
        }
        Ok(all)
    }))
}

/// `collect` is given the readback buffer, and each source's place in it.
fn read_back<T: Send + 'static>(
    gpu: &Arc<Gpu>,
    sources: &[Download<'_>],
    collect: fn(&[u8], &[Vec<Rows>]) -> Result<T>,
) -> Result<InFlight<T>> {
    gpu.check_alive()?;
    for source in sources {
        if let Download::Texture(_, shape, _) = source {
            gpu.facts.check_readable(shape.format)?;
        }
    }
    let mut size = 0;
    let places = Vec::from_iter(sources.iter().map(|source| source.place(&mut size)));
    let (size, allowed) = (size.max(4), gpu.facts.limits.max_buffer_size);
    ensure!(
        size <= allowed,
        Unsupported,
        "the read needs a buffer of {size} bytes, and the device allows {allowed}"
    );
    let (sender, mapped) = oneshot::channel();
    let (submitted, verdict) = gpu.catch(ErrorKind::Device, || {
        let (staging, mut encoder) = (staging_buffer(gpu, size)?, gpu.encoder());
        for (source, place) in sources.iter().zip(&places) {
            source.copy(&mut encoder, &staging, place);
        }
        let submission = gpu.queue.submit([encoder.finish()]);
        staging.map_async(wgpu::MapMode::Read, 0..size, |result| {
            _ = sender.send(result)
        });
        Result::<_>::Ok((staging, submission))
    });
    verdict.so_far()?;
    let (staging, submission) = submitted?;
    let owner = gpu.clone();
    Ok(InFlight::new(gpu, submission, async move {
        Verdict::get(verdict).await?;
        let lost = || {
            owner
                .check_alive()
                .err()
                .unwrap_or_else(|| error!(Device, "the read failed: the device was lost"))
        };
        mapped.await.ok().and_then(Result::ok).ok_or_else(lost)?;
        let data = collect(
            &staging.get_mapped_range(0..size).map_err(|_| lost())?,
            &places,
        )?;
        drop(owner.catch(ErrorKind::Device, || staging.unmap()));
        let mut pool = owner.staging.lock();
        if staging.size() <= POOLED_SIZE {
            pool.insert(0, staging);
            pool.truncate(POOLED_COUNT);
        }
        Ok(data)
    }))
}

fn staging_buffer(gpu: &Gpu, size: u64) -> Result<Owned<wgpu::Buffer>> {
    let size = if size <= POOLED_SIZE {
        size.next_power_of_two()
    } else {
        size
    };
    let mut pool = gpu.staging.lock();
    match pool.iter().position(|buffer| buffer.size() == size) {
        Some(index) => Ok(pool.remove(index)),
        None => {
            let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
            gpu::allocating(gpu, || {
                Owned::new(memory::buffer(gpu, "readback", size, usage))
            })
        }
    }
}

fn gather<T: Pod>(mapped: &[u8], parts: &[Rows]) -> Result<Vec<T>> {
    let total: u64 = parts.iter().map(|rows| rows.length * rows.count).sum();
    let mut data: Vec<T> =
        bytemuck::try_zeroed_vec((total as usize).checked_div(size_of::<T>()).unwrap_or(0))
            .map_err(|()| error!(Device, "the host has no memory for a read of {total} bytes"))?;
    let mut rest: &mut [u8] = bytemuck::cast_slice_mut(&mut data);
    for rows in parts {
        for row in 0..rows.count {
            let (target, after) = rest.split_at_mut(rows.length as usize);
            target.copy_from_slice(
                &mapped[(rows.start + row * rows.pitch) as usize..][..target.len()],
            );
            rest = after;
        }
    }
    Ok(data)
}
