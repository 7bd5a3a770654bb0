//! Finds the rectangles in a region without looking at the others.

use egui::Rect;

const FAN_OUT: usize = 8;

/// A packed tree of bounding boxes, in Z-order.
#[derive(Default)]
pub struct RectIndex {
    /// The rectangles, then the bounds of each `FAN_OUT` of the level before, up to the root.
    levels: Vec<Vec<Rect>>,
    ids: Vec<usize>,
}

impl RectIndex {
    pub fn new(rects: impl Iterator<Item = (usize, Rect)>) -> Self {
        let mut rects: Vec<(usize, Rect)> = rects.collect();
        let whole = rects
            .iter()
            .fold(Rect::NOTHING, |whole, (_, rect)| whole.union(*rect));
        let scale = 65_535.0 / whole.size().max_elem().max(1.0);
        rects.sort_by_cached_key(|(_, rect)| {
            let cell = (rect.center() - whole.min) * scale;
            spread(cell.x as u16) | spread(cell.y as u16) << 1
        });
        let (ids, leaves) = rects.into_iter().unzip();
        let mut levels: Vec<Vec<Rect>> = vec![leaves];
        while let Some(level) = levels.last().filter(|level| level.len() > 1) {
            let bounds =
                |children: &[Rect]| children.iter().fold(Rect::NOTHING, |a, &b| a.union(b));
            levels.push(level.chunks(FAN_OUT).map(bounds).collect());
        }
        Self { levels, ids }
    }

    /// The ids of the rectangles that touch a region, found as they are asked for.
    pub fn within(&self, region: Rect) -> impl Iterator<Item = usize> {
        let mut stack = Vec::from_iter((!self.ids.is_empty()).then(|| (self.levels.len() - 1, 0)));
        std::iter::from_fn(move || {
            loop {
                let (level, at) = stack.pop()?;
                if !self.levels[level][at].intersects(region) {
                    continue;
                }
                let Some(below) = level.checked_sub(1) else {
                    return Some(self.ids[at]);
                };
                let children = at * FAN_OUT..self.levels[below].len().min((at + 1) * FAN_OUT);
                stack.extend(children.rev().map(|child| (below, child)));
            }
        })
    }
}

/// Puts a zero bit between each two.
fn spread(bits: u16) -> u32 {
    let masks = [
        (8, 0x00ff_00ff),
        (4, 0x0f0f_0f0f),
        (2, 0x3333_3333),
        (1, 0x5555_5555),
    ];
    masks.iter().fold(u32::from(bits), |bits, (shift, mask)| {
        (bits | bits << shift) & mask
    })
}

#[test]
fn finds_what_a_scan_finds() {
    use rand::{Rng, SeedableRng, rngs::SmallRng};
    let mut rng = SmallRng::seed_from_u64(1);
    let mut rect = || {
        let [x, y, w, h] = [900.0, 900.0, 150.0, 150.0].map(|most| rng.random_range(0.0..most));
        Rect::from_min_size(egui::pos2(x, y), egui::vec2(w, h))
    };
    for count in [0, 1, 8, 9, 700] {
        let rects: Vec<Rect> = (0..count).map(|_| rect()).collect();
        let index = RectIndex::new(rects.iter().copied().enumerate());
        for region in (0..30).map(|_| rect()) {
            let mut found: Vec<usize> = index.within(region).collect();
            found.sort_unstable();
            assert_eq!(
                found,
                Vec::from_iter((0..count).filter(|&at| rects[at].intersects(region)))
            );
        }
    }
}
