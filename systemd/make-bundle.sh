#!/bin/sh
# Gather in the folder $1 all that install.sh needs with no network, on Raspberry Pi OS Bookworm and Trixie.
set -eu
bundle=$1
arch=${2:-aarch64}
python=${PYTHON:-python3}
here=$(dirname "$0")
mkdir -p "$bundle"
rm -f "$bundle"/sorter-*.whl
"$python" -m pip wheel --quiet --no-deps --wheel-dir "$bundle" "$here/.."
platforms=$(for glibc in 2014 _2_17 _2_24 _2_26 _2_27 _2_28 _2_31 _2_34; do echo "--platform manylinux${glibc}_$arch"; done)
# Each release's Python, with the NumPy that its picamera2 was built for.
for release in 3.11:1.24.2 3.13:2.2.4; do
    # shellcheck disable=SC2086
    "$python" -m pip download --quiet --only-binary :all: --python-version "${release%:*}" $platforms \
        --dest "$bundle/wheels" "$bundle"/sorter-*.whl "numpy==${release#*:}"
done
rm -f "$bundle"/wheels/sorter-*.whl
cp "$here/install.sh" "$bundle"
