# shellcheck shell=bash
# Installs the tools that the tests, the benchmark and the providers' build need. Source it from the
# repository's root. Nothing is installed in the tree or in the system.

cache=${BULKHEAD_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/bulkhead-tests}
target=${CARGO_TARGET_DIR:-$PWD/target}

# The bundled providers are reproducible to the byte with this version only.
guest_rust=1.96.0

# conda NAME SPEC...: makes sure that $cache/NAME holds these packages from conda-forge.
conda() {
    local prefix=$cache/$1
    shift
    [[ -f $prefix/.specs && $(<"$prefix/.specs") == "$*" ]] && return
    if ! command -v micromamba >/dev/null; then
        echo "micromamba is needed to install $*" >&2
        echo "See https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
        return 1
    fi
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
    echo "$*" >"$prefix/.specs"
}

# OpenTofu and its Go providers, which the tests and the benchmark compare with.
need_opentofu() {
    conda opentofu opentofu=1.11.5 terraform-provider-local=2.9.0 terraform-provider-restapi=3.0.0
    export BULKHEAD_TEST_TOFU=$cache/opentofu/bin/tofu BULKHEAD_TEST_MIRROR=$cache/opentofu/plugins
}

# Real Terraform, which checks a provider's answers in ways of its own.
need_terraform() {
    conda terraform terraform=1.15.5
    export BULKHEAD_TEST_TERRAFORM=$cache/terraform/bin/terraform
}

# The OpenSSL of Debian 12 and Ubuntu 24.04, whose `x509 -req` makes certificates of X.509 version 1.
need_openssl() {
    conda openssl openssl=3.0
    export BULKHEAD_TEST_OPENSSL=$cache/openssl/bin/openssl
}

# A real Nomad, which the tests start as a server only.
need_nomad() {
    conda nomad nomad=1.11.3
    export BULKHEAD_TEST_NOMAD=$cache/nomad/bin/nomad
}

# conftest, which reads the JSON of a plan as a pipeline's rules do.
need_conftest() {
    conda conftest conftest=0.68
    export BULKHEAD_TEST_CONFTEST=$cache/conftest/bin/conftest
}

# Prometheus's own client for Python, which reads /metrics as others would.
need_prometheus_client() {
    conda prometheus python=3.12 prometheus_client=0.23.1
    export BULKHEAD_TEST_PROMETHEUS=$cache/prometheus/bin/python
}

source tests/languages.sh
source tests/services/aws.sh
source tests/services/azurerm.sh
source tests/services/kafka.sh
source tests/services/pg.sh
source tests/services/registry.sh

# Sets $guest_sysroot to a toolchain with the Wasm target: rustup's if it has one, else conda-forge's.
need_guest_rust() {
    guest_sysroot=$(RUSTUP_AUTO_INSTALL=0 rustc "+$guest_rust" --print sysroot 2>/dev/null) || true
    [[ -d $guest_sysroot/lib/rustlib/wasm32-unknown-unknown ]] && return
    conda "rust-$guest_rust" --no-deps "rust=$guest_rust" \
        "rust-std-$(rustc --print host-tuple)=$guest_rust" "rust-std-wasm32-unknown-unknown=$guest_rust"
    guest_sysroot=$cache/rust-$guest_rust
}

# guest_cargo COMMAND ARG...: cargo for Wasm components, which come out in $guests.
guests=$target/guests/wasm32-unknown-unknown/guest
export BULKHEAD_TEST_GUESTS=$guests
guest_cargo() {
    need_guest_rust
    cargo fetch --locked --quiet --target wasm32-unknown-unknown
    # No path of the building machine may reach a component.
    local flags=(-Clinker=wasm-component-ld "--remap-path-prefix=$PWD=.") registry commit
    for registry in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
        flags+=("--remap-path-prefix=$registry=crates")
    done
    commit=$("$guest_sysroot/bin/rustc" -vV | sed -n 's/^commit-hash: //p')
    flags+=("--remap-path-prefix=$guest_sysroot/lib/rustlib/src/rust=/rustc/$commit")
    # shellcheck disable=SC2031 # The change that lint_languages makes to PATH is meant to be lost.
    PATH=$guest_sysroot/bin:$PATH CARGO_TARGET_DIR=$target/guests CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}") \
        "$guest_sysroot/bin/cargo" "$1" --locked --profile guest --target wasm32-unknown-unknown "${@:2}"
}

# The guests that only tests use, the example in Rust, and the builds of two providers that panic.
need_test_guests() {
    local name
    guest_cargo build --package bulkhead-test-guests
    guest_cargo build --package bulkhead-provider-acme
    export BULKHEAD_TEST_RUST=$guest_sysroot
    for name in aws nomad; do
        guest_cargo build --package "bulkhead-provider-$name" --features test-panic
        cp "$guests/bulkhead_provider_$name.wasm" "$guests/${name}_that_panics.wasm"
    done
}
