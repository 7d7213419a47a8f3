# A host's first process. It runs in new namespaces, so no other host sees these mounts.
set -eu
name=$1 disk=$2 shared=$3 checkout=$4

hostname "$name"
mount --bind "$disk/mnt/etc/hosts" /etc/hosts

cd "$disk"
mkdir -p tmp run/munge
chmod 1777 tmp
mount --bind --mkdir "$shared" mnt/shared
# Every host has the same nnexp, even if that lies in one of the folders that are replaced below.
mount --bind --mkdir "$checkout" ".$checkout"
for folder in mnt run tmp; do
  mount --rbind --no-canonicalize "$folder" "/$folder"
done

echo booted
# With SIGCHLD ignored, the kernel clears away the orphans that this process inherits.
exec env --ignore-signal=CHLD cat
