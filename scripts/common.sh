# shellcheck shell=bash
# What the scripts in this folder share: installing what is missing, and configuring the build.
# Each step takes a lock, so that two scripts can run side by side in one checkout.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
build=$(readlink -m "${GPUHEAP_BUILD:-$root/build}")
venv=$root/.venv
toolkits=$root/.toolkit
# Neither make nor nvcc can take a toolkit whose path holds a space.
[[ $root != *' '* ]] || toolkits=${XDG_CACHE_HOME:-$HOME/.cache}/gpuheap/toolkit
jobs=${JOBS:-$(nproc)}

BUILD_PACKAGES=(build-essential autoconf automake libtool pkg-config libsqlite3-dev libdw-dev
    libunwind-dev libiberty-dev libjansson-dev liblzma-dev libglib2.0-dev libprotobuf-c-dev
    protobuf-c-compiler zlib1g-dev)
PACKAGES=()

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

# Prints the comment that opens the script, and exits with the status $1.
usage() {
    sed -n '1d; /^#/!q; s/^# \?//p' "$0" >&"$(($1 ? 2 : 1))"
    exit "$1"
}

# take_folder DEFAULT ARGUMENT...: for a script whose one argument is optional. Sets folder.
take_folder() {
    case $#:${2:-} in
    2:-h | 2:--help) usage 0 ;;
    2:-*) usage 2 ;;
    [12]:*) folder=$(readlink -m "${2:-$1}") ;;
    *) usage 2 ;;
    esac
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    printf '%s\n' "$output" >&2
    die "failed: $*"
}

