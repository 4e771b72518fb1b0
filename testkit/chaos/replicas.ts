import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer, type Server } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { Client, Connection } from '@temporalio/client';
import { waitFor, type Stack } from '../stack/index.js';
import { createLotse, type Lotse, type LotseSettings } from '../stack/lotse.js';
import { loopback, reservePort } from '../stack/ports.js';
import type { TcpProxy } from '../stack/proxy.js';
import { WallClock } from './clock.js';
import type { Entry } from './rules/record.js';

const election = [
  '--leader-elect=true',
  '--leader-elect-lease-duration=5s',
  '--leader-elect-renew-deadline=4500ms',
  '--leader-elect-retry-period=500ms',
];

/** One of two Lotse processes, which is started again whenever it ends, as a kubelet would. */
export class Replica {
  /** To the Cloud API. Both replicas have one token, so the simulator cannot tell them apart. */
  writesSent = 0;
  /** From the API server, by a fault that is still under way. */
  isCutOff = false;
  private isRetired = false;
  private mayRestart?: Promise<unknown>;
  /** The log of the current run begins here. */
  private logStart = 0;

  private constructor(
    readonly process: Lotse,
    /** The program that it runs, unless that is the one in dist/. */
    readonly entry: string | undefined,
    readonly clock: WallClock,
    private readonly kubeconfig: string,
    /** Its way to the API server. */
    readonly link: TcpProxy,
    private readonly tap: Server,
    cloudPort: number,
  ) {
    tap.on('connection', (client) => {
      pipeline(client, connect({ port: cloudPort, host: loopback, noDelay: true }), client, () => client.destroy());
      client.on('data', (chunk: Buffer) => {
        if (/^(POST|PUT|DELETE) /.test(chunk.toString('latin1', 0, 7))) this.writesSent++;
      });
    });
  }

  /** As in the chart, each has a state directory of its own, which outlasts the process. */
  static async create(stack: Stack, name: string, settings: LotseSettings): Promise<Replica> {
    const link = await stack.proxy(stack.cluster.port);
    const kubeconfig = await stack.cluster.writeKubeconfig({ port: link.port, serviceAccount: stack.serviceAccount });
    const [tap, tapPort] = [createServer({ noDelay: true }), await reservePort()];
    await once(tap.listen(tapPort, loopback), 'listening');
    const { env, args } = stack.lotse;
    const clock = await WallClock.create(join(stack.dir, `${name}.clock`));
    const own: LotseSettings = {
      adapt: (launch) => ({ ...launch, args: [clock.nodeFlag, ...launch.args] }),
      env: {
        HCLOUD_TOKEN: undefined,
        HCLOUD_TOKEN_FILE: join(stack.dir, `${name}.token`),
        HCLOUD_ENDPOINT: `http://${loopback}:${tapPort}/v1`,
        HCLOUD_METRICS_ADDRESS: `${loopback}:${await reservePort()}`,
        LOTSE_STATE_DIR: join(stack.dir, name),
        LOTSE_TEMPORAL_PORT: String(await reservePort()),
        LOTSE_TEMPORAL_UI_PORT: '0',
      },
      args: [`--kubeconfig=${kubeconfig}`, ...election],
    };
    const lotse = await createLotse(stack.dir, { env, args }, own, settings);
    const replica = new Replica(
      lotse,
      settings.entry,
      clock,
      kubeconfig,
      link,
      tap,
      Number(new URL(stack.sim.cloudUrl).port),
    );
    replica.giveToken(stack.sim.token);
    return replica;
  }

  get leads(): boolean {
    return this.process.running && this.log.includes('"Leading"');
  }

  /** Of the current run. */
  get log(): string {
    return this.process.output.slice(this.logStart);
  }

  get stateDir(): string {
    return this.process.env.LOTSE_STATE_DIR ?? '';
  }

  /** Of its embedded Temporal. */
  get serverPid(): number {
    const pid = [...this.log.matchAll(/"serverPid":(\d+)/g)].at(-1)?.[1];
    if (!pid) throw new Error('The leader has not started a Temporal');
    return Number(pid);
  }

  /** Runs until `retire`. `onCrash` hears of every exit but those by a signal or a lost Lease. */
  async supervise(onCrash: (log: string) => void): Promise<void> {
    while (!this.isRetired) {
      this.logStart = this.process.output.length;
      await this.process.start({ wait: false });
      const code = await this.process.exited();
      if (code && !this.log.includes('"The Lease is lost"')) onCrash(this.process.tail(5));
      await this.mayRestart;
    }
  }

  giveToken(token: string): void {
    writeFileSync(this.process.env.HCLOUD_TOKEN_FILE ?? '', token);
  }

  /** Stays down until another leads, for it can restart before a standby's next try and win the Lease again. */
  async handOver(replicas: Replica[]): Promise<void> {
    const successor = leaderOf(replicas.filter((other) => other !== this));
    await Promise.all([this.stopUntil(successor), successor]);
  }

  /** Resolves once the process has ended. */
  async stopUntil(restart: Promise<unknown>): Promise<void> {
    this.mayRestart = restart.catch(() => undefined);
    this.process.signal('SIGTERM');
    await this.process.exited();
  }

  /** What `lotse history` finds in Kubernetes. */
  async history(): Promise<Entry[]> {
    const { code, stdout, stderr } = await this.process.exec(['history', '--json'], { KUBECONFIG: this.kubeconfig });
    if (code !== 0) throw new Error(`lotse history failed: ${stderr}`);
    return JSON.parse(stdout) as Entry[];
  }

  async askTemporal<T>(question: (client: Client) => Promise<T>): Promise<T> {
    const connection = Connection.lazy({ address: this.temporalAddress, channelArgs: { 'grpc.enable_http_proxy': 0 } });
    const client = new Client({ connection });
    return client.withDeadline(Date.now() + 5000, () => question(client)).finally(() => connection.close());
  }

  async retire(): Promise<void> {
    this.isRetired = true;
    await this.process.close();
    this.tap.close();
  }

  private get temporalAddress(): string {
    return this.process.env.TEMPORAL_ADDRESS ?? readFileSync(join(this.stateDir, 'address'), 'utf8');
  }
}

export function leaderOf(replicas: Replica[]): Promise<Replica> {
  return waitFor('a replica to lead', () => replicas.find(({ leads }) => leads));
}
