//! What is worked out once from an output, so that showing it costs little.

use std::ops::Range;
use std::sync::Arc;

use egui::{Color32, ColorImage};
use kernelgraph_wgpu::Element;
use kernelgraph_wgpu::capture::{Output, ResourceIndex};
use kernelgraph_wgpu::file::Array;

const BINS: usize = 128;
/// The number of elements that share one least and greatest value in the envelope.
const BLOCK: usize = 256;
/// Pictures are thinned to this on a side, which every device can hold.
const LONGEST_SIDE: usize = 2048;

/// The least and greatest of no numbers.
const NO_RANGE: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);

#[derive(Clone)]
pub struct Digest {
    pub resource: ResourceIndex,
    pub array: Arc<Array>,
    /// How many numbers it has.
    pub len: usize,
    /// The name of each number in an element, if those are structs.
    pub columns: Vec<String>,
    /// The least and greatest finite values, if there are any.
    pub range: Option<(f64, f64)>,
    pub mean: f64,
    pub nans: usize,
    pub infinities: usize,
    /// The first element that is NaN or infinite.
    pub first_fault: Option<usize>,
    /// Counts of finite values, in bins of `bin_width` from the least.
    pub bins: Vec<usize>,
    pub bin_width: f64,
    envelope: Vec<(f64, f64)>,
    /// The array as a picture, if it is one.
    pub image: Option<Arc<ColorImage>>,
}

/// How to read an array as a picture.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Picture {
    pub width: usize,
    pub channels: usize,
    /// Black and white are the least and greatest values, not the type's own.
    pub stretch: bool,
}

impl Picture {
    /// The colour of a pixel that is NaN or infinite.
    pub const FAULT: Color32 = Color32::from_rgb(255, 0, 200);
}

impl Digest {
    pub fn new(output: &Output) -> Self {
        let array = &output.array;
        let len = array.values().len();
        let mut digest = Self {
            resource: output.resource,
            array: Arc::clone(array),
            len,
            columns: array
                .layout()
                .structure
                .as_ref()
                .map(|it| it.number_names())
                .unwrap_or_default(),
            range: None,
            mean: 0.0,
            nans: 0,
            infinities: 0,
            first_fault: None,
            bins: Vec::new(),
            bin_width: 1.0,
            envelope: vec![NO_RANGE; len.div_ceil(BLOCK)],
            image: None,
        };
        let mut sum = 0.0;
        for (at, value) in array.values().enumerate() {
            if value.is_finite() {
                sum += value;
                digest.envelope[at / BLOCK] = widen(digest.envelope[at / BLOCK], (value, value));
            } else {
                digest.first_fault.get_or_insert(at);
                *(if value.is_nan() {
                    &mut digest.nans
                } else {
                    &mut digest.infinities
                }) += 1;
            }
        }
        digest.mean = sum / (len - digest.nans - digest.infinities) as f64;
        digest.range = Some(digest.envelope.iter().copied().fold(NO_RANGE, widen))
            .filter(|(low, high)| low <= high);
        digest.count_bins();
        digest.image = array
            .layout()
            .image
            .map(|_| Arc::new(digest.draw(digest.picture())));
        digest
    }

    pub fn is_float(&self) -> bool {
        matches!(self.array.layout().element, Element::F16 | Element::F32)
    }

    fn count_bins(&mut self) {
        let Some((low, high)) = self.range else {
            return;
        };
        // Each bin of integers holds as many of them as the next, or the bars would be jagged.
        let count = if self.is_float() && low < high {
            self.bin_width = (high - low) / BINS as f64;
            BINS
        } else {
            self.bin_width = ((high - low + 1.0) / BINS as f64).ceil();
            ((high - low) / self.bin_width) as usize + 1
        };
        self.bins = vec![0; count];
        for value in self.array.values().filter(|value| value.is_finite()) {
            self.bins[(((value - low) / self.bin_width) as usize).min(count - 1)] += 1;
        }
    }

