//! What the readers refuse. `docs/graph-files.md` lists the same figures.

/// Bytes in a graph file or a shader.
pub(super) const TEXT_BYTES: u64 = 64 << 20;
/// Bytes in a data file, and in the array that it decodes to.
pub(super) const DATA_BYTES: u64 = 1 << 30;
/// Bytes of data in all the resources of one graph file.
pub(super) const TOTAL_DATA_BYTES: u64 = 8 << 30;
/// Bytes in one resource.
pub(super) const RESOURCE_BYTES: u64 = 16 << 30;
/// Pixels in an image file.
pub(super) const IMAGE_PIXELS: u64 = 1 << 27;
/// Nodes and declarations, once subgraphs and `for` are expanded.
pub(super) const ITEMS: u64 = 2_000_000;
/// Depth of blocks, subgraphs, values and expressions.
pub(super) const NESTING: usize = 32;
/// Bytes in a name, with the names of the groups around it.
pub(super) const NAME_BYTES: usize = 1024;
/// Graph files that include one another.
pub(super) const INCLUDED_FILES: usize = 4096;
