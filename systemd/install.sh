#!/bin/sh
# Install or update sorter in /opt/sorter and set up its service. Config, models and records are kept.
# In a clone this needs a network. In a bundle from `make bundle` it does not.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
[ "$(id -u)" = 0 ] || { echo "Error: this needs root. Run it with sudo." >&2; exit 2; }
umask 022

if [ -d "$here/wheels" ]; then
    set -- --no-index --find-links "$here/wheels" "$here"/sorter-*.whl
else
    set -- "$here/.."
fi
# picamera2 and lgpio come from apt, and picamera2 works only with the NumPy that it was built for.
numpy=$(/usr/bin/python3 -I -c 'import numpy; print("numpy==" + numpy.__version__)' 2>/dev/null || echo numpy)
/usr/bin/python3 -m venv --system-site-packages /opt/sorter
/opt/sorter/bin/pip install --quiet "$@" "$numpy"
/opt/sorter/bin/pip install --quiet --force-reinstall --no-deps "$@" # even if the version number is the same
ln -sf /opt/sorter/bin/sorter /usr/local/bin/sorter
/opt/sorter/bin/sorter install-service
