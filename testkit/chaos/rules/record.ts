// Promise 12: every write that took effect is in `lotse history`, and not as refused.
import type { LoggedRequest } from '../../../simulator/index.js';
import type { WallClock } from '../clock.js';
import type { TargetLike } from '../intent.js';
import { Tally } from '../tally.js';
import { describe, type RuleContext } from './rule.js';

/** One element of `lotse history --json`. */
export interface Entry {
  at: string;
  object: string;
  change: string;
  result: string;
}

/** A record is stored within about a second of the end of its write, which a slow action or reply can put off. */
const STORED_WITHIN_MS = 5000;

const OUTCOME = /^(undo the (switch|move|edit|change of \w+)|publish the addresses|(end|give up|cancel) the repair)/;

type Body = TargetLike & Record<string, string | undefined>;

const target = ({ server, ip, label_selector }: Body): string =>
  server ? `server ${server.id}` : ip ? `ip ${ip.ip}` : `selector ${label_selector?.selector}`;

/** How the record of each request begins, as a regular expression. */
const wordings: Record<string, (body: Body, id: string) => string> = {
  add_route: ({ destination, gateway }) => `add the route to ${destination} via ${gateway}`,
  delete_route: ({ destination, gateway }) => `remove the route to ${destination} via ${gateway}`,
  'POST load_balancers': ({ name }) => `create load balancer "${name}`,
  'PUT load_balancers': ({ name }) => (name ? `set name to "${name}` : 'set labels'),
  'DELETE load_balancers': () => 'delete load balancer',
  change_algorithm: ({ type }) => `change the algorithm to ${type}`,
  change_protection: (body) => `switch delete protection ${body.delete ? 'on' : 'off'}`,
  attach_to_network: ({ network }) => `attach to network ${network}`,
  detach_from_network: ({ network }) => `detach from network ${network}`,
  add_service: ({ listen_port, destination_port }) => `add listener ${listen_port} .*to ${destination_port}`,
  update_service: ({ listen_port }) => `update listener ${listen_port}`,
  delete_service: ({ listen_port }) => `remove listener ${listen_port}`,
  add_target: (body) => `add ${body.use_private_ip ? 'private ' : ''}target ${target(body)}`,
  remove_target: (body) => `remove (private )?target ${target(body)}`,
  'POST certificates': ({ name }) => `request certificate "${name}`,
  'PUT certificates': (_, id) => `rename certificate ${id}`,
  'DELETE certificates': () => 'delete certificate',
  retry: () => 'ask again for certificate',
  poweroff: (_, id) => `power off server hcloud://${id}`,
  poweron: (_, id) => `(power on server hcloud://${id}|start the new server)`,
  'POST servers': ({ name }) => `create server ${name}`,
  'PUT servers': () => 'note on server',
  'DELETE servers': () => 'delete server',
  rebuild: () => 'erase server',
  'POST reset': ({ type }, id) =>
    `${type === 'hw' ? 'reset' : type === 'power' ? 'power on' : 'power off'} server hrobot://${id}`,
  'POST floating_ips': ({ name }) => `create Floating IP "${name}`,
  'PUT floating_ips': () => '.*label .*Floating IP',
  'DELETE floating_ips': () => 'delete Floating IP',
  assign: () => '(assign|move) Floating IP',
  unassign: () => 'unassign Floating IP',
  'POST failover': (_, ip) => `(assign|move) failover IP ${ip}`,
};

export class History {
  entries: Entry[] = [];
  private readonly losses: { from: number; until: number }[] = [];

  constructor(
    private readonly context: RuleContext,
    private readonly clocks: WallClock[],
  ) {}

  get outcomes(): Tally {
    return Tally.of(this.entries.flatMap(({ change }) => OUTCOME.exec(change)?.[0] ?? []));
  }

  take(entries: Entry[]): void {
    this.entries = entries;
  }

  /** A leader has died since `from`, and its successor cannot read its Temporal, which had the last batch of records. */
  noteLoss(from: number): void {
    this.losses.push({ from: from - STORED_WITHIN_MS, until: Date.now() });
  }

  get isWhole(): boolean {
    return this.unrecorded().length === 0;
  }

  audit(): void {
    const refusals = this.entries.filter(isRefusal);
    for (const write of this.unrecorded()) {
      const subject = `${describe(write)} at ${new Date(write.time).toISOString()}`;
      const wording = wordingOf(write);
      const refusal = refusals.find(({ at, change }) => isSoonAfter(this.timeOf(at), write) && wording?.test(change));
      if (!wording) this.context.report(`${subject} is of a kind that no operation calls for`);
      else if (refusal) this.context.report(`${subject} took effect, but is on record as ${refusal.result}`);
      else if (this.isLost(write)) this.context.excuse('records that a dying leader had not stored yet');
      else this.context.report(`${subject} is not in the history`);
    }
  }

  /** Each record stands for one write. The newest write chooses first, so that none takes the record of a later one. */
  private unrecorded(): LoggedRequest[] {
    const free = this.entries
      .filter((entry) => !isRefusal(entry))
      .map(({ at, change }) => ({ at: this.timeOf(at), change }))
      .sort((a, b) => a.at - b.at);
    return this.context.stack.sim.log
      .effects()
      .reverse()
      .filter((write) => {
        const wording = wordingOf(write);
        const index = free.findIndex(({ at, change }) => at >= write.time && wording?.test(change));
        if (index >= 0) free.splice(index, 1);
        return index < 0;
      })
      .reverse();
  }

  /** A record is dated by the clock of the replica that made it, which may have been wrong. */
  private timeOf(at: string): number {
    return Math.max(...this.clocks.flatMap((clock) => clock.trueTimesOf(Date.parse(at))));
  }

  private isLost({ time }: LoggedRequest): boolean {
    return this.losses.some(({ from, until }) => time >= from && time <= until);
  }
}

/** Such as `add_target` or `DELETE certificates`. */
export function kindOf({ method, path }: LoggedRequest): string {
  const [, collection, , , action] = path.split('/');
  return action ?? `${method} ${collection}`;
}

function wordingOf(write: LoggedRequest): RegExp | undefined {
  const wording = wordings[kindOf(write)]?.((write.body ?? {}) as Body, write.path.split('/')[2] ?? '');
  return wording === undefined ? undefined : new RegExp(`^${wording}\\b`);
}

function isRefusal({ result }: Entry): boolean {
  return result.startsWith('refused');
}

function isSoonAfter(at: number, { time }: LoggedRequest): boolean {
  return at >= time && at < time + STORED_WITHIN_MS;
}
