# Installs the programs that the cluster tests run. It needs Debian, root and micromamba.
set -eu

packages=(iproute2 mariadb-server munge nftables postgresql slurm-client slurmctld slurmd slurmdbd)
if [ "$(dpkg --status "${packages[@]}" 2>/dev/null | grep -c 'ok installed')" != ${#packages[@]} ]; then
  # The tests start their own servers. This is how Debian is told to start none.
  policy=/usr/sbin/policy-rc.d
  if [ ! -e $policy ]; then
    trap 'rm $policy' EXIT
    printf '#!/bin/sh\nexit 101\n' >$policy
    chmod +x $policy
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}"
fi

if [ ! -x .venv/seaweedfs/bin/weed ]; then
  micromamba create --quiet --yes --prefix .venv/seaweedfs --channel conda-forge seaweedfs=4.18
fi
