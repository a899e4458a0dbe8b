# shellcheck shell=bash
# shellcheck disable=SC2154 # $cache is set by tests/tools.sh, which sources this.

# The tools for providers in Python, at the versions that the example pins.
need_python_tools() {
    local prefix=$cache/python pins
    conda python python=3.11 pip
    mapfile -t pins < <(grep -oE '[a-z-]+==[0-9.]+' examples/providers/python/pyproject.toml)
    if [[ ! -f $prefix/.pip || $(<"$prefix/.pip") != "${pins[*]}" ]]; then
        "$prefix/bin/python" -m pip install --quiet --disable-pip-version-check --root-user-action=ignore "${pins[@]}" >&2
        echo "${pins[*]}" >"$prefix/.pip"
    fi
    export BULKHEAD_TEST_PYTHON_TOOLS=$prefix
}

# The same for JavaScript, from the example's lock file.
need_js_tools() {
    local prefix=$cache/js example=examples/providers/js
    conda js nodejs=22
    if ! cmp --silent "$example/package-lock.json" "$prefix/.npm"; then
        cp "$example"/package{,-lock}.json "$prefix"
        (cd "$prefix" && PATH=$prefix/bin:$PATH npm ci --ignore-scripts --no-audit --no-fund --no-update-notifier \
            --loglevel error >&2)
        cp "$example/package-lock.json" "$prefix/.npm"
    fi
    export BULKHEAD_TEST_JS_TOOLS=$prefix
}

# Go, with caches of its own.
need_go() {
    conda go go-nocgo=1.26.3
    export BULKHEAD_TEST_GO=$cache/go/bin GOCACHE=$cache/go-build GOMODCACHE=$cache/go-modules
    export GOTOOLCHAIN=local GOFLAGS=-modcacherw CGO_ENABLED=0
}

# Checks the runtime for Go providers, the program that builds them, and the tests' own providers.
lint_go() {
    need_go
    local PATH=$BULKHEAD_TEST_GO:$PATH
    local runtime=$PWD/guest-sdk/go providers=$PWD/tests/go/things
    if gofmt -l "$runtime" "$providers" | grep .; then
        echo "These files need gofmt." >&2
        return 1
    fi
    go -C "$runtime/build" vet .
    go -C "$runtime/build" run . -runtime "$runtime" -module "$providers"
    go -C "$providers" vet -trimpath ./...
}

# Lints and type-checks each example and template in a copy, which takes what the tools generate.
lint_languages() (
    need_python_tools
    need_js_tools
    PATH=$cache/python/bin:$cache/js/bin:$PATH
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    for source in {examples/providers,host/devtools/templates}/{python,js}; do
        copy=$scratch/$source
        mkdir -p "$copy"
        git ls-files -z "$source" | sed -z "s|^$source/||" | tar -C "$source" --null -chT - | tar -C "$copy" -x
        cp -r wit "$copy"
        [[ $source != examples/* ]] || cp tests/scenarios/author/languages/probe.* "$copy"
        sed -i 's/{{name}}/acme/g' "$copy"/*.*
        if [[ $source == */python ]]; then
            componentize-py --quiet --wit-path wit \
                --import-interface-name bulkhead:provider/types@1.1.0=bulkhead_types bindings "$copy/../bindings"
            (cd "$copy" && ruff check --quiet && ruff format --check --quiet && MYPYPATH=../bindings mypy --follow-imports=silent .)
        else
            ln -s "$cache/js/node_modules" "$copy"
            (cd "$copy" && npm run --silent lint)
        fi
    done
    ruff check --quiet --no-cache --config examples/providers/python/pyproject.toml examples/tutorial
    ruff format --quiet --no-cache --config examples/providers/python/pyproject.toml --check examples/tutorial
    mypy --strict --cache-dir "$scratch/mypy" examples/tutorial
)
