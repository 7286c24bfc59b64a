# shellcheck shell=bash
# Installs other people's programs for the tests and benchmarks, and only what is missing. Sourced by the scripts here.

export TAILCONE_TOOLS="${TAILCONE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/tailcone-tools}"
mkdir -p "$TAILCONE_TOOLS/jars"

fail() {
    echo "$0: $*" >&2
    exit 1
}

# debian PACKAGE...
debian() {
    local package missing=() as_root=()
    command -v dpkg-query >/dev/null || {
        echo "$0: this is not Debian or Ubuntu, so these are assumed to be installed: $*" >&2
        return
    }
    for package in "$@"; do
        [[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || ! command -v sudo >/dev/null || as_root=(sudo)
    { "${as_root[@]}" apt-get update -qq && "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"; } ||
        fail "root's rights are needed for: apt-get install ${missing[*]}"
}

# conda_forge FOLDER PACKAGE: installs into $TAILCONE_TOOLS/FOLDER
conda_forge() {
    local folder="$TAILCONE_TOOLS/$1" installer
    [[ ! -e "$folder/.complete" ]] || return 0
    installer=$(command -v micromamba mamba conda | head -n 1) || true
    [[ -n "$installer" ]] || fail "$2 comes from conda-forge: install micromamba, mamba or conda, and run this again"
    rm -rf "$folder"
    "$installer" create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$2"
    touch "$folder/.complete"
}

# maven GROUP:ARTIFACT:VERSION...: installs $TAILCONE_TOOLS/jars/ARTIFACT.jar
maven() {
    local coordinates artifact
    for coordinates in "$@"; do
        IFS=: read -r _ artifact _ <<<"$coordinates"
        [[ ! -e "$TAILCONE_TOOLS/jars/$artifact.jar" ]] || continue
        command -v mvn >/dev/null || debian maven
        mvn --batch-mode --quiet -Dmaven.repo.local="$TAILCONE_TOOLS/maven" org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy \
            -Dartifact="$coordinates" -DoutputDirectory="$TAILCONE_TOOLS/jars" -Dmdep.stripVersion
    done
}

# pypi PACKAGE==VERSION...: installs into the environment $TAILCONE_TOOLS/python
pypi() {
    local folder="$TAILCONE_TOOLS/python"
    [[ -e "$folder/bin/pip" ]] || python3 -m venv "$folder" || { debian python3-venv && /usr/bin/python3 -m venv --clear "$folder"; }
    "$folder/bin/pip" install --quiet --disable-pip-version-check "$@"
}

# npm_tool NAME@VERSION...: installs into $TAILCONE_TOOLS/node_modules
npm_tool() {
    command -v npm >/dev/null || debian npm
    npm install --silent --no-audit --no-fund --prefix "$TAILCONE_TOOLS" "$@"
}

# lua_hosts debug|release: builds the example host with each Lua, as luajit_host and lua_host
lua_hosts() {
    local build=(cargo build --locked --package tailcone-lua --example lua_host --profile "${1/debug/dev}")
    local examples="${CARGO_TARGET_DIR:-target}/$1/examples"
    "${build[@]}" --no-default-features --features mlua/luajit,mlua/vendored
    cp -f "$examples/lua_host" "$examples/luajit_host"
    "${build[@]}"
}
