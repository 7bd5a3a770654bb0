//! What the readers refuse. `docs/graph-files.md` lists the same figures.

/// Bytes in a graph file or a shader.
pub(super) const TEXT_BYTES: u64 = 64 << 20;
/// Tables written in a graph file.
pub(super) const WRITTEN_TABLES: u64 = 1_000_000;
/// Values written in a graph file.
pub(super) const WRITTEN_VALUES: u64 = 4_000_000;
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
/// A node or declaration counts once more for each time that its text is this many bytes long.
pub(super) const ITEM_BYTES: u64 = 512;
/// Depth of blocks and subgraphs.
pub(super) const NESTING: usize = 32;
/// Bytes in a name, with the names of the groups around it.
pub(super) const NAME_BYTES: usize = 1024;
/// Graph files that include one another.
pub(super) const INCLUDED_FILES: usize = 4096;
/// Directives that include a file, in one shader, and how deeply they and defined names may nest.
pub(super) const INCLUDES: usize = 4096;
pub(super) const INCLUDE_DEPTH: usize = 64;
/// Bytes that directives may read and write, in one shader and in all the shaders of a graph file.
pub(super) const EXPANDED_BYTES: usize = 16 << 20;
pub(super) const TOTAL_EXPANDED_BYTES: usize = 256 << 20;
/// Numbers in one struct that is a buffer's element.
pub(super) const STRUCT_NUMBERS: u64 = 1 << 20;
