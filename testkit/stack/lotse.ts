import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cleanEnvironment, runToEnd, type Launch, type Outcome } from './child.js';
import { Daemon } from './daemon.js';
import { loopback, reservePort } from './ports.js';
import { answersOk } from './wait.js';

export interface LotseSettings {
  /** The script that Node runs; `dist/cli/main.js` by default. */
  entry?: string;
  /** Changes how each process is launched, such as to run an installed command as another user. */
  adapt?: (launch: Launch) => Launch;
  /** Laid over the defaults. `undefined` removes a variable. */
  env?: NodeJS.ProcessEnv;
  /** Added to the defaults, replacing a `--flag=value` of the same name. A function is given the defaults to edit. */
  args?: string[] | ((defaults: string[]) => string[]);
}

export interface StartOptions extends LotseSettings {
  /** False returns without waiting for `/readyz`. */
  wait?: boolean;
}

interface Resolved {
  entry: string;
  adapt?: (launch: Launch) => Launch;
  env: NodeJS.ProcessEnv;
  args: string[];
}

const builtEntry = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** The controller as a user runs it, in a process of its own. */
export class Lotse extends Daemon {
  private current: Resolved;

  constructor(private readonly defaults: Resolved) {
    super('Lotse');
    this.current = defaults;
  }

  /** The environment of the latest start. */
  get env(): NodeJS.ProcessEnv {
    return this.current.env;
  }

  /** The flags of the latest start. */
  get args(): string[] {
    return this.current.args;
  }

  /** Where `/metrics`, `/healthz` and `/readyz` are. */
  get url(): string {
    return `http://${this.env.HCLOUD_METRICS_ADDRESS ?? ''}`;
  }

  /** Runs `lotse run`. Settings are laid over the defaults; with none given, those of the latest start hold. */
  async start({ wait = true, ...settings }: StartOptions = {}): Promise<void> {
    const next = Object.keys(settings).length > 0 ? overlay(this.defaults, settings) : this.current;
    await this.launch(commandLine(next, ['run', ...next.args]));
    this.current = next;
    if (wait) await this.ready();
  }

  ready(): Promise<void> {
    return this.waitUntil(() => answersOk(`${this.url}/readyz`));
  }

  /** SIGTERM, then start. */
  async restart(options?: StartOptions): Promise<void> {
    await this.stop();
    await this.start(options);
  }

  /** Runs a command to its end in the same environment, as in `exec(['plan', '--json', ...lotse.args])`. */
  async exec(args: string[], env: NodeJS.ProcessEnv = {}): Promise<Outcome> {
    return runToEnd(commandLine(overlay(this.current, { env }), args));
  }
}

/** A Lotse that is not yet started, with its own metrics port and with its state under `dir`. Later layers win. */
export async function createLotse(dir: string, ...layers: LotseSettings[]): Promise<Lotse> {
  const env = {
    ...cleanEnvironment(dir),
    HCLOUD_METRICS_ADDRESS: `${loopback}:${await reservePort()}`,
    LOTSE_STATE_DIR: join(dir, 'state'),
  };
  return new Lotse(layers.reduce<Resolved>(overlay, { entry: builtEntry, env, args: [] }));
}

function overlay(base: Resolved, { entry = base.entry, adapt = base.adapt, env, args = [] }: LotseSettings): Resolved {
  return {
    entry,
    adapt,
    env: { ...base.env, ...env },
    args: typeof args === 'function' ? args([...base.args]) : replaceFlags(base.args, args),
  };
}

function replaceFlags(defaults: string[], flags: string[]): string[] {
  const nameOf = (flag: string): string => flag.replace(/=.*/s, '');
  const replaced = new Set(flags.map(nameOf));
  return [...defaults.filter((flag) => !replaced.has(nameOf(flag))), ...flags];
}

function commandLine({ entry, adapt, env }: Resolved, args: string[]): Launch {
  // Left unset, these default to Hetzner's real hosts.
  for (const name of ['HCLOUD_ENDPOINT', 'ROBOT_ENDPOINT']) {
    const url = env[name] ?? '';
    if (!URL.canParse(url) || new URL(url).hostname !== loopback) {
      throw new Error(`${name} must be a URL on ${loopback}, but is "${url}"`);
    }
  }
  const launch = { command: process.execPath, args: [entry, ...args], env };
  return adapt?.(launch) ?? launch;
}
