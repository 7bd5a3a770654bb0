//! Turns the clears and copies between launches into launches, so that they do not end the compute pass.

mod textures;

use textures::TextureKernels;

use super::{
    gate::builtin,
    limits::check_resource,
    steps::WIDE_WAVE,
    work::{Call, ROW_ALIGNMENT, Resources, Waves, Work, walk},
};
use crate::{Lifetime, device_facts::DeviceFacts, graph::Slice};

/// Past this many bytes, a software device's `memcpy` saves more than the end of a pass costs.
const MOST_IN_SOFTWARE: u64 = 1 << 20;

#[tracing::instrument(name = "convert_transfers", level = "debug", skip_all)]
pub(super) fn into_launches(waves: &mut Waves, resources: &Resources, device: &DeviceFacts) {
    let mut converter = Converter {
        resources,
        device,
        textures: TextureKernels::default(),
        launched: false,
    };
    converter.waves(waves, false);
}

struct Converter<'a> {
    resources: &'a Resources,
    device: &'a DeviceFacts,
    textures: TextureKernels,
    /// Whether a launch comes before the wave in hand.
    launched: bool,
}

impl Converter<'_> {
    /// A wave's commands run first, then its launches, then its blocks.
    /// `followed` says whether a launch comes after all of `waves`.
    fn waves(&mut self, waves: &mut Waves, followed: bool) {
        let last = waves
            .iter()
            .rposition(|wave| dispatches(std::slice::from_ref(wave)));
        for (index, wave) in waves.iter_mut().enumerate() {
            let followed = followed || Some(index) <= last;
            // As launches, so many clears of scratch would get a pass of their own all the same.
            let zeroes_many =
                wave.iter().filter(|work| work.nodes().is_empty()).count() >= WIDE_WAVE;
            let mut launches = Vec::new();
            wave.retain(|work| {
                let calls = self.launches(work, self.launched && followed && !zeroes_many);
                let converted = calls.map(|calls| launches.extend(calls));
                converted.is_none()
            });
            wave.extend(launches.into_iter().map(Work::Launch));
            self.launched |= wave.iter().any(|work| matches!(work, Work::Launch(_)));
            for work in wave {
                if let Work::Block { control, body, .. } = work {
                    self.launched |=
                        control.flag.is_some() || (control.is_loop() && dispatches(body));
                    self.waves(body, followed);
                }
            }
        }
    }

    /// The launches that do `work`, if it is a clear or a copy that is better done so.
    fn launches(&mut self, work: &Work, between_launches: bool) -> Option<Vec<Call>> {
        let (resources, device) = (self.resources, self.device);
        let is_texture = |slice: Slice| resources[slice.resource].texture().is_some();
        match *work {
            // WebGPU has no command that clears a texture, so a kernel is better anywhere.
            Work::Fill {
                target,
                word: 0,
                ref nodes,
            } if is_texture(target) && self.suits(target) => {
                self.textures.clear(target, nodes, resources, device)
            }
            _ if !between_launches => None,
            Work::Fill {
                target,
                word,
                ref nodes,
            } if !is_texture(target) && self.suits(target) => {
                Some(vec![builtin::fill(target, word, nodes.clone())])
            }
            Work::Copy {
                from,
                to,
                ref nodes,
            } if self.suits(from) && self.suits(to) => match is_texture(from) || is_texture(to) {
                true => self.textures.copy([from, to], nodes, resources, device),
                false => Some(vec![builtin::copy_words(from, to, nodes.clone())]),
            },
            _ => None,
        }
    }

    /// Whether a kernel can bind `slice`, and is fast enough over it.
    fn suits(&self, slice: Slice) -> bool {
        let resource = &self.resources[slice.resource];
        let bytes = resource.bytes(slice.range());
        let bound = (slice.start % ROW_ALIGNMENT).saturating_add(bytes.saturating_add(3) / 4 * 4);
        let most_bound = (self.device.limits.max_storage_binding_size).min(u32::MAX.into());
        // The host's own object may allow copies and no binding.
        resource.lifetime != Lifetime::Imported
            && check_resource(resource, self.device).is_ok()
            && (resource.texture().is_some() || bound <= most_bound)
            && (!self.device.software || bytes <= MOST_IN_SOFTWARE)
    }
}

/// Whether the work has a launch, or a condition, which takes one.
fn dispatches(waves: &[Vec<Work>]) -> bool {
    let mut found = false;
    walk(waves, &mut |work| {
        found |= match work {
            Work::Launch(_) => true,
            Work::Block { control, .. } => control.flag.is_some(),
            _ => false,
        }
    });
    found
}
