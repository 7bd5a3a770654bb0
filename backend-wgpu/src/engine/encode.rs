//! Turns a schedule's steps into wgpu commands. This is the hot path of a replay.

use std::sync::Arc;

use kernelgraph::internal::{
    Amount, Dispatch, Nodes, ParameterKey, ROW_ALIGNMENT, Slice, Step, TexelCopy, Workgroups,
};
use slotmap::SecondaryMap;

use crate::{
    engine::{
        bound::Bound,
        timing::{Timer, Timestamps},
    },
    gpu::{
        Gpu,
        budget::{PER_COPIES, PER_PASS, PER_SUBMISSION},
        convert,
        transfer::row_layout,
    },
};

/// What decides a run's commands.
#[derive(Clone)]
pub(crate) struct Counts {
    /// The value of each count.
    pub values: SecondaryMap<ParameterKey, u32>,
    /// Which of the schedule's forms suits the parameters.
    pub form: usize,
}

const NOTHING: u32 = u32::MAX;

pub(crate) struct Encoder<'a> {
    /// Declared first, as it must end before `commands` does.
    pass: Option<Pass>,
    commands: wgpu::CommandEncoder,
    gpu: &'a Arc<Gpu>,
    bound: &'a Bound,
    counts: &'a Counts,
    timer: Option<&'a mut Timer>,
    /// The command buffers that `commands` comes to, and how many it may before it is submitted.
    buffers: u64,
    most_buffers: u64,
    /// Whether the last command was a copy or a clear.
    is_copying: bool,
    /// The passes so far, submitted or not.
    passes: u32,
    #[cfg(test)]
    submitted_passes: u32,
}

/// An open pass, and the pipeline that is set in it.
struct Pass {
    raw: wgpu::ComputePass<'static>,
    pipeline: u32,
}

impl<'a> Encoder<'a> {
    /// Encodes a whole run, for the caller to submit. Returns it with its number of passes.
    pub fn ahead(
        gpu: &'a Arc<Gpu>,
        bound: &'a Bound,
        counts: &'a Counts,
    ) -> (wgpu::CommandBuffer, u32) {
        let mut encoder = Self::new(gpu, bound, counts, None, u64::MAX);
        encoder.steps(&bound.schedule.forms[counts.form].steps);
        encoder.end_pass();
        (encoder.commands.finish(), encoder.passes)
    }

    /// Submits some steps, in as many parts as the device's budget demands. Returns the last, and the number of passes.
    ///
    /// With a timer, each command gets a pass of its own, since browsers take times only at a pass's ends.
    pub fn submit<'s>(
        gpu: &'a Arc<Gpu>,
        bound: &'a Bound,
        counts: &'a Counts,
        timer: Option<&'a mut Timer>,
        steps: impl IntoIterator<Item = &'s [Step]>,
    ) -> (wgpu::SubmissionIndex, u32) {
        let mut encoder = Self::new(gpu, bound, counts, timer, gpu.budget.submission);
        steps.into_iter().for_each(|steps| encoder.steps(steps));
        encoder.end_part();
        (gpu.finish_and_submit(encoder.commands), encoder.passes)
    }

    fn new(
        gpu: &'a Arc<Gpu>,
        bound: &'a Bound,
        counts: &'a Counts,
        timer: Option<&'a mut Timer>,
        most_buffers: u64,
    ) -> Self {
        Self {
            pass: None,
            commands: gpu.encoder(),
            gpu,
            bound,
            counts,
            timer,
            buffers: PER_SUBMISSION,
            most_buffers,
            is_copying: false,
            passes: 0,
            #[cfg(test)]
            submitted_passes: 0,
        }
    }

    fn steps(&mut self, steps: &[Step]) {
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
            self.end_pass();
        }
        if self.timer.is_some() {
            for dispatch in dispatches {
                let span = self.span(&dispatch.nodes);
                let pass = self.begin_pass(span.as_ref().map(|span| span.writes(true, true)));
                pass.dispatch(bound, counts, dispatch);
            }
            return;
        }
        let pass = match self.pass {
            Some(ref mut pass) => pass,
            None => self.begin_pass(None),
        };
        dispatches
            .iter()
            .for_each(|dispatch| pass.dispatch(bound, counts, dispatch));
    }

    fn transfer(&mut self, nodes: &Nodes, encode: impl FnOnce(&mut wgpu::CommandEncoder, &Bound)) {
        let span = self.span(nodes);
        if let Some(span) = &span {
            self.begin_pass(Some(span.writes(true, false)));
        }
        self.end_pass();
        if !self.is_copying {
            self.make_room(PER_COPIES);
            self.is_copying = true;
        }
        encode(&mut self.commands, self.bound);
        if let Some(span) = &span {
            self.begin_pass(Some(span.writes(false, true)));
        }
    }

    /// The timestamps for one more command, if it is timed. A full query set is read, and used again.
    fn span(&mut self, nodes: &Nodes) -> Option<Timestamps> {
        if self.timer.as_ref()?.is_full() {
            self.submit_part();
            self.timer.as_mut()?.collect(self.gpu);
        }
        self.timer.as_mut()?.span(self.gpu, nodes)
    }

    fn begin_pass(
        &mut self,
        timestamps: Option<wgpu::ComputePassTimestampWrites<'_>>,
    ) -> &mut Pass {
        self.end_pass();
        self.make_room(PER_PASS);
        (self.passes, self.is_copying) = (self.passes.wrapping_add(1), false);
        self.pass
            .insert(Pass::begin(&mut self.commands, timestamps))
    }

    fn end_pass(&mut self) {
        if let (Some(mut pass), Some(counter)) = (self.pass.take(), &self.bound.pass_counter) {
            counter.count(&mut pass.raw);
        }
    }

    fn make_room(&mut self, buffers: u64) {
        if self.buffers + buffers > self.most_buffers {
            self.submit_part();
        }
        self.buffers += buffers;
    }

    fn submit_part(&mut self) {
        self.end_part();
        let commands = std::mem::replace(&mut self.commands, self.gpu.encoder());
        self.gpu.finish_and_submit(commands);
    }

    fn end_part(&mut self) {
        self.end_pass();
        (self.buffers, self.is_copying) = (PER_SUBMISSION, false);
        #[cfg(test)]
        {
            let earlier = std::mem::replace(&mut self.submitted_passes, self.passes);
            self.gpu.budget.seen.lock().push(self.passes - earlier);
        }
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
    amount.resolve(|count| counts.values[count])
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
