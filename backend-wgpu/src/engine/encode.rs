//! Turns a schedule's steps into wgpu commands. This is the hot path of a replay.

use std::sync::Arc;

use kernelgraph::internal::{
    Amount, Dispatch, Nodes, ParameterKey, ROW_ALIGNMENT, Slice, Step, TexelCopy, Workgroups,
};
use slotmap::SecondaryMap;

use crate::{
    engine::{
        arrangement::Arrangement,
        bound::Bound,
        timing::{Timer, Timestamps},
    },
    gpu::{
        Gpu,
        budget::{PER_COPIES, PER_PASS, PER_SUBMISSION},
        convert,
        memory::Object,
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

/// What the steps of a run have done so far, submitted or not.
#[derive(Clone, Default)]
pub(crate) struct Progress {
    pub passes: u32,
    pub arrangement: Arrangement,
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
    progress: Progress,
    #[cfg(test)]
    submitted_passes: u32,
}

/// The objects as the swaps so far have left them.
#[derive(Clone, Copy)]
struct Memory<'a>(&'a Bound, &'a Arrangement);

impl<'a> Memory<'a> {
    fn locate(self, slice: Slice) -> (&'a Object, u64) {
        self.0.locate(slice, self.1)
    }
}

/// An open pass, and the pipeline that is set in it.
struct Pass {
    raw: wgpu::ComputePass<'static>,
    pipeline: u32,
}

impl<'a> Encoder<'a> {
    /// Encodes a whole run, for the caller to submit.
    pub fn ahead(
        gpu: &'a Arc<Gpu>,
        bound: &'a Bound,
        counts: &'a Counts,
    ) -> (wgpu::CommandBuffer, Progress) {
        let mut encoder = Self::new(gpu, bound, counts, None, u64::MAX, Progress::default());
        encoder.steps(&bound.schedule.forms[counts.form].steps);
        encoder.end_pass();
        (encoder.commands.finish(), encoder.progress)
    }

    /// Submits some steps, in as many parts as the device's budget demands. Returns the last.
    ///
    /// With a timer, each command gets a pass of its own, since browsers take times only at a pass's ends.
    pub fn submit<'s>(
        gpu: &'a Arc<Gpu>,
        bound: &'a Bound,
        counts: &'a Counts,
        timer: Option<&'a mut Timer>,
        steps: impl IntoIterator<Item = &'s [Step]>,
        progress: Progress,
    ) -> (wgpu::SubmissionIndex, Progress) {
        let mut encoder = Self::new(gpu, bound, counts, timer, gpu.budget.submission, progress);
        steps.into_iter().for_each(|steps| encoder.steps(steps));
        encoder.end_part();
        (gpu.finish_and_submit(encoder.commands), encoder.progress)
    }

    fn new(
        gpu: &'a Arc<Gpu>,
        bound: &'a Bound,
        counts: &'a Counts,
        timer: Option<&'a mut Timer>,
        most_buffers: u64,
        progress: Progress,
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
            #[cfg(test)]
            submitted_passes: progress.passes,
            progress,
        }
    }

    fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            match step {
                Step::Pass { dispatches, wide } => self.dispatches(dispatches, *wide),
                Step::Loop { times, body, .. } => {
                    (0..resolve(*times, self.counts)).for_each(|_| self.steps(body))
                }
                Step::Clear(target, nodes) => self.transfer(nodes, |commands, memory| {
                    let (object, offset) = memory.locate(*target);
                    commands.clear_buffer(
                        object.buffer(),
                        offset,
                        Some(target.len().next_multiple_of(4)),
                    );
                }),
                Step::Copy(from, to, nodes) => {
                    self.transfer(nodes, |commands, memory| copy(commands, memory, *from, *to))
                }
                Step::Swap([a, b]) => {
                    (self.progress.arrangement)
                        .swap(self.bound.allocation(*a), self.bound.allocation(*b));
                }
                Step::Texels(texels, nodes) => self.transfer(nodes, |commands, memory| {
                    copy_texels(commands, memory, *texels)
                }),
            }
        }
    }

    fn dispatches(&mut self, dispatches: &[Dispatch], wide: bool) {
        if wide {
            self.end_pass();
        }
        if self.timer.is_none() {
            if self.pass.is_none() {
                self.begin_pass(None);
            }
            return self.in_pass(dispatches);
        }
        for dispatch in dispatches {
            let span = self.span(&dispatch.nodes);
            self.begin_pass(span.as_ref().map(|span| span.writes(true, true)));
            self.in_pass(std::slice::from_ref(dispatch));
        }
    }

    #[inline]
    fn in_pass(&mut self, dispatches: &[Dispatch]) {
        let pass = self.pass.as_mut().expect("a pass is open");
        let memory = Memory(self.bound, &self.progress.arrangement);
        (dispatches.iter())
            .for_each(|dispatch| pass.dispatch(self.gpu, memory, self.counts, dispatch));
    }

    fn transfer(
        &mut self,
        nodes: &Nodes,
        encode: impl FnOnce(&mut wgpu::CommandEncoder, Memory<'_>),
    ) {
        let span = self.span(nodes);
        if let Some(span) = &span {
            self.begin_pass(Some(span.writes(true, false)));
        }
        self.end_pass();
        if !self.is_copying {
            self.make_room(PER_COPIES);
            self.is_copying = true;
        }
        encode(
            &mut self.commands,
            Memory(self.bound, &self.progress.arrangement),
        );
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

    fn begin_pass(&mut self, timestamps: Option<wgpu::ComputePassTimestampWrites<'_>>) {
        self.end_pass();
        self.make_room(PER_PASS);
        (self.progress.passes, self.is_copying) = (self.progress.passes.wrapping_add(1), false);
        self.pass = Some(Pass::begin(&mut self.commands, timestamps));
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
            let earlier = std::mem::replace(&mut self.submitted_passes, self.progress.passes);
            self.gpu
                .budget
                .seen
                .lock()
                .push(self.progress.passes - earlier);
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
    fn dispatch(&mut self, gpu: &Gpu, memory: Memory<'_>, counts: &Counts, dispatch: &Dispatch) {
        let Memory(bound, arrangement) = memory;
        if self.pipeline != dispatch.pipeline {
            self.pipeline = dispatch.pipeline;
            self.raw
                .set_pipeline(&bound.pipelines[dispatch.pipeline as usize].raw);
        }
        self.raw.set_bind_group(
            0,
            &*bound.bind_group(gpu, dispatch.bind_group, arrangement),
            &[],
        );
        match dispatch.workgroups {
            Workgroups::Direct([x, y, z]) => {
                let (x, y, z) = (resolve(x, counts), resolve(y, counts), resolve(z, counts));
                if x != 0 && y != 0 && z != 0 {
                    self.raw.dispatch_workgroups(x, y, z);
                }
            }
            Workgroups::Indirect(slice) => {
                let (object, offset) = memory.locate(slice);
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

fn copy(commands: &mut wgpu::CommandEncoder, memory: Memory<'_>, from: Slice, to: Slice) {
    let ((source, source_offset), (target, target_offset)) =
        (memory.locate(from), memory.locate(to));
    let Some(shape) = memory.0.schedule.resources[from.resource].texture() else {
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

fn copy_texels(commands: &mut wgpu::CommandEncoder, memory: Memory<'_>, copy: TexelCopy) {
    let shape = memory.0.schedule.resources[copy.texture.resource]
        .texture()
        .expect("the texture side of a copy");
    let (level, (buffer, offset)) = (copy.texture.start, memory.locate(copy.buffer));
    let rows = wgpu::TexelCopyBufferInfo {
        buffer: buffer.buffer(),
        layout: row_layout(shape, level, offset, ROW_ALIGNMENT),
    };
    let (texture, size) = (
        memory.locate(copy.texture).0.level(level),
        convert::extent(shape.mip_size(level as u32)),
    );
    if copy.to_texture {
        commands.copy_buffer_to_texture(rows, texture, size);
    } else {
        commands.copy_texture_to_buffer(texture, rows, size);
    }
}
