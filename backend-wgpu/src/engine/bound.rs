//! A schedule with its pipelines, memory and bind groups: all that encoding a run needs.

use std::sync::Arc;

use foldhash::HashMap;
use kernelgraph::{
    Sampler,
    internal::{BindGroup, BindGroupEntry, Schedule, Slice},
};

use crate::{
    device::pipelines::Lease,
    engine::{loop_report::LoopReport, watchdog::PassCounter},
    gpu::{
        Gpu, convert,
        memory::{Object, SharedObject},
    },
};

pub(crate) struct Bound {
    pub schedule: Arc<Schedule>,
    pub pipelines: Arc<Lease>,
    /// One for each of the schedule's allocations.
    pub objects: Vec<SharedObject>,
    pub bind_groups: Vec<wgpu::BindGroup>,
    pub pass_counter: Option<PassCounter>,
}

/// The buffers that an executable binds besides the graph's resources.
#[derive(Clone, Copy)]
pub(crate) struct OwnBuffers<'a> {
    pub values: &'a wgpu::Buffer,
    pub loop_report: Option<&'a LoopReport>,
}

/// An entry's resource, held until its bind group is made.
enum Held<'a> {
    Buffer(wgpu::BufferBinding<'a>),
    View(wgpu::TextureView),
    Sampler(wgpu::Sampler),
}

impl Bound {
    pub fn new(
        gpu: &Gpu,
        schedule: Arc<Schedule>,
        pipelines: Arc<Lease>,
        objects: Vec<SharedObject>,
        own: OwnBuffers<'_>,
    ) -> Self {
        let mut bound = Self {
            schedule,
            pipelines,
            objects,
            bind_groups: Vec::new(),
            pass_counter: PassCounter::new(gpu),
        };
        let mut samplers = HashMap::default();
        let groups = bound
            .schedule
            .bind_groups
            .iter()
            .map(|group| bound.bind_group(gpu, group, own, &mut samplers));
        bound.bind_groups = groups.collect();
        bound
    }

    /// The object that a slice is in, and where in it the slice starts.
    #[inline]
    pub fn locate(&self, slice: Slice) -> (&Object, u64) {
        let place = self.schedule.memory.places[slice.resource];
        (&self.objects[place.allocation], place.offset + slice.start)
    }

    fn bind_group(
        &self,
        gpu: &Gpu,
        group: &BindGroup,
        own: OwnBuffers<'_>,
        samplers: &mut HashMap<Sampler, wgpu::Sampler>,
    ) -> wgpu::BindGroup {
        let range = |buffer, offset, size: u64| {
            Held::Buffer(wgpu::BufferBinding {
                buffer,
                offset,
                size: wgpu::BufferSize::new(size.next_multiple_of(4)),
            })
        };
        let held = group.entries.iter().map(|entry| match *entry {
            BindGroupEntry::Value(offset, size) => range(own.values, offset, size),
            BindGroupEntry::LoopReport(index) => {
                let report = own
                    .loop_report
                    .expect("a schedule that watches loops has a report");
                range(report.buffer(), report.offset(index), 4)
            }
            BindGroupEntry::Sampler(key) => Held::Sampler(
                samplers
                    .entry(key)
                    .or_insert_with(|| gpu.device.create_sampler(&convert::sampler(key)))
                    .clone(),
            ),
            BindGroupEntry::Slice(slice) => match (
                self.locate(slice),
                self.schedule.resources[slice.resource].texture(),
            ) {
                ((object, offset), None) => range(object.buffer(), offset, slice.len()),
                ((object, _), Some(shape)) => {
                    Held::View(object.texture().create_view(&wgpu::TextureViewDescriptor {
                        dimension: Some(convert::view_dimension(shape.dimension)),
                        base_mip_level: slice.start as u32,
                        mip_level_count: Some(slice.len() as u32),
                        ..Default::default()
                    }))
                }
            },
        });
        let held: Vec<Held<'_>> = held.collect();
        let entries = held
            .iter()
            .zip(0..)
            .map(|(held, binding)| wgpu::BindGroupEntry {
                binding,
                resource: match held {
                    Held::Buffer(range) => wgpu::BindingResource::Buffer(range.clone()),
                    Held::View(view) => wgpu::BindingResource::TextureView(view),
                    Held::Sampler(sampler) => wgpu::BindingResource::Sampler(sampler),
                },
            });
        gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some(&self.schedule.pipelines[group.pipeline as usize].kernel.name),
            layout: &self.pipelines[group.pipeline as usize].layout,
            entries: &entries.collect::<Vec<_>>(),
        })
    }
}
