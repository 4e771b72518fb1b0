// The Node: a QEMU guest in software emulation.
import { appendFileSync, copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from '../../scripts/image/host.js';
import { Child } from '../stack/child.js';
import { clusterCIDR, gatewayIP, networkRange, nodeIP, nodeName, outsideIP, ports } from './addresses.js';
import { makeDisk, type System } from './system.js';

/** Unpacking an image takes minutes under emulation, so the guest's own containerd does it here, in a chroot. */
const importImages = `
  root=$1 data=$2
  shift 2
  mount --bind "$data" "$root/data"
  mount --rbind /dev "$root/dev"
  mount -t proc proc "$root/proc"
  mount -t tmpfs tmpfs "$root/run"
  mount -t tmpfs tmpfs "$root/tmp"
  echo 'version = 2
    disabled_plugins = ["io.containerd.grpc.v1.cri"]' >"$root/run/containerd.toml"
  chroot "$root" containerd --config=/run/containerd.toml --root=/data/containerd --log-level=error &
  for archive; do chroot "$root" ctr --namespace=k8s.io images import - <"$archive"; done
  kill $! && wait`;

export interface MachineOptions {
  system: System;
  cpus: string;
  /** OCI archives. */
  images: string[];
  /** Further files for /data, by name. */
  files: Record<string, string>;
  scratch: string;
  consoleLog: string;
}

export function bootMachine({ system, cpus, images, files, scratch, consoleLog }: MachineOptions): Child {
  const data = join(scratch, 'data');
  mkdirSync(data);
  for (const name of ['init.sh', 'containerd.toml', 'kubelet.yaml'])
    copyFileSync(new URL(name, import.meta.url), join(data, name));
  const addresses = `NODE_NAME=${nodeName} NODE_IP=${nodeIP} GATEWAY_IP=${gatewayIP} CLUSTER_CIDR=${clusterCIDR}\n`;
  for (const [name, text] of Object.entries({ ...files, 'addresses.env': addresses }))
    writeFileSync(join(data, name), text);
  run('unshare', ['--mount', '--pid', '--fork', 'sh', '-ec', importImages, 'sh', system.root, data, ...images]);
  const dataDisk = join(scratch, 'data.img');
  makeDisk(data, dataDisk);

  const network = [
    `user,id=net,restrict=on,ipv6=off,net=${networkRange},host=${gatewayIP},dns=10.0.0.3,dhcpstart=10.0.0.100`,
    ...[ports.kubelet, ports.nodePort].map((port) => `hostfwd=tcp:${nodeIP}:${port}-${nodeIP}:${port}`),
    // Without a command, QEMU would forward a single connection.
    ...[ports.apiServer, ports.hetzner].map(
      (port) => `guestfwd=tcp:${outsideIP}:${port}-cmd:socat -lf /dev/null - TCP:${outsideIP}:${port}`,
    ),
  ];
  const kernelArgs = 'root=/dev/vda rw init=/usr/local/bin/init console=ttyS0 quiet panic=-1 net.ifnames=0';
  const args = [
    ...['-nodefaults', '-no-reboot', '-display', 'none', '-serial', 'stdio'],
    ...['-accel', 'tcg,thread=multi', '-cpu', 'Westmere', '-smp', cpus, '-m', '3G'],
    ...['-kernel', join(system.root, 'vmlinuz'), '-initrd', join(system.root, 'initrd.img')],
    // These three defences cost much under emulation, and the guest has nothing to defend.
    ...['-append', `${kernelArgs} mitigations=off init_on_alloc=0 apparmor=0`],
    ...[system.disk, dataDisk].flatMap((disk) => ['-drive', `file=${disk},format=raw,if=virtio,snapshot=on`]),
    ...['-netdev', network.join(','), '-device', 'virtio-net-pci,netdev=net,romfile=', '-device', 'virtio-rng-pci'],
  ];
  const env = { PATH: process.env.PATH, TMPDIR: scratch };
  return new Child({ command: 'qemu-system-x86_64', args, env }, (text) => appendFileSync(consoleLog, text));
}
