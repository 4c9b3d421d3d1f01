# What .ci/run and .ci/release share. It is sourced from the repository's root.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/qslice-ci
export PATH="$tools/actionlint/bin:$tools/deny/bin:$tools/bindgen/bin:$PATH"
# A test that finds no adapter fails here, where elsewhere it is skipped.
export QSLICE_REQUIRE_GPU=1
export XDG_RUNTIME_DIR=${XDG_RUNTIME_DIR:-$(mktemp -d)}
export CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=false

step() {
    local start=$SECONDS
    printf '\n== %s\n' "$*"
    "$@"
    printf '== %d s, until %d s: %s\n' $((SECONDS - start)) "$SECONDS" "$*"
}

apt_install() {
    dpkg -s "$@" >/dev/null 2>&1 && return
    local sudo=()
    [ "$(id -u)" = 0 ] || sudo=(sudo)
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
}
