mod launches;
mod model;
mod properties;
mod random;

use super::{BindingFacts, Facts, Summary, U32Range, analyze};
use crate::{Kernel, testing};

/// A launch of `body`, which can use `o` (256 words), `x`, and `params` = `{ n: 256, w: 16, any }`.
struct Launch {
    element: &'static str,
    size: &'static str,
    workgroups: [U32Range; 3],
    bytes: u64,
}

const LINE: Launch = Launch {
    element: "u32",
    size: "64",
    workgroups: exactly([4, 1, 1]),
    bytes: 1024,
};
/// 24 × 24 threads, so 8 too many on each axis for a 16 × 16 image.
const SQUARE: Launch = Launch {
    size: "8, 8",
    workgroups: exactly([3, 3, 1]),
    ..LINE
};

const fn exactly([x, y, z]: [u32; 3]) -> [U32Range; 3] {
    [
        U32Range::exactly(x),
        U32Range::exactly(y),
        U32Range::exactly(z),
    ]
}

impl Launch {
    fn kernel(&self, body: &str) -> Kernel {
        let Self { element, size, .. } = self;
        testing::kernel(&format!(
            "@group(0) @binding(0) var<storage, read_write> o: array<{element}>;
             @group(0) @binding(1) var<storage> x: array<u32>;
             struct Params {{ n: u32, w: u32, any: u32 }}
             @group(0) @binding(2) var<uniform> params: Params;
             fn at(p: vec2u) -> u32 {{ return p.y * params.w + p.x; }}
             fn reset(k: ptr<function, u32>) {{ *k = 0u; }}
             fn find() -> u32 {{ for (var k = 0u; k < 256u; k++) {{ if x[k] == 0u {{ return k; }} }} return 0u; }}
             @compute @workgroup_size({size})
             fn main(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u,
                     @builtin(local_invocation_index) thread: u32, @builtin(num_workgroups) groups: vec3u) {{
                 _ = &o; _ = &x; _ = &params;
                 let i = id.x; {body}
             }}"
        ))
    }

    fn summary(&self, body: &str) -> Summary {
        let params = vec![U32Range::exactly(256), U32Range::exactly(16), U32Range::ANY];
        let bindings = [vec![], vec![], params].into_iter().enumerate();
        let bindings = bindings.map(|(binding, words)| BindingFacts {
            binding,
            size: self.bytes,
            words,
        });
        let facts = Facts {
            workgroups: self.workgroups,
            bindings: bindings.collect(),
        };
        analyze(&self.kernel(body), &facts).unwrap()
    }

    #[track_caller]
    fn check(&self, expected: bool, property: fn(&Summary) -> bool, bodies: &[&str]) {
        for body in bodies {
            assert_eq!(property(&self.summary(body)), expected, "{body}");
        }
    }
}
