// The Services that a run can have. Each name stands for one way of using Lotse, so that a name is soon used again.
import type { Exposure } from '../intent.js';

type Traits = Pick<Exposure, 'name' | 'shared' | 'guest' | 'address' | 'retain' | 'protect' | 'adopts' | 'intrudes'>;

export interface Role extends Traits {
  /** The ports that it chooses from. */
  choices: number[];
  /** Its targets change between public and private addresses, and between servers and a label selector. */
  switches?: boolean;
  /** It takes turns between these. That rules out a move. */
  privateIps?: [string, string];
  moves?: boolean;
  /** It also has port 443, with a managed certificate. */
  https?: boolean;
  /** It gets and loses `loadBalancerSourceRanges`. */
  restricts?: boolean;
  /** It has `externalTrafficPolicy: Local`. */
  isLocal?: boolean;
  /** Its address follows one of the announcers. */
  announced?: boolean;
  /** A key that somebody may misspell. Its value never changes, so it is clear which value Lotse must go on with. */
  fragileKey?: string;
}

export const RETAIN_FOR_MS = 3000;

export const ROLES: Role[] = [
  { name: 'web', choices: [80, 81, 82], switches: true, privateIps: ['10.0.9.1', '10.0.9.2'], restricts: true },
  { name: 'api', choices: [80, 81, 82], switches: true, moves: true },
  { name: 'shop', choices: [80, 81], moves: true, https: true, fragileKey: 'certificate-type' },
  { name: 'ingress', choices: [80, 443], isLocal: true },
  { name: 'smtp', choices: [25, 587], shared: 'mail', fragileKey: 'shared' },
  { name: 'imap', choices: [143, 993], shared: 'mail' },
  { name: 'logs', choices: [514, 601], guest: true, fragileKey: 'guest' },
  { name: 'metrics', choices: [9090, 9093], guest: true },
  { name: 'db', choices: [5432, 6432], retain: 'for ever', restricts: true, fragileKey: 'retain' },
  { name: 'preview', choices: [80], retain: RETAIN_FOR_MS },
  { name: 'cache', choices: [6379], protect: true },
  { name: 'blog', choices: [80, 81], adopts: true },
  { name: 'intruder', choices: [80, 8080], intrudes: true },
  { name: 'dns', choices: [53, 853], address: 'auto' },
  { name: 'voice', choices: [5060], address: 'auto', announced: true },
  { name: 'vpn', choices: [1194], address: 'named', fragileKey: 'floating-ip' },
  { name: 'game', choices: [7777], address: 'failover', fragileKey: 'failover-ip' },
  { name: 'squatter', choices: [80], address: 'foreign' },
];

export function roleOf({ name }: Pick<Exposure, 'name'>): Role {
  return ROLES.find((role) => role.name === name) as Role;
}
