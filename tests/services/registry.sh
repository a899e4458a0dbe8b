# shellcheck shell=bash
# shellcheck disable=SC2154 # tests/tools.sh sets $cache.

# A real OCI registry, and the real tools that push to it and sign in it.
need_registry() {
    conda cosign cosign=3.0.4
    conda oras oras=1.2.3
    export BULKHEAD_TEST_COSIGN=$cache/cosign/bin/cosign BULKHEAD_TEST_ORAS=$cache/oras/bin/oras
    BULKHEAD_TEST_REGISTRY=$(command -v docker-registry || echo "$cache/registry/usr/bin/docker-registry")
    export BULKHEAD_TEST_REGISTRY
    [[ -x $BULKHEAD_TEST_REGISTRY ]] || unpack_debian_registry
}

# conda-forge has no registry. Installing Debian's would start it on every interface, so it is only unpacked.
unpack_debian_registry() (
    if ! command -v apt-get >/dev/null; then
        echo "The tests need docker-registry on PATH: see https://github.com/distribution/distribution/releases" >&2
        return 1
    fi
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch" || return
    mkdir -p lists/partial cache/archives/partial
    options=(-qq -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch/cache" -o "APT::Sandbox::User=$(id -un)")
    apt-get "${options[@]}" update
    apt-get "${options[@]}" download docker-registry
    dpkg-deb --extract docker-registry_*.deb "$cache/registry"
)
