import { waitFor, type Stack } from '../stack/index.js';
import { createLotse, type Lotse } from '../stack/lotse.js';
import { loopback, reservePort } from '../stack/ports.js';
import type { TcpProxy } from '../stack/proxy.js';

const election = [
  '--leader-elect=true',
  '--leader-elect-lease-duration=4s',
  '--leader-elect-renew-deadline=3s',
  '--leader-elect-retry-period=500ms',
];

/** One of two Lotse processes, which is started again whenever it ends, as a kubelet would. */
export class Replica {
  private isRetired = false;
  /** The log of the current run begins here. */
  private logStart = 0;

  private constructor(
    readonly process: Lotse,
    /** Its way to the API server. */
    readonly link: TcpProxy,
  ) {}

  static async create(stack: Stack, entry?: string): Promise<Replica> {
    const link = await stack.proxy(stack.cluster.port);
    const kubeconfig = await stack.cluster.writeKubeconfig({ port: link.port, serviceAccount: stack.serviceAccount });
    const { env, args } = stack.lotse;
    const own = {
      env: { HCLOUD_METRICS_ADDRESS: `${loopback}:${await reservePort()}` },
      args: [`--kubeconfig=${kubeconfig}`, ...election],
    };
    return new Replica(await createLotse(stack.dir, { entry, env, args }, own), link);
  }

  get leads(): boolean {
    return this.process.running && this.hasLogged('Leading');
  }

  /** Runs until `retire`. `onCrash` hears of every exit but those by a signal or a lost Lease. */
  async supervise(onCrash: (log: string) => void): Promise<void> {
    while (!this.isRetired) {
      this.logStart = this.process.output.length;
      await this.process.start({ wait: false });
      const code = await this.process.exited();
      if (code && !this.hasLogged('The Lease is lost')) onCrash(this.process.tail(5));
    }
  }

  async retire(): Promise<void> {
    this.isRetired = true;
    await this.process.close();
  }

  private hasLogged(message: string): boolean {
    return this.process.output.includes(`"${message}"`, this.logStart);
  }
}

export function leaderOf(replicas: Replica[]): Promise<Replica> {
  return waitFor('a replica to lead', () => replicas.find(({ leads }) => leads));
}
