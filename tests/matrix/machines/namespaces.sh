#!/bin/sh
# Process 1 of a private host, in the folder that becomes its root. When it ends, all of the host does.
# Its cgroup namespace shows the engines only the cgroups that were made for it.
set -eu
root=$PWD
mount --bind "$root" "$root"
cd "$root"
mount -t proc proc proc
mount -t sysfs sysfs sys
mount --rbind /dev dev
mount -t tmpfs -o mode=755 tmpfs run
mount -t tmpfs -o mode=755 tmpfs sys/fs/cgroup
while IFS=: read -r _ controllers _; do
  folder=sys/fs/cgroup/${controllers#name=}
  case $controllers in
    '') mkdir "${folder}unified" && mount -t cgroup2 cgroup2 "${folder}unified" ;;
    name=*) mkdir "$folder" && mount -t cgroup -o "none,$controllers" cgroup "$folder" ;;
    *) mkdir "$folder" && mount -t cgroup -o "$controllers" cgroup "$folder" ;;
  esac
done </proc/self/cgroup
pivot_root . mnt
umount --lazy /mnt
mount --make-rshared /
touch /run/ready
while :; do
  sleep 3600 &
  wait
done
