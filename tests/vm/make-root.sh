#!/bin/sh
# Make the guest's file tree in $1: Debian 13, with what Raspberry Pi OS adds to it and three drivers that Debian omits.
# Needs root. Nothing is loaded into this computer's kernel.
set -eu
root=$1
workshop=$root.workshop
rm -rf "$root" "$workshop"

mmdebstrap --variant=apt --skip=cleanup/apt/lists \
    --essential-hook='mkdir -p "$1/etc/initramfs-tools/conf.d"' \
    --essential-hook='printf "MODULES=list\nCOMPRESS=gzip\n" > "$1/etc/initramfs-tools/conf.d/small"' \
    --include=systemd,systemd-sysv,udev,dbus,kmod,initramfs-tools,linux-image-amd64 \
    --include=python3,python3-venv,python3-numpy,python3-pytest,v4l-utils,device-tree-compiler \
    trixie "$root"
printf '%s\n' virtio_pci virtio_blk ext4 > "$root/etc/initramfs-tools/modules"
chroot "$root" update-initramfs -u
kernel=$(ls "$root/lib/modules")

# Compilers go in a copy, so that the guest has to install without them, as a user's machine does.
cp -a "$root" "$workshop"
python3 -m pip download --quiet --no-deps --no-binary lgpio lgpio==0.2.2.0 --dest "$workshop/tmp"
chroot "$workshop" sh -eu -s "$kernel" <<'BUILD'
apt-get install -qqy --no-install-recommends "linux-headers-$1" linux-source gcc make xz-utils swig python3-dev \
    python3-setuptools </dev/null >/dev/null
mkdir /tmp/drivers && cd /tmp/drivers
tar -xf /usr/src/linux-source-*.tar.xz --wildcards --transform 's|.*/||' \
    '*/drivers/pwm/pwm-pca9685.c' '*/drivers/gpio/gpio-sim.c' '*/drivers/gpio/gpiolib.h' '*/kernel/irq/irq_sim.c'
sed -i '1i #include <linux/module.h>
s/irq_to_desc(irqnum)/irq_data_to_desc(irq_get_irq_data(irqnum))/
$a MODULE_LICENSE("GPL");' irq_sim.c
echo 'obj-m := pwm-pca9685.o gpio-sim.o irq_sim.o' > Makefile
make -s -C "/lib/modules/$1/build" M="$PWD" modules
cd /tmp && tar -xf lgpio-*.tar.gz && cd lgpio-*/
PYPI=1 python3 setup.py -q build --build-lib /tmp/lgpio
BUILD
cp "$workshop"/tmp/drivers/*.ko "$root/lib/modules/$kernel/kernel/"
cp "$workshop"/tmp/lgpio/*lgpio* "$root/usr/lib/python3/dist-packages/"
rm -rf "$workshop" "$root/var/lib/apt/lists"
chroot "$root" depmod "$kernel"
chroot "$root" systemd-machine-id-setup
touch "$root.done"
