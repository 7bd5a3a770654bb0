//! Fills and copies that WebGPU has no command for: under a condition, or with rows that lack its padding.

use super::{
    Gater,
    builtin::{self, Rows},
};
use crate::{
    graph::{Lifetime, Slice, TextureShape},
    schedule::work::{Nodes, ROW_ALIGNMENT, TexelCopy, Work, temporary},
};

impl Gater<'_> {
    pub fn fill(&mut self, target: Slice, word: u32, nodes: Nodes, out: &mut Vec<Work>) {
        if let Some(shape) = self.texture(target) {
            for level in levels(target) {
                self.write_level(&shape, level, &nodes, out, |this, rows, out| {
                    this.fill(rows, word, nodes.clone(), out)
                });
            }
        } else if word == 0 && self.table.is_none() {
            out.push(Work::Fill {
                target,
                word,
                nodes,
            });
        } else {
            for piece in pieces(target, self.most_bound()) {
                self.launch(builtin::fill(piece, word, nodes.clone()), out);
            }
        }
    }

    pub fn copy(&mut self, from: Slice, to: Slice, nodes: Nodes, out: &mut Vec<Work>) {
        match (self.texture(from), self.texture(to)) {
            (None, None) | (Some(_), Some(_)) if self.table.is_none() => {
                out.push(Work::Copy { from, to, nodes })
            }
            (None, None) => self.copy_words(from, to, &nodes, out),
            (Some(shape), Some(target)) => {
                for (from, to) in levels(from).zip(levels(to)) {
                    let source = self.read_level(&shape, from, &nodes, out);
                    self.write_level(&target, to, &nodes, out, |this, rows, out| {
                        this.copy(source, rows, nodes.clone(), out)
                    });
                }
            }
            (Some(shape), None) => self.copy_texels(
                &shape,
                TexelCopy {
                    texture: from,
                    buffer: to,
                    to_texture: false,
                },
                &nodes,
                out,
            ),
            (None, Some(shape)) => self.copy_texels(
                &shape,
                TexelCopy {
                    texture: to,
                    buffer: from,
                    to_texture: true,
                },
                &nodes,
                out,
            ),
        }
    }

    /// Copies between mip levels and a buffer that holds them one after another, with no padding.
    fn copy_texels(
        &mut self,
        shape: &TextureShape,
        all: TexelCopy,
        nodes: &Nodes,
        out: &mut Vec<Work>,
    ) {
        let mut start = all.buffer.start;
        for level in levels(all.texture) {
            let (length, rows) = shape.rows(level.start as u32);
            let tight = Slice {
                start,
                end: start + length * rows,
                ..all.buffer
            };
            start = tight.end;
            if self.table.is_none()
                && length.is_multiple_of(ROW_ALIGNMENT)
                && tight.start.is_multiple_of(ROW_ALIGNMENT)
            {
                out.push(Work::Texels(
                    TexelCopy {
                        texture: level,
                        buffer: tight,
                        ..all
                    },
                    nodes.clone(),
                ));
            } else if all.to_texture {
                self.write_level(shape, level, nodes, out, |this, padded, out| {
                    this.copy_rows([tight, padded], rows, nodes, out)
                });
            } else {
                let padded = self.read_level(shape, level, nodes, out);
                self.copy_rows([padded, tight], rows, nodes, out);
            }
        }
    }

    fn padded_rows(&mut self, shape: &TextureShape, level: Slice) -> Slice {
        let (length, rows) = shape.rows(level.start as u32);
        let name = format!("rows of {}", self.resources[level.resource].name);
        temporary(
            self.resources,
            &name,
            length.next_multiple_of(ROW_ALIGNMENT).saturating_mul(rows),
            Lifetime::Uninitialized,
        )
    }

    fn read_level(
        &mut self,
        shape: &TextureShape,
        texture: Slice,
        nodes: &Nodes,
        out: &mut Vec<Work>,
    ) -> Slice {
        let buffer = self.padded_rows(shape, texture);
        out.push(Work::Texels(
            TexelCopy {
                texture,
                buffer,
                to_texture: false,
            },
            nodes.clone(),
        ));
        buffer
    }

    /// Copies the rows that `produce` makes to a mip level. Where it may be gated off, they start as the level.
    fn write_level(
        &mut self,
        shape: &TextureShape,
        texture: Slice,
        nodes: &Nodes,
        out: &mut Vec<Work>,
        produce: impl FnOnce(&mut Self, Slice, &mut Vec<Work>),
    ) {
        let buffer = if self.table.is_some() {
            self.read_level(shape, texture, nodes, out)
        } else {
            self.padded_rows(shape, texture)
        };
        produce(self, buffer, out);
        out.push(Work::Texels(
            TexelCopy {
                texture,
                buffer,
                to_texture: true,
            },
            nodes.clone(),
        ));
    }

    fn texture(&self, slice: Slice) -> Option<TextureShape> {
        self.resources[slice.resource].texture().copied()
    }

    /// The most bytes that a built-in kernel is given of one buffer, leaving room to align their start.
    fn most_bound(&self) -> u64 {
        let most = self.limits.max_storage_binding_size.min(1 << 30);
        (most / ROW_ALIGNMENT).saturating_sub(1).max(1) * ROW_ALIGNMENT
    }

    fn copy_words(&mut self, from: Slice, to: Slice, nodes: &Nodes, out: &mut Vec<Work>) {
        let most = self.most_bound();
        for (from, to) in pieces(from, most).zip(pieces(to, most)) {
            self.launch(builtin::copy_words(from, to, nodes.clone()), out);
        }
    }

    /// Copies `count` rows from one side's pitch to the other's.
    fn copy_rows(&mut self, sides: [Slice; 2], count: u64, nodes: &Nodes, out: &mut Vec<Work>) {
        let pitches = sides.map(|slice| slice.len() / count);
        let at_once = (self.most_bound() / pitches[0].max(pitches[1])).max(1);
        let [from, to] = [0, 1].map(|side| {
            let pitch = pitches[side];
            pieces(sides[side], at_once * pitch).map(move |slice| Rows { slice, pitch })
        });
        for sides in from.zip(to) {
            self.launch(builtin::copy_rows(sides.into(), nodes.clone()), out);
        }
    }
}

/// `slice` in parts of `size`. The last may be smaller.
fn pieces(slice: Slice, size: u64) -> impl Iterator<Item = Slice> {
    slice
        .range()
        .step_by(size as usize)
        .map(move |start| Slice {
            start,
            end: slice.end.min(start + size),
            ..slice
        })
}

fn levels(texture: Slice) -> impl Iterator<Item = Slice> {
    pieces(texture, 1)
}
