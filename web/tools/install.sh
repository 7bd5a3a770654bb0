# Installs the tools that the site needs, where they are missing. It is sourced at the root of the repository.

fail() {
    echo "$(basename "$0"): $1" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

# need_program PROGRAM DEBIAN_PACKAGE
need_program() {
    has "$1" && return
    local as_root=()
    [[ $EUID -eq 0 ]] || as_root=(sudo)
    has apt-get && { [[ $EUID -eq 0 ]] || has sudo; } || fail "$1 is missing; install it (Debian's package is $2)"
    echo "Installing $2…" >&2
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$2"
}

need_wasm_target() {
    has cargo || fail "cargo is missing; install Rust"
    [[ -d $(rustc --print target-libdir --target wasm32-unknown-unknown) ]] && return
    rustup target add wasm32-unknown-unknown || fail "cannot add Rust's wasm32-unknown-unknown target; install it"
}

# The program must match the crate exactly, so it is kept apart from any that the user has.
need_wasm_bindgen() {
    local version folder
    version=$(grep -A1 '^name = "wasm-bindgen"' Cargo.lock | sed -n 's/^version = "\([^"]*\)".*/\1/p')
    folder=${XDG_CACHE_HOME:-$HOME/.cache}/kernelgraph/wasm-bindgen-$version
    PATH=$folder/bin:$PATH
    has wasm-bindgen && [[ $(wasm-bindgen --version) == "wasm-bindgen $version"* ]] && return
    # Full optimisation would add minutes to this build, and save a second a use.
    CARGO_PROFILE_RELEASE_OPT_LEVEL=1 cargo install wasm-bindgen-cli --version "$version" --bin wasm-bindgen --root "$folder"
    hash -r
}

# need_packages FOLDER
need_packages() {
    need_program node nodejs
    (($(node -p 'parseInt(process.versions.node)') >= 20)) || fail "Node.js 20 or later is needed, not $(node --version)"
    need_program npm npm
    [[ $1/node_modules/.package-lock.json -nt $1/package-lock.json ]] || npm ci --prefix "$1" --no-audit --no-fund
}

need_browser_driver() {
    need_packages web
    [[ -n ${CHROMIUM:-} ]] || has chromium-browser || has google-chrome || need_program chromium chromium
}