    /// The least and greatest finite values of some elements; of a few more, if they are many.
    pub fn extremes(&self, elements: Range<usize>) -> Option<(f64, f64)> {
        let (low, high) = if elements.len() >= BLOCK {
            self.envelope[elements.start / BLOCK..elements.end.div_ceil(BLOCK)]
                .iter()
                .copied()
                .fold(NO_RANGE, widen)
        } else {
            let finite = elements
                .map(|at| self.array.value(at))
                .filter(|value| value.is_finite());
            finite.map(|value| (value, value)).fold(NO_RANGE, widen)
        };
        (low <= high).then_some((low, high))
    }

    /// The array's own shape as a picture, or the best guess at one.
    pub fn picture(&self) -> Picture {
        let layout = self.array.layout();
        match (layout.image, &layout.shape[..]) {
            (Some(image), _) => Picture {
                width: image.width as usize,
                channels: image.channels as usize,
                stretch: false,
            },
            (None, &[_, .., width]) => Picture {
                width,
                channels: 1,
                stretch: true,
            },
            (None, _) => Picture {
                width: self.len.isqrt(),
                channels: 1,
                stretch: true,
            },
        }
    }

    /// The picture's width and height.
    pub fn size(&self, picture: Picture) -> [usize; 2] {
        let width = picture.width.max(1);
        [width, (self.len / picture.channels).div_ceil(width).max(1)]
    }

    /// The steps along each axis that thin the picture to what every device can hold, and its size after that.
    pub fn thinning(&self, picture: Picture) -> ([usize; 2], [usize; 2]) {
        let size = self.size(picture);
        let step = size.map(|side| side.div_ceil(LONGEST_SIDE));
        (step, [0, 1].map(|axis| size[axis].div_ceil(step[axis])))
    }

    /// Which number of a pixel holds each channel.
    pub fn channel_order(&self, picture: Picture) -> [usize; 4] {
        let own = self
            .array
            .layout()
            .image
            .filter(|image| image.channels as usize == picture.channels);
        [0, 1, 2, 3].map(|channel| own.map_or(channel, |image| image.place_of(channel)))
    }

    pub fn draw(&self, picture: Picture) -> ColorImage {
        let (step, size) = self.thinning(picture);
        let premultiplied = |[red, green, blue, alpha]: [u8; 4]| {
            Color32::from_rgba_unmultiplied(red, green, blue, alpha)
        };
        ColorImage::new(
            size,
            self.pixels(picture, step).map(premultiplied).collect(),
        )
    }

    /// The red, green, blue and alpha of every so many pixels along each axis, row by row.
    pub fn pixels(
        &self,
        picture: Picture,
        [across, down]: [usize; 2],
    ) -> impl Iterator<Item = [u8; 4]> {
        let [width, height] = self.size(picture);
        let layout = self.array.layout();
        let ranges = [0, 1, 2, 3].map(|channel| match self.range {
            Some(range) if picture.stretch => range,
            _ => (0.0, layout.white(channel)),
        });
        let level = move |channel: usize, value: f64| {
            let (black, white) = ranges[channel];
            ((value - black) / (white - black).max(f64::MIN_POSITIVE) * 255.0).round() as u8
        };
        let order = self.channel_order(picture);
        let colour = move |pixel: usize| {
            let first = pixel * picture.channels;
            if first + picture.channels > self.len {
                return [0; 4];
            }
            let mut levels = [255; 4];
            for (channel, slot) in levels.iter_mut().enumerate().take(picture.channels) {
                match self.array.value(first + order[channel]) {
                    value if value.is_finite() => *slot = level(channel, value),
                    _ => return Picture::FAULT.to_array(),
                }
            }
            match (picture.channels, levels) {
                (1 | 2, [grey, alpha, ..]) => [grey, grey, grey, alpha],
                _ => levels,
            }
        };
        let row = move |y: usize| (0..width).step_by(across).map(move |x| y * width + x);
        (0..height).step_by(down).flat_map(row).map(colour)
    }
}

fn widen(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (a.0.min(b.0), a.1.max(b.1))
}
