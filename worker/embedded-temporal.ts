import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, constants } from 'node:fs';
import type { Server } from 'node:http';
import { createServer, type AddressInfo } from 'node:net';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Logger } from 'pino';
import { messageOf } from '../lib/errors.js';
import { monotonicNow, pause, SECOND } from '../lib/time.js';
import { TUNING_FLAGS, TUNING_VARIABLES } from './embedded-tuning.js';
import { serveUi } from './embedded-ui.js';
import type { TemporalSettings } from './settings/temporal.js';
import { prepareStateDir, setAside } from './state-dir.js';

const HOST = '127.0.0.1';

/** Runs its arguments in place of the shell, and kills their process group once stdin closes: at our end, however we end. */
const TETHER = 'exec 3<&0; (read _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@"';

/** Whole phrases of SQLite's, for the server's complaints also name workflows, and a Service may be called "malformed". */
const DAMAGE =
  /image is malformed|malformed (database|JSON)|not a database|no such (table|column)|SQLITE_CORRUPT|SQLITE_NOTADB/i;
/** SQLite's words. The server goes on answering, but no workflow moves. */
const UNWRITABLE = /database or disk is full|disk I\/O error/i;
const STORAGE_FAULT = /sql|database|schema|persistence/i;

/** The error, if the server's program is needed and missing. */
export function checkProgram({ address, embedded: { program } }: TemporalSettings): string[] {
  const paths = program.includes('/')
    ? [program]
    : (process.env.PATH ?? '').split(delimiter).map((dir) => join(dir, program));
  if (address !== undefined || paths.some(isExecutable)) return [];
  return [
    `LOTSE_TEMPORAL_BIN is ${JSON.stringify(program)}, which is no program here: install Temporal's CLI, or set TEMPORAL_ADDRESS`,
  ];
}

/** One process of the server. */
export interface ServerRun {
  exited: AbortSignal;
  end: () => void;
}

/** Temporal's single-process server as a supervised child. Losing its database costs history, never a Node. */
export class EmbeddedTemporal {
  current?: ServerRun;
  private database?: string;
  private ui?: Server;
  /** Where the server itself serves the UI, behind `ui`. */
  private innerUiPort?: number;

  private constructor(
    private readonly settings: TemporalSettings,
    private readonly port: number,
    readonly log: Logger,
  ) {}

  /** A port that is taken may be a stranger's Temporal, so it is never used. */
  static async prepare(settings: TemporalSettings, parent: Logger): Promise<EmbeddedTemporal> {
    const log = parent.child({ component: 'temporal-server' });
    const { port: wanted, stateDir } = settings.embedded;
    const port = (await freePort(wanted)) ?? (await freePort(0)) ?? wanted;
    if (port !== wanted) log.warn({ port }, `Port ${wanted} is taken, so the embedded Temporal uses another`);
    const server = new EmbeddedTemporal(settings, port, log);
    try {
      server.database = prepareStateDir(stateDir, server.address);
    } catch (error) {
      log.warn(
        { error: messageOf(error) },
        `LOTSE_STATE_DIR ${stateDir} cannot be written, so Temporal keeps its state in memory`,
      );
    }
    return server;
  }

  get address(): string {
    return `${HOST}:${this.port}`;
  }

  async run(stop: AbortSignal): Promise<void> {
    this.ui = await this.openUi();
    let storageFaults = 0;
    for (let failures = 0; !stop.aborted; failures++) {
      const startedAt = monotonicNow();
      const { output, wasKilled } = await this.runOnce(stop);
      if (stop.reason !== undefined) break;
      this.log.warn('The embedded Temporal has stopped, and is started again');
      const hasRun = monotonicNow() - startedAt > 30 * SECOND;
      if (hasRun) failures = storageFaults = 0;
      const hasRefusedToStart = !hasRun && !wasKilled && STORAGE_FAULT.test(output);
      if (UNWRITABLE.test(output)) this.useMemory('its disk is full, or fails');
      else if (DAMAGE.test(output) || hasRefusedToStart) this.giveUpDatabase(++storageFaults);
      await pause(Math.min(100 * 2 ** failures, 10 * SECOND), stop);
    }
    this.ui?.close();
  }

