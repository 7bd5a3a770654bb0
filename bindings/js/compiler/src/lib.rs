//! The scheduler as WebAssembly. `../src/wasm.ts` is the other side.
//!
//! A message is JSON followed by any number of byte arrays. JavaScript puts one in with [`input`], calls [`call`], and
//! takes the reply out with [`output_start`] and [`output_len`]. The module imports nothing: a call that needs the
//! device, or a pause, replies with a question and is resumed with the answer.

mod calls;
mod capture;
mod device;
mod message;
mod programs;
mod tasks;
mod tuning;

use std::cell::RefCell;

thread_local! {
    static INPUTS: RefCell<Vec<Vec<u8>>> = RefCell::default();
    static OUTPUTS: RefCell<Vec<Vec<u8>>> = RefCell::default();
}

/// Makes room for the next part of a message, and gives its address.
#[allow(unsafe_code)]
// SAFETY: this crate is the whole module, and nothing else in it has these names.
#[unsafe(no_mangle)]
pub extern "C" fn input(len: usize) -> *mut u8 {
    INPUTS.with_borrow_mut(|parts| {
        parts.push(vec![0; len]);
        parts.last_mut().expect("it was pushed").as_mut_ptr()
    })
}

/// Acts on the message, and gives the number of parts in the reply. `now` is the time in seconds.
///
/// After a panic, which traps, the first part is its message.
#[allow(unsafe_code)]
// SAFETY: as for `input`.
#[unsafe(no_mangle)]
pub extern "C" fn call(now: f64) -> usize {
    std::panic::set_hook(Box::new(|panic| {
        OUTPUTS.set(vec![panic.to_string().into()])
    }));
    OUTPUTS.take();
    let reply = tasks::step(message::Message::from_parts(INPUTS.take()), now);
    OUTPUTS.set(reply.into_parts());
    OUTPUTS.with_borrow(Vec::len)
}

/// The address of a part of the reply.
#[allow(unsafe_code)]
// SAFETY: as for `input`.
#[unsafe(no_mangle)]
pub extern "C" fn output_start(part: usize) -> *const u8 {
    OUTPUTS.with_borrow(|parts| parts.get(part).map_or(std::ptr::null(), Vec::as_ptr))
}

/// The bytes in a part of the reply.
#[allow(unsafe_code)]
// SAFETY: as for `input`.
#[unsafe(no_mangle)]
pub extern "C" fn output_len(part: usize) -> usize {
    OUTPUTS.with_borrow(|parts| parts.get(part).map_or(0, Vec::len))
}
