#!/bin/sh
# Installs the programs that the slow tests run, if they are missing. Those that are not the system's go into FOLDER/bin.
set -eu
folder=$(realpath -m "$1")
PATH=$folder/bin:$PATH

# Each argument is PROGRAM=PACKAGE. Prints the packages whose programs are missing.
missing() {
    for pair in "$@"; do
        command -v "${pair%=*}" >/dev/null || printf '%s ' "${pair#*=}"
    done
}

conda=$(missing docker-compose=docker-compose grpcurl=grpcurl kustomize=kustomize weed=seaweedfs)
if [ -n "$conda" ]; then
    command -v micromamba >/dev/null || {
        echo "Install micromamba, or put these on the PATH yourself: $conda" >&2
        exit 1
    }
    [ -d "$folder/conda-meta" ] && action=install || action=create
    micromamba "$action" --yes --quiet --prefix "$folder" --override-channels --channel conda-forge $conda
fi

debian=$(missing chromium=chromium haproxy=haproxy node=nodejs npm=npm wget=wget)
ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || debian="$debian$(missing initdb=postgresql)"
prometheus=$(missing prometheus=prometheus promtool=prometheus)
[ -n "$debian$prometheus" ] || exit 0
[ "$(id -u)" = 0 ] && sudo= || sudo=sudo
$sudo apt-get update -qq
[ -z "$debian" ] || $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $debian

# Unpacked, because installing it would start a server on every interface.
if [ -n "$prometheus" ]; then
    mkdir -p "$folder/bin" "$folder/prometheus"
    cd "$folder/prometheus"
    apt-get download -qq prometheus
    dpkg-deb --extract prometheus_*.deb .
    ln -sf "$PWD/usr/bin/prometheus" "$PWD/usr/bin/promtool" "$folder/bin"
fi
