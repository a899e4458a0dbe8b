# shellcheck shell=bash

# A real PostgreSQL, for the `pg` backend.
need_pg() {
    # It will not run as root, and cannot be moved once installed, so root's copy must be where any user can read it.
    if ((EUID == 0)); then
        local cache=/var/tmp/bulkhead-tests-root
        [[ -e $cache ]] || mkdir -m 755 "$cache"
        [[ -O $cache && ! -L $cache ]] || { echo "$cache is not root's own" >&2 && return 1; }
    fi
    conda postgresql postgresql=17.10
    export BULKHEAD_TEST_POSTGRES=$cache/postgresql
}
