//! A schedule with its pipelines, memory and bind groups: all that encoding a run needs.

use std::{borrow::Cow, sync::Arc};

use foldhash::HashMap;
use kernelgraph::{
    Sampler,
    internal::{BindGroup, BindGroupEntry, Schedule, Slice},
};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::{
    device::pipelines::Lease,
    engine::{arrangement::Arrangement, loop_report::LoopReport, watchdog::PassCounter},
    gpu::{
        Gpu, convert,
        memory::{Object, SharedObject},
    },
};

type ObjectIndices = SmallVec<[usize; 8]>;

pub(crate) struct Bound {
    pub schedule: Arc<Schedule>,
    pub pipelines: Arc<Lease>,
    /// One for each of the schedule's allocations, at the start of a run.
    pub objects: Vec<SharedObject>,
    own: OwnBuffers,
    bind_groups: Vec<wgpu::BindGroup>,
    /// The bind groups that runs have needed after a swap, by their index and the objects in them.
    after_swaps: Mutex<HashMap<(u32, ObjectIndices), wgpu::BindGroup>>,
    samplers: Mutex<HashMap<Sampler, wgpu::Sampler>>,
    pub pass_counter: Option<PassCounter>,
}

/// The buffers that an executable binds besides the graph's resources.
pub(crate) struct OwnBuffers {
    pub values: SharedObject,
    pub loop_report: Option<LoopReport>,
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
        own: OwnBuffers,
    ) -> Self {
        let mut bound = Self {
            schedule,
            pipelines,
            objects,
            own,
            bind_groups: Vec::new(),
            after_swaps: Mutex::default(),
            samplers: Mutex::default(),
            pass_counter: PassCounter::new(gpu),
        };
        let groups = bound.schedule.bind_groups.iter();
        let groups = groups.map(|group| bound.create(gpu, group, &Arrangement::default()));
        bound.bind_groups = groups.collect();
        bound
    }

    #[inline]
    pub fn allocation(&self, slice: Slice) -> usize {
        self.schedule.memory.places[slice.resource].allocation
    }

    /// The object that a slice is in, and where in it the slice starts.
    #[inline]
    pub fn locate(&self, slice: Slice, arrangement: &Arrangement) -> (&Object, u64) {
        let place = self.schedule.memory.places[slice.resource];
        let object = &self.objects[arrangement.source(place.allocation)];
        (object, place.offset + slice.start)
    }

    #[inline]
    pub fn bind_group(
        &self,
        gpu: &Gpu,
        index: u32,
        arrangement: &Arrangement,
    ) -> Cow<'_, wgpu::BindGroup> {
        match arrangement.is_initial() {
            true => Cow::Borrowed(&self.bind_groups[index as usize]),
            false => self.bind_group_after_swaps(gpu, index, arrangement),
        }
    }

    fn bind_group_after_swaps(
        &self,
        gpu: &Gpu,
        index: u32,
        arrangement: &Arrangement,
    ) -> Cow<'_, wgpu::BindGroup> {
        let group = &self.schedule.bind_groups[index as usize];
        let allocations = group.entries.iter().filter_map(|entry| match *entry {
            BindGroupEntry::Slice(slice) => Some(self.allocation(slice)),
            _ => None,
        });
        let objects = SmallVec::from_iter(allocations.clone().map(|it| arrangement.source(it)));
        if allocations.eq(objects.iter().copied()) {
            return Cow::Borrowed(&self.bind_groups[index as usize]);
        }
        let mut known = self.after_swaps.lock();
        let known = known.entry((index, objects));
        Cow::Owned(
            known
                .or_insert_with(|| self.create(gpu, group, arrangement))
                .clone(),
        )
    }

    fn create(&self, gpu: &Gpu, group: &BindGroup, arrangement: &Arrangement) -> wgpu::BindGroup {
        let range = |buffer, offset, size: u64| {
            Held::Buffer(wgpu::BufferBinding {
                buffer,
                offset,
                size: wgpu::BufferSize::new(size.next_multiple_of(4)),
            })
        };
        let held = group.entries.iter().map(|entry| match *entry {
            BindGroupEntry::Value(offset, size) => range(self.own.values.buffer(), offset, size),
            BindGroupEntry::LoopReport(index) => {
                let report = self
                    .own
                    .loop_report
                    .as_ref()
                    .expect("a schedule that watches loops has a report");
                range(report.buffer(), report.offset(index), 4)
            }
            BindGroupEntry::Sampler(key) => Held::Sampler(
                self.samplers
                    .lock()
                    .entry(key)
                    .or_insert_with(|| gpu.device.create_sampler(&convert::sampler(key)))
                    .clone(),
            ),
            BindGroupEntry::Slice(slice) => match (
                self.locate(slice, arrangement),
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
