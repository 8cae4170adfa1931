# shellcheck shell=bash
# What the scripts share. Sourcing this moves to the top of the repository.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build_packages=(gcc libc6-dev make cmake pkg-config libuv1-dev libnng-dev libyaml-dev
    libssl-dev libxxhash-dev libjemalloc-dev liblmdb-dev libmicrohttpd-dev libjansson-dev
    liblua5.1-0-dev lua-cjson-dev lua-bitop-dev libmpack-dev)

fail() {
    echo "$0: $*" >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        sudo "$@"
    fi
}

# need_packages PACKAGE...: installs those of the Debian packages that are missing.
need_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian, so make sure yourself that you have the likes of: $*" >&2
        return
    fi
    local package missing=()
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    echo "Installing: ${missing[*]}" >&2
    as_root apt-get -qq update >&2
    # Debian starts a package's service when it installs it, unless this file says no.
    local policy=/usr/sbin/policy-rc.d
    (
        if [[ ! -e $policy ]]; then
            trap 'as_root rm -f "$policy"' EXIT
            printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
            as_root chmod 755 "$policy"
        fi
        as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
    )
    # Nor should it start at the next boot: the tests run these programs themselves.
    for package in "${missing[@]}"; do
        if [[ -e /lib/systemd/system/$package.service && -d /run/systemd/system ]]; then
            as_root systemctl --quiet disable "$package.service"
        fi
    done
}

# Debian 12's own libraft is too old. Its backport is fetched with lists of our own, so that the
# machine's sources stay as they are.
need_libraft() {
    if ! grep -qsx VERSION_CODENAME=bookworm /etc/os-release; then
        need_packages libraft-dev
        return
    fi
    [[ $(dpkg-query -Wf '${db:Status-Status} ${Version}' libraft-dev 2>/dev/null) != \
        "installed 0.22.1"* ]] || return 0

    echo "Installing: libraft-dev, from bookworm-backports" >&2
    as_root apt-get -qq update >&2
    local mirror folder
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' | sed -n 1p)
    folder=$(mktemp -d)
    (
        trap 'rm -rf "$folder"' EXIT
        cd "$folder"
        chmod 755 .
        mkdir -p lists/partial
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror" \
            "bookworm-backports main" >sources.list
        apt=(apt-get -qq -o "Dir::Etc::SourceList=$folder/sources.list" -o Dir::Etc::SourceParts=-
            -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder" -o APT::Sandbox::User="$(id -un)")
        "${apt[@]}" update >&2
        "${apt[@]}" download {libraft0,libraft-dev}/bookworm-backports >&2
        as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get -qq install --no-install-recommends "$folder"/*.deb >/dev/null
    )
}

# Debian 12 has Node.js 18, so this cannot be installed like the rest.
need_node() {
    node -e 'process.exit(parseInt(process.versions.node) >= 20 ? 0 : 1)' 2>/dev/null ||
        fail "the JavaScript clients and their linter need Node.js 20 or later, with npm"
}

# build_tree FOLDER [CMAKE OPTION...]: configures and builds, and prints only what goes wrong.
build_tree() {
    need_packages "${build_packages[@]}"
    need_libraft
    [[ $* != *FANBUS_TESTS=ON* ]] || need_packages libcmocka-dev
    echo "Building in $1" >&2
    cmake -B "$@" >/dev/null
    cmake --build "$1" --parallel "$(nproc)" >/dev/null
}
