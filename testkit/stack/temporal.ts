import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { findTool } from '../tools/find.js';
import { cleanEnvironment, goEnvironment, runToEnd, type Launch, type Outcome } from './child.js';
import { Server } from './daemon.js';
import { loopback, reservePort } from './ports.js';
import { withTeardown } from './teardown.js';
import { createTempDir, type TempDir } from './temp-dir.js';

export interface TemporalOptions {
  /** Serve the web UI. */
  ui?: boolean;
  /** Further flags for `temporal server start-dev`, such as `--search-attribute`. */
  args?: string[];
}

interface Site {
  binary: string;
  dir: TempDir;
  port: number;
  uiPort: number | undefined;
}

const flags = [
  '--dynamic-config-value=frontend.enableServerVersionCheck=false',
  // The pragmas decide throughput, and the values after them latency.
  '--sqlite-pragma=journal_mode=WAL',
  '--sqlite-pragma=synchronous=NORMAL',
  '--dynamic-config-value=system.enableActivityEagerExecution=true',
  '--dynamic-config-value=history.transferProcessorMaxPollRPS=1000',
  '--dynamic-config-value=matching.numTaskqueueReadPartitions=1',
  '--dynamic-config-value=matching.numTaskqueueWritePartitions=1',
];

const databaseDir = (site: Site): string => join(site.dir.path, 'database');

/** A Temporal dev server whose database survives `kill` and `restart`. */
export class Temporal extends Server {
  readonly port: number;
  readonly address: string;
  readonly uiUrl: string | undefined;
  /** For the namespace `default`. It reconnects by itself after a restart. */
  readonly client: Client;

  constructor(
    private readonly site: Site,
    extraArgs: string[],
  ) {
    const address = `${loopback}:${site.port}`;
    super('Temporal', serverLaunch(site, extraArgs), () => servesNamespace(address));
    this.port = site.port;
    this.address = address;
    this.uiUrl = site.uiPort === undefined ? undefined : `http://${loopback}:${site.uiPort}`;
    this.client = new Client({ connection: connect(address) });
  }

  override async start(): Promise<void> {
    await mkdir(databaseDir(this.site), { recursive: true });
    await super.start();
  }

  /** `kill -9`, then start with an empty database. */
  async wipe(): Promise<void> {
    await this.kill();
    await rm(databaseDir(this.site), { recursive: true, force: true });
    await this.start();
  }

  /** Runs the `temporal` command against this server. */
  cli(args: string[]): Promise<Outcome> {
    const env = { ...cleanEnvironment(this.site.dir.path), TEMPORAL_ADDRESS: this.address };
    return runToEnd({ command: this.site.binary, args, env });
  }

  override async close(): Promise<void> {
    await super.close();
    await this.client.connection.close();
    await this.site.dir.remove();
  }
}

export function startTemporal({ ui = false, args = [] }: TemporalOptions = {}): Promise<Temporal> {
  return withTeardown(async (teardown) => {
    const site = {
      binary: await findTool('temporal'),
      port: await reservePort(),
      uiPort: ui ? await reservePort() : undefined,
      dir: await createTempDir('temporal'),
    };
    const temporal = new Temporal(site, args);
    teardown.add(() => temporal.close());
    await temporal.start();
    return temporal;
  });
}

function serverLaunch(site: Site, extraArgs: string[]): Launch {
  return {
    command: site.binary,
    args: [
      'server',
      'start-dev',
      `--ip=${loopback}`,
      `--port=${site.port}`,
      site.uiPort === undefined ? '--headless' : `--ui-port=${site.uiPort}`,
      `--db-filename=${join(databaseDir(site), 'temporal.db')}`,
      ...flags,
      ...extraArgs,
    ],
    env: { ...goEnvironment(site.dir.path), TEMPORAL_VERSION_CHECK_DISABLED: '1' },
  };
}

function connect(address: string, interceptors?: []): Connection {
  const channelArgs = {
    'grpc.enable_http_proxy': 0,
    'grpc.initial_reconnect_backoff_ms': 50,
    'grpc.max_reconnect_backoff_ms': 200,
  };
  return Connection.lazy({ address, channelArgs, interceptors });
}

async function servesNamespace(address: string): Promise<boolean> {
  // No interceptors means no retries, whose back-off would hide the moment that the server is up.
  const connection = connect(address, []);
  try {
    await connection.withDeadline(Date.now() + 5_000, () =>
      connection.workflowService.countWorkflowExecutions({ namespace: 'default' }),
    );
    return true;
  } finally {
    await connection.close();
  }
}
