#!/bin/sh
# Follow docs/installing.md from a clone, in a throwaway Debian $1 (bookworm or trixie). Nothing is booted.
set -eu
project=$(cd "$(dirname "$0")/../.." && pwd)
export project steps='
cd /home/pi/sorter
systemd/install.sh
config=/var/lib/sorter/config/sorter.yaml
echo "# Mine." >> $config
cp /boot/firmware/config.txt /tmp/installed.txt
systemd/install.sh
cmp /boot/firmware/config.txt /tmp/installed.txt
grep -q "^# Mine" $config
grep -q "^dtoverlay=sorter-pwm" /boot/firmware/config.txt
systemctl is-enabled sorter
systemd-analyze verify sorter.service
cd / && rm -r /home/pi
runuser -u sorter -- sorter demo --seconds 12 | grep "Accepted [1-9]"
/opt/sorter/bin/python -c "import numpy; assert numpy.__file__.startswith(\"/usr/lib/\")"
'
# The boot folder stands in for Raspberry Pi OS.
mmdebstrap --variant=apt --format=null --include=systemd,python3-venv,python3-numpy,device-tree-compiler,ca-certificates \
    --customize-hook='git clone --quiet "$project" "$1/home/pi/sorter"' \
    --customize-hook='cp /etc/ssl/certs/ca-certificates.crt "$1/etc/ssl/certs/"' \
    --customize-hook='mkdir -p "$1/boot/firmware" && echo "[all]" > "$1/boot/firmware/config.txt"' \
    --customize-hook='chroot "$1" env SYSTEMD_OFFLINE=1 PATH=/usr/local/bin:/usr/sbin:/usr/bin sh -eux -c "$steps"' \
    "$1" </dev/null
