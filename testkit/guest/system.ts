// The guest's operating system. It holds nothing of Lotse, so it is made once.
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { storedImage } from '../../scripts/image/bases.js';
import { exportImage } from '../../scripts/image/build.js';
import { cached, condaPrefix, debianSuite, run, slim } from '../../scripts/image/host.js';
import { catalog } from '../tools/catalog.js';
import { busyboxImage } from './addresses.js';

export interface System {
  /** The disk's files, with the kernel and the initrd. */
  root: string;
  disk: string;
  /** An OCI archive. */
  busybox: string;
  /** The folder with Kubernetes' programs. */
  programs: string;
}

const debianPackages = [
  ...['linux-image-cloud-amd64', 'initramfs-tools', 'kmod', 'busybox-static', 'mount'],
  ...['containerd', 'runc', 'containernetworking-plugins', 'iptables', 'iproute2'],
];

/** The rest of the boot is on the second disk, which each run makes afresh. */
const init = '#!/bin/sh\nmount /dev/vdb /data && exec sh /data/init.sh\n';

export function prepareSystem(): System {
  const server = catalog['kube-apiserver'].condaPackage;
  const programs = join(condaPrefix('kubernetes', [server, server.replace('server', 'client')]), 'bin');
  const dir = cached('guest', [debianSuite, debianPackages, init, programs], (partial) => {
    const root = join(partial, 'root');
    run('mmdebstrap', ['--variant=essential', ...slim, `--include=${debianPackages.join(',')}`, debianSuite, root]);
    for (const name of ['kubelet', 'kube-proxy']) cpSync(join(programs, name), join(root, 'usr/local/bin', name));
    writeFileSync(join(root, 'usr/local/bin/init'), init, { mode: 0o755 });
    // No resolver: neither the cluster's DNS nor any other.
    writeFileSync(join(root, 'etc/resolv.conf'), '');
    writeFileSync(join(root, 'etc/hosts'), '127.0.0.1 localhost\n');
    mkdirSync(join(root, 'data'));
    makeDisk(root, join(partial, 'disk.img'));

    const busybox = storedImage('busybox', 'scratch', debianSuite, (container) => {
      run('buildah', ['copy', '--quiet', container, join(root, 'usr/bin/busybox'), '/busybox']);
      run('buildah', ['config', '--entrypoint=["/busybox", "sleep", "inf"]', container]);
    });
    exportImage(busybox, join(partial, 'busybox.tar'), busyboxImage);
  });
  return { root: join(dir, 'root'), disk: join(dir, 'disk.img'), busybox: join(dir, 'busybox.tar'), programs };
}

/** The file is sparse. */
export function makeDisk(folder: string, file: string): void {
  writeFileSync(file, '');
  run('mke2fs', ['-q', '-t', 'ext4', '-O', '^has_journal', '-d', folder, file, '6G']);
}
