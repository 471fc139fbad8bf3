#!/bin/sh
# Boot Debian with no network and run in_guest.py there. $1 keeps the guest between runs; the rest go to pytest.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
work=$(cd "$1" && pwd)
shift
root=$work/root share=$work/share
export PYTHON="${PYTHON:-python3}"

[ -n "$(find "$root.done" -newer "$here/make-root.sh" 2>/dev/null)" ] || "$here/make-root.sh" "$root"
if [ -z "$(find "$work/fresh.img" -newer "$root.done" 2>/dev/null)" ]; then
    printf '/dev/vda / ext4 defaults 0 0\nshare /share 9p trans=virtio,version=9p2000.L,msize=512000 0 0\n' > "$root/etc/fstab"
    cat > "$root/etc/systemd/system/trial.service" <<'UNIT'
[Unit]
RequiresMountsFor=/share
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
ExecStart=/bin/sh /share/run.sh
[Install]
WantedBy=multi-user.target
UNIT
    systemctl --quiet --root "$root" enable trial
    rm -f "$work/fresh.img"
    mke2fs -q -t ext4 -d "$root" "$work/fresh.img" 3G
fi
# With KEEP_DISK=1 the last run's libraries stay installed, and the new wheel goes in as an update.
[ -n "${KEEP_DISK:-}" ] && [ -e "$work/disk.img" ] || cp --sparse=always "$work/fresh.img" "$work/disk.img"

"$here/../../systemd/make-bundle.sh" "$share/bundle" x86_64
"$PYTHON" "$here/film.py" "$share"
cp "$here/in_guest.py" "$here/rig.py" "$here/power.py" "$share"
rm -f "$share/status" "$share/report.txt" "$share/journal.txt" "$share/cut.json" "$share/installed"
cat > "$share/run.sh" <<RUN
cd /share
journalctl -f -n 0 -u sorter -o short-monotonic >> journal.txt &
python3 -B -m pytest -p no:cacheprovider -p power -v -s -x --tb=short in_guest.py $* >> report.txt 2>&1
echo \$? > status
RUN

# The guest's clock counts a nanosecond for each instruction, so its times do not depend on how busy this computer is.
while :; do
    timeout 3600 qemu-system-x86_64 -machine q35 -accel tcg -icount shift=0,sleep=off -cpu Nehalem -smp 1 -m 1536 -nic none \
        -display none -monitor none -no-reboot -serial "file:$work/console.log" \
        -kernel "$root"/boot/vmlinuz-* -initrd "$root"/boot/initrd.img-* \
        -append "root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off" \
        -drive "file=$work/disk.img,format=raw,if=virtio,cache=unsafe" \
        -virtfs "local,path=$share,mount_tag=share,security_model=none"
    [ -e "$share/cut.json" ] && [ ! -e "$share/status" ] || break
    printf 'POWER CUT\n' >> "$share/report.txt"
done
cat "$share/report.txt"
exit "$(cat "$share/status")"
