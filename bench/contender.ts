// The controllers under test, behind one interface.
import { rm } from 'node:fs/promises';
import { cleanEnvironment } from '../testkit/stack/child.js';
import { Daemon } from '../testkit/stack/daemon.js';
import type { Stack } from '../testkit/stack/index.js';
import { createLotse } from '../testkit/stack/lotse.js';
import { loopback, reservePort } from '../testkit/stack/ports.js';

export type Role = 'lotse' | 'release' | 'peer';

export interface Contender {
  role: Role;
  /** The heading of its column. */
  name: string;
  process: Daemon;
  /** Returns at once. `env` is laid over the common settings. */
  start: (env?: NodeJS.ProcessEnv) => Promise<void>;
  /** A second replica, with leader election. Returns at once. */
  startStandby: () => Promise<Daemon>;
  /** Stops it, and drops what it has stored. */
  reset: () => Promise<void>;
}

/** A built Lotse other than the working tree's. */
export interface Release {
  version: string;
  entry: string;
}

/** As in the Dockerfile. glibc reads them before any JavaScript runs. */
const allocator = { MALLOC_ARENA_MAX: '1', MALLOC_MMAP_THRESHOLD_: '131072' };

export function lotseOn({ lotse, dir }: Stack, release?: Release): Contender {
  return {
    role: release ? 'release' : 'lotse',
    name: release?.version ?? 'Lotse',
    process: lotse,
    start: (env = {}) => lotse.start({ entry: release?.entry, env: { ...allocator, ...env }, wait: false }),
    async startStandby() {
      const env = { HCLOUD_METRICS_ADDRESS: `${loopback}:${await reservePort()}` };
      const standby = await createLotse(dir, lotse, { entry: release?.entry, env, args: ['--leader-elect=true'] });
      await standby.start({ wait: false });
      return standby;
    },
    async reset() {
      await lotse.stop();
      await rm(lotse.env.LOTSE_STATE_DIR ?? '', { recursive: true, force: true });
    },
  };
}

/** The flags of HCCM's chart with networking on, and no port of its own. */
const peerFlags = [
  '--allow-untagged-cloud',
  '--cloud-provider=hcloud',
  '--feature-gates=CloudControllerManagerWatchBasedRoutesReconciliation=true',
  '--route-reconciliation-period=30s',
  '--webhook-secure-port=0',
  '--allocate-node-cidrs=true',
  '--cluster-cidr=10.244.0.0/16',
  '--secure-port=0',
];

class Peer extends Daemon {
  run(command: string, { sim, network, cluster, dir }: Stack, elects: boolean, env?: NodeJS.ProcessEnv): Promise<void> {
    return this.launch({
      command,
      args: [...peerFlags, `--leader-elect=${elects}`, `--kubeconfig=${cluster.kubeconfig}`],
      env: {
        ...cleanEnvironment(dir),
        HCLOUD_TOKEN: sim.token,
        HCLOUD_NETWORK: String(network.id),
        HCLOUD_LOAD_BALANCERS_LOCATION: 'fsn1',
        ...env,
        // Without these it would call Hetzner, the metadata address or Robot, or open a port.
        HCLOUD_ENDPOINT: sim.cloudUrl,
        HCLOUD_NETWORK_DISABLE_ATTACHED_CHECK: 'true',
        HCLOUD_METRICS_ENABLED: 'false',
        ROBOT_ENABLED: 'false',
      },
    });
  }
}

export function peerOn(stack: Stack, binary: string): Contender {
  const peer = new Peer('HCCM');
  return {
    role: 'peer',
    name: 'HCCM',
    process: peer,
    start: (env) => peer.run(binary, stack, false, env),
    async startStandby() {
      const standby = new Peer('HCCM');
      await standby.run(binary, stack, true);
      return standby;
    },
    reset: () => peer.close(),
  };
}
