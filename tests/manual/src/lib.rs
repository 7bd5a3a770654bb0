//! A test for each page of the manual that has Rust in it. `build.rs` writes them.
#![cfg(test)]
// A snippet may stop at a value that it only shows how to get.
#![allow(unused, clippy::too_many_lines)]

#[path = "../../../examples/sort/prefix_sum.rs"]
mod prefix_sum;
#[path = "../../../examples/sort/radix_sort.rs"]
mod radix_sort;

include!(concat!(env!("OUT_DIR"), "/pages.rs"));
