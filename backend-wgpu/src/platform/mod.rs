//! Threads, and what else differs between native targets and the browser. Both sides offer the same names.

cfg_select! {
    target_arch = "wasm32" => {
        mod web;
        pub(crate) use web::*;
    }
    _ => {
        mod native;
        pub(crate) use native::*;
    }
}
