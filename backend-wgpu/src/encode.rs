//! Turns a schedule's steps into wgpu commands. This is the hot path of a replay.

use kernelgraph::internal::{
    Amount, Dispatch, Nodes, ParameterKey, ROW_ALIGNMENT, Slice, Step, TexelCopy, Workgroups,
};
use slotmap::SecondaryMap;

use crate::{bound::Bound, convert, gpu::Gpu, timing::Timer, transfer::row_layout};

/// The value of each count.
pub(crate) type Counts = SecondaryMap<ParameterKey, u32>;

const NOTHING: u32 = u32::MAX;

pub(crate) struct Encoder<'a> {
    /// Declared first, as it must end before `commands` does.
    pass: Option<Pass>,
    commands: wgpu::CommandEncoder,
    gpu: &'a Gpu,
    bound: &'a Bound,
    counts: &'a Counts,
    timer: Option<&'a mut Timer>,
}

/// An open pass, and the pipeline that is set in it.
struct Pass {
    raw: wgpu::ComputePass<'static>,
    pipeline: u32,
}

impl<'a> Encoder<'a> {
    /// With a timer, each command gets a pass of its own, since browsers take times only at a pass's ends.
    pub fn new(
        gpu: &'a Gpu,
        bound: &'a Bound,
        counts: &'a Counts,
        timer: Option<&'a mut Timer>,
    ) -> Self {
        Self {
            pass: None,
            commands: gpu.encoder(),
            gpu,
            bound,
            counts,
            timer,
        }
    }

    pub fn finish(mut self) -> wgpu::CommandBuffer {
        self.pass = None;
        self.commands.finish()
    }

    pub fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            match step {
                Step::Pass { dispatches, wide } => self.dispatches(dispatches, *wide),
                Step::Loop { times, body, .. } => {
                    (0..resolve(*times, self.counts)).for_each(|_| self.steps(body))
                }
                Step::Clear(target, nodes) => self.transfer(nodes, |commands, bound| {
                    let (object, offset) = bound.locate(*target);
                    commands.clear_buffer(
                        object.buffer(),
                        offset,
                        Some(target.len().next_multiple_of(4)),
                    );
                }),
                Step::Copy(from, to, nodes) => {
                    self.transfer(nodes, |commands, bound| copy(commands, bound, *from, *to))
                }
                Step::Texels(texels, nodes) => self.transfer(nodes, |commands, bound| {
                    copy_texels(commands, bound, *texels)
                }),
            }
        }
    }

    fn dispatches(&mut self, dispatches: &[Dispatch], wide: bool) {
        let (bound, counts) = (self.bound, self.counts);
        if wide {
            self.pass = None;
        }
        if let Some(timer) = &mut self.timer {
            for dispatch in dispatches {
                Pass::begin(&mut self.commands, timer.span(self.gpu, &dispatch.nodes))
                    .dispatch(bound, counts, dispatch);
            }
        } else {
            let pass = self
                .pass
                .get_or_insert_with(|| Pass::begin(&mut self.commands, None));
            dispatches
                .iter()
                .for_each(|dispatch| pass.dispatch(bound, counts, dispatch));
        }
    }

    fn transfer(&mut self, nodes: &Nodes, encode: impl FnOnce(&mut wgpu::CommandEncoder, &Bound)) {
        self.pass = None;
        let Some(span) = self
            .timer
            .as_mut()
            .and_then(|timer| timer.span(self.gpu, nodes))
        else {
            return encode(&mut self.commands, self.bound);
        };
        Pass::begin(
            &mut self.commands,
            Some(wgpu::ComputePassTimestampWrites {
                end_of_pass_write_index: None,
                ..span.clone()
            }),
        );
        encode(&mut self.commands, self.bound);
        Pass::begin(
            &mut self.commands,
            Some(wgpu::ComputePassTimestampWrites {
                beginning_of_pass_write_index: None,
                ..span
            }),
        );
    }
}

impl Pass {
    fn begin(
        commands: &mut wgpu::CommandEncoder,
        timestamp_writes: Option<wgpu::ComputePassTimestampWrites<'_>>,
    ) -> Self {
        let raw = commands.begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: None,
            timestamp_writes,
        });
        Self {
            raw: raw.forget_lifetime(),
            pipeline: NOTHING,
        }
    }

    #[inline]
    fn dispatch(&mut self, bound: &Bound, counts: &Counts, dispatch: &Dispatch) {
        if self.pipeline != dispatch.pipeline {
            self.pipeline = dispatch.pipeline;
            self.raw
                .set_pipeline(&bound.pipelines[dispatch.pipeline as usize].raw);
        }
        self.raw
            .set_bind_group(0, &bound.bind_groups[dispatch.bind_group as usize], &[]);
        match dispatch.workgroups {
            Workgroups::Direct([x, y, z]) => {
                let (x, y, z) = (resolve(x, counts), resolve(y, counts), resolve(z, counts));
                if x != 0 && y != 0 && z != 0 {
                    self.raw.dispatch_workgroups(x, y, z);
                }
            }
            Workgroups::Indirect(slice) => {
                let (object, offset) = bound.locate(slice);
                self.raw
                    .dispatch_workgroups_indirect(object.buffer(), offset);
            }
        }
    }
}

#[inline]
pub(crate) fn resolve(amount: Amount, counts: &Counts) -> u32 {
    amount.resolve(|count| counts[count])
}

fn copy(commands: &mut wgpu::CommandEncoder, bound: &Bound, from: Slice, to: Slice) {
    let ((source, source_offset), (target, target_offset)) = (bound.locate(from), bound.locate(to));
    let Some(shape) = bound.schedule.resources[from.resource].texture() else {
        let size = from.len().next_multiple_of(4);
        return commands.copy_buffer_to_buffer(
            source.buffer(),
            source_offset,
            target.buffer(),
            target_offset,
            size,
        );
    };
    for (from, to) in from.range().zip(to.range()) {
        commands.copy_texture_to_texture(
            source.level(from),
            target.level(to),
            convert::extent(shape.mip_size(from as u32)),
        );
    }
}

fn copy_texels(commands: &mut wgpu::CommandEncoder, bound: &Bound, copy: TexelCopy) {
    let shape = bound.schedule.resources[copy.texture.resource]
        .texture()
        .expect("the texture side of a copy");
    let (level, (buffer, offset)) = (copy.texture.start, bound.locate(copy.buffer));
    let rows = wgpu::TexelCopyBufferInfo {
        buffer: buffer.buffer(),
        layout: row_layout(shape, level, offset, ROW_ALIGNMENT),
    };
    let (texture, size) = (
        bound.locate(copy.texture).0.level(level),
        convert::extent(shape.mip_size(level as u32)),
    );
    if copy.to_texture {
        commands.copy_buffer_to_texture(rows, texture, size);
    } else {
        commands.copy_texture_to_buffer(texture, rows, size);
    }
}
