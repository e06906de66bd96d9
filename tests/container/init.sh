#!/bin/bash
# The guest's first process: start SLURM, run the steps as an ordinary user, and switch off.
set -eu
trap 'sync; echo o >/proc/sysrq-trigger; sleep 60' EXIT
export PATH=/usr/sbin:/usr/bin

modprobe -a fuse overlay
chmod 666 /dev/fuse
ln -sfn /proc/self/fd /dev/fd
mount --mkdir -t tmpfs shm /dev/shm
mount -t tmpfs cgroup /sys/fs/cgroup
mount --mkdir -t cgroup -o none,name=systemd cgroup /sys/fs/cgroup/systemd
for controller in freezer memory cpuset devices; do
    mount --mkdir -t cgroup -o $controller cgroup /sys/fs/cgroup/$controller
done

hostname node
echo '127.0.0.1 localhost node' >/etc/hosts
ip link set lo up
ip address add 127.0.0.2/8 dev lo # with 127.0.0.1 alone, SLURM resolves no name

cp /mnt/slurm.conf /etc/slurm
echo 'Name=gpu File=/dev/null' >/etc/slurm/gres.conf
mkdir -p /run/slurmctld /var/spool/slurmd
install -d -o munge /run/munge
runuser -u munge munged
slurmctld
slurmd
timeout 60 sh -c 'until sinfo --noheader | grep -qw idle; do sleep 1; done' || { tail /var/log/slurm/*; exit 1; }

runuser --login user --shell /bin/bash --command '
    rm -rf project && mkdir project && cd project && tar -xf /mnt/project.tar && xargs bash tests/container/steps.sh </mnt/steps'
