#!/bin/sh
# Installs what pip cannot, if it is missing: `redis` for the tests, or `openmp PYTHON` for LightGBM.
set -eu

case $1 in
redis)
    command -v redis-server >/dev/null && exit
    apt=redis-server dnf=redis brew=redis
    ;;
openmp)
    "$2" -c 'import ctypes; ctypes.CDLL("libgomp.so.1")' 2>/dev/null && exit
    brew list libomp >/dev/null 2>&1 && exit
    apt=libgomp1 dnf=libgomp brew=libomp
    ;;
esac

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
if command -v apt-get >/dev/null; then
    install="$sudo apt-get update -qq && $sudo apt-get install -y -qq --no-install-recommends $apt"
elif command -v dnf >/dev/null; then
    install="$sudo dnf install -y $dnf"
elif command -v brew >/dev/null; then
    install="brew install $brew"
else
    echo "Install $apt with your system's package manager, then run this again." >&2
    exit 1
fi

echo "$install"
DEBIAN_FRONTEND=noninteractive sh -c "$install" || {
    echo "That failed. Have an administrator run it, then run this again." >&2
    exit 1
}
