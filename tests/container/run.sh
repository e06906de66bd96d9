#!/bin/bash
# Run steps.sh on a one-node cluster in QEMU, for machines that may not start containers themselves.
# It needs root on x86-64 Debian, micromamba to install Apptainer in /opt/apptainer, and a pip that finds torch's CPU build:
#
#   apt-get install debootstrap e2fsprogs qemu-system-x86
#   PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu make test-container
#
# The steps are build, headline, requeue and cancel. The node and the built image are kept in $VLBIAS_NODE, by default
# ~/.cache/vlbias-node, so STEPS='requeue cancel' runs those alone, on the checkout's code as it is now.
set -euo pipefail
cd "$(dirname "$0")/../.."

work=${VLBIAS_NODE:-$HOME/.cache/vlbias-node}
share=$work/share # the guest's /mnt
apptainer=/opt/apptainer

# keep PATH FUNCTION. The function makes PATH under another name, so that a half-made one is never taken for done.
keep() {
    [[ -e $1 ]] && return
    echo "Making $1"
    rm -rf "$1.new"
    "$2" "$1.new"
    mv "$1.new" "$1"
}

debian() {
    debootstrap --variant=minbase --include=python3-venv bookworm "$1"
    rm "$1"/var/cache/apt/archives/*.deb
}

# In place of Docker Hub's Python 3.11, with a pip that installs from /wheels.
base_image() {
    local root=$work/base
    rm -rf "$root"
    cp -a "$work/debian" "$root"
    chroot "$root" python3 -m venv /usr/local
    mkdir "$root/wheels"
    printf '[install]\nno-index = true\nfind-links = /wheels\ncompile = false\n' >"$root/etc/pip.conf"
    rm -rf "${root:?}"/dev/* "$root"/var/lib/apt/lists/*
    PATH=$PATH:$apptainer/bin apptainer build --mksquashfs-args '-comp lz4 -all-root' "$1" "$root"
    rm -rf "$root"
}

node() {
    cp -a "$work/debian" "$1"
    chroot "$1" apt-get update
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$1/usr/sbin/policy-rc.d" # start no daemon on this machine
    DEBIAN_FRONTEND=noninteractive chroot "$1" apt-get install -y --no-install-recommends \
        linux-image-amd64 zstd iproute2 jq munge slurmctld slurmd slurm-client
    # Without subordinate ids, as on most clusters.
    chroot "$1" useradd --create-home -K SUB_UID_COUNT=0 -K SUB_GID_COUNT=0 user
    cp -a "$apptainer" "$1$apptainer"
    install /dev/stdin "$1/init" <<'INIT'
#!/bin/sh
modprobe -a 9pnet_virtio 9p && mount -t 9p -o ro,cache=loose,msize=512000 share /mnt && exec bash /mnt/init.sh
INIT
}

disk() { mke2fs -q -t ext4 -d "$work/node" "$1" 12G; }

inputs() {
    .venv/bin/python - "$1" <<'PYTHON'
import pathlib, shutil, sys
from tests import made_up, tiny

folder = pathlib.Path(sys.argv[1])
made_up.close_ended(folder / "data", images=2, subsets=["base"])
shutil.copytree(tiny.checkpoint("gemma3"), folder / "gemma3")
PYTHON
    chmod -R a+rX "$1"
}

wheels() {
    .venv/bin/python -m pip wheel --quiet --wheel-dir "$1" --constraint requirements.lock \
        "$(grep '^torch==' requirements.lock)+cpu" setuptools "$work/project[debias,heic,open-ended,openai]"
    rm "$1"/vlbias_harness-*
}

if ((EUID)) || ! hash debootstrap mke2fs qemu-system-x86_64; then
    echo "This needs root, and: apt-get install debootstrap e2fsprogs qemu-system-x86" >&2
    exit 2
fi
[[ -d $apptainer ]] || micromamba create -q -y -p $apptainer -c conda-forge apptainer=1.4.5

rm -rf "$work/project"
mkdir -p "$share" "$work/project"
git ls-files -z --cached --others --exclude-standard | tar --null -T - --ignore-failed-read -cf "$share/project.tar"
tar -xf "$share/project.tar" -C "$work/project"
cp tests/container/{init.sh,slurm.conf} "$share"
echo "$@" >"$share/steps"

wheels=wheels-$(cat pyproject.toml requirements.lock | cksum | cut -d' ' -f1)
keep "$work/debian" debian
keep "$share/$wheels" wheels
ln -sfn "$wheels" "$share/wheels"
keep "$share/inputs" inputs
keep "$share/base.sif" base_image
keep "$work/node" node
keep "$work/disk" disk

# The oldest CPU that NumPy accepts. Later ones copy memory with instructions that are slow to emulate.
timeout --foreground 4h qemu-system-x86_64 -accel tcg,thread=multi -cpu Nehalem -smp 2 -m 6G \
    -nic none -display none -serial stdio -no-reboot \
    -drive "file=$work/disk,format=raw,if=virtio,cache=unsafe" \
    -virtfs "local,path=$share,mount_tag=share,security_model=none,readonly=on" \
    -kernel "$work/node/vmlinuz" -initrd "$work/node/initrd.img" \
    -append 'root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off init=/init' \
    </dev/null | tee "$work/console.log"
grep -q '^Every step passed' "$work/console.log"
