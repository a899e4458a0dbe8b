# shellcheck shell=bash
# shellcheck disable=SC2154 # $cache is set by tests/tools.sh, which sources this.

# Azurite, Microsoft's emulator of Azure Storage, and a Node to run it.
need_azurerm() {
    local azurite=azurite@3.35.0 prefix=$cache/azurite
    conda azurite nodejs=22
    if [[ ! -f $prefix/.npm || $(<"$prefix/.npm") != "$azurite" ]]; then
        PATH=$prefix/bin:$PATH npm install --global --prefix "$prefix" --ignore-scripts --no-audit --no-fund \
            --no-update-notifier --loglevel error "$azurite" >&2
        echo "$azurite" >"$prefix/.npm"
    fi
    export BULKHEAD_TEST_NODE=$prefix/bin/node BULKHEAD_TEST_AZURITE=$prefix/bin/azurite-blob
}