  private async openUi(): Promise<Server | undefined> {
    const { uiPort } = this.settings.embedded;
    if (uiPort === 0) return undefined;
    try {
      const ui = await serveUi(HOST, uiPort, () => this.innerUiPort);
      this.log.info(`The Temporal UI is at http://${HOST}:${uiPort}`);
      return ui;
    } catch {
      this.log.warn(`Port ${uiPort} is taken, so there is no Temporal UI: set LOTSE_TEMPORAL_UI_PORT`);
      return undefined;
    }
  }

  private giveUpDatabase(faults: number): void {
    if (this.database === undefined) return;
    try {
      if (faults > 1) throw new Error('a new database failed too');
      setAside(this.database);
      this.log.warn(`Temporal's database is damaged, and is set aside as ${this.database}.damaged`);
    } catch (error) {
      this.useMemory(messageOf(error));
    }
  }

  /** Until Lotse's next start, which tries the directory again. */
  private useMemory(error: string): void {
    this.database = undefined;
    this.log.warn({ error }, 'LOTSE_STATE_DIR cannot hold a database, so Temporal keeps its state in memory');
  }

  private async serverArgs(): Promise<string[]> {
    const { namespace } = this.settings;
    this.innerUiPort = this.ui && (await freePort(0));
    return [
      ...[
        'server',
        'start-dev',
        `--ip=${HOST}`,
        `--port=${this.port}`,
        `--namespace=${namespace}`,
        '--log-level=error',
      ],
      ...(this.innerUiPort ? [`--ui-port=${this.innerUiPort}`] : ['--headless']),
      ...(this.database ? ['--db-filename', this.database] : []),
      ...TUNING_FLAGS,
    ];
  }

  /** `output` is the end of the server's complaints. */
  private async runOnce(stop: AbortSignal): Promise<{ output: string; wasKilled: boolean }> {
    const { embedded } = this.settings;
    const args = await this.serverArgs();
    // The child gets none of our secrets.
    const env = {
      PATH: process.env.PATH,
      // It needs both under a UID that is not in /etc/passwd, as in a pod, and fails on a HOME that it may not read.
      USER: 'lotse',
      // Not even root can create this one.
      HOME: '/proc/nonexistent',
      TEMPORAL_VERSION_CHECK_DISABLED: '1',
      ...TUNING_VARIABLES,
    };
    const child = spawn('/bin/sh', ['-c', TETHER, 'sh', embedded.program, ...args], {
      env,
      detached: true,
      stdio: ['pipe', 'ignore', 'pipe'],
    });
    const end = (): void => void child.stdin.destroy();
    stop.addEventListener('abort', end);
    if (stop.aborted) end();

    let output = '';
    createInterface({ input: child.stderr }).on('line', (line) => {
      // Once it has been ended, a flood of errors must not push the reason out.
      if (!child.stdin.destroyed) output = `${output}\n${line}`.slice(-4000);
      this.log.warn(line.slice(0, 1000));
      if (DAMAGE.test(line) || UNWRITABLE.test(line)) end();
    });
    const exited = new AbortController();
    this.log.info({ address: this.address, serverPid: child.pid }, 'Starting the embedded Temporal');
    this.current = { exited: exited.signal, end };
    await once(child, 'close').catch((error: unknown) =>
      this.log.error({ error: messageOf(error) }, 'Cannot start the embedded Temporal'),
    );
    this.current = undefined;
    exited.abort();
    stop.removeEventListener('abort', end);
    return { output, wasKilled: child.signalCode !== null };
  }
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** The port if it is free. 0 asks for any. */
function freePort(port: number): Promise<number | undefined> {
  return new Promise((resolve) => {
    const server = createServer().once('error', () => resolve(undefined));
    server.listen(port, HOST, () => {
      const bound = (server.address() as AddressInfo).port;
      server.close(() => resolve(bound));
    });
  });
}