# locked FILE COMMAND...: runs the command while holding a lock on an existing file or folder.
locked() {
    (
        flock 9
        "${@:2}"
    ) 9<"$1"
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_missing_packages() {
    local package missing=()
    for package; do
        [ "$(dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null | grep -cx installed)" \
            != 0 ] || missing+=("$package")
    done
    [ ${#missing[@]} != 0 ] || return 0
    if [ "$(id -u)" != 0 ] && ! command -v sudo >/dev/null; then
        die "there is no sudo; as root, run: apt-get install ${missing[*]}"
    fi
    say "installing with apt-get: ${missing[*]}"
    as_root apt-get -qq update || say "could not update apt's lists; trying those at hand"
    quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
        install --no-install-recommends "${missing[@]}"
}

# Installs those of the named Debian packages that are missing.
need_packages() {
    if command -v apt-get >/dev/null; then
        locked "$root/scripts" install_missing_packages "$@"
    else
        say "there is no apt-get; assuming that this system has what Debian calls: $*"
    fi
}

unpack_missing_packages() {
    local package
    mkdir -p "$toolkits/servers"
    cd "$toolkits/servers" || exit
    for package; do
        [ ! -x "usr/bin/$package" ] || continue
        say "unpacking Debian's $package into ${PWD#"$root/"}"
        apt-get -qq download "$package" 2>/dev/null ||
            { as_root apt-get -qq update && quietly apt-get -qq download "$package"; }
        dpkg-deb -x "$package"_*.deb . && rm "$package"_*.deb
    done
}

# Puts the programs of the named Debian packages on PATH. Installing those would start their servers.
need_server_programs() {
    if command -v apt-get >/dev/null; then
        locked "$root/scripts" unpack_missing_packages "$@"
        export PATH=$toolkits/servers/usr/bin:$PATH
    fi
}

create_missing_venv() {
    [ -x "$venv/bin/pip" ] && return
    python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
    quietly python3 -m venv "$venv"
}

install_missing_requirements() {
    local file arguments=()
    create_missing_venv
    for file; do
        cmp -s "$file" "$venv/${file##*/}" || arguments+=(-r "$file")
    done
    [ ${#arguments[@]} != 0 ] || return 0
    say "installing from PyPI into .venv: $(sed 's/ *#.*//; /^$/d' "$@" | paste -sd ' ')"
    quietly "$venv/bin/pip" install --no-compile "${arguments[@]}"
    cp "$@" "$venv"
}

# Installs the named requirements files into .venv, which keeps a copy of those that it satisfies.
need_requirements() {
    locked "$root/tests" install_missing_requirements "$@"
}

# install_wheels FOLDER REQUIREMENT...: unpacks NVIDIA's wheels into the layout of a toolkit.
install_wheels() {
    local folder=$1 part library
    shift
    locked "$root/tests" create_missing_venv
    say "installing from PyPI into ${folder#"$root/"}: $*"
    rm -rf "$folder.part"
    quietly "$venv/bin/pip" install --no-deps --no-compile --target "$folder.part/wheels" "$@"
    for part in "$folder.part"/wheels/nvidia/*/; do
        cp -al --remove-destination "$part." "$folder.part"
    done
    rm -r "$folder.part/wheels"
    # A wheel cannot hold the symbolic links that the linker and nvcc look for.
    ln -s lib "$folder.part/lib64"
    for library in "$folder.part"/lib/*.so.*; do
        [ -e "${library%%.so.*}.so" ] || ln -s "${library##*/}" "${library%%.so.*}.so"
    done
    mv -T "$folder.part" "$folder"
}

is_complete_toolkit() {
    local version
    version=$(sed -n 's/^#define CUDA_VERSION  *//p' "$1/include/cuda.h" 2>/dev/null)
    [ "${version:-0}" -ge 12080 ] && [ -x "$1/bin/nvcc" ] && [ -f "$1/include/nvrtc.h" ] &&
        [ -f "$1/include/nvtx3/nvToolsExt.h" ] &&
        { [ -f "$1/include/cupti.h" ] || [ -f "$1/extras/CUPTI/include/cupti.h" ]; }
}

install_missing_toolkit() {
    [ -d "$toolkits/$1" ] && return
    if [ "$1" = 12 ]; then
        install_wheels "$toolkits/12" nvidia-{cuda-{nvcc,runtime,cupti,cccl,nvrtc},nvtx}'-cu12==12.8.*'
    else
        install_wheels "$toolkits/13" \
            nvidia-{cuda-{nvcc,crt,runtime,cupti,cccl,nvrtc},nvvm,nvtx}'==13.0.*'
    fi
}

# Installs CUDA 12 or 13 into $toolkits/12 or /13. The wheels of 12 have no nvcc.
need_wheels() {
    locked "$root/m4" install_missing_toolkit "$1"
}

# Sets CUDA_HOME to a toolkit with nvcc, and puts that on PATH.
need_toolkit() {
    local nvcc folder
    nvcc=$(readlink -f "$(command -v nvcc)") || true
    for folder in "${CUDA_HOME:-}" "${nvcc%/bin/nvcc}" /usr/local/cuda "$toolkits/13"; do
        [ -n "$folder" ] && is_complete_toolkit "$folder" && break
    done
    [ "$folder" != "$toolkits/13" ] || need_wheels 13
    export CUDA_HOME=$folder PATH=$folder/bin:$PATH
}

generate_configure() {
    [ -x "$root/configure" ] || quietly autoreconf -i "$root"
}

configure_if_needed() {
    generate_configure
    mkdir -p "$build"
    cd "$build" || exit
    if [ ! -f Makefile ]; then
        say "configuring in $build"
        # By a relative name, since Automake refuses an absolute one that holds a space.
        quietly "$(realpath --relative-to=. "$root")/configure" --with-cuda="$CUDA_HOME" \
            ${CI:+--enable-werror}
    elif grep -qx 'CHECK_LIBS = *' Makefile && pkg-config --exists check; then
        quietly ./config.status --recheck
    fi
    quietly make built-sources
}

# Installs what a build needs and the script's PACKAGES, and configures unless that has been done.
need_build() {
    need_packages "${BUILD_PACKAGES[@]}" "${PACKAGES[@]}"
    need_toolkit
    locked "$root/src" configure_if_needed
}

# Copies the files of a release to a temporary folder, and goes there. Sets scratch and version.
# shellcheck disable=SC2034
enter_fresh_source() {
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    locked "$root/src" quietly run_make distdir distdir="$scratch/source"
    cd "$scratch/source" || exit
    version=$(./configure --version | sed -n '1s/.* //p')
}

run_make() {
    make -C "$build" -s --no-print-directory -j"$jobs" "$@"
}
