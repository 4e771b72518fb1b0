// What can be asked of Robot, and what comes back.

/** Never `man`, which sends a technician, nor `sw`, which a dead system ignores. */
export const RESET_TYPES = ['hw', 'power', 'power_long'] as const;

export interface RobotServer {
  number: number;
  name: string;
  product: string;
  datacenter: string;
  ipv4?: string;
  /** A /64 prefix. */
  ipv6Range?: string;
}

export interface RobotCredentials {
  user: string;
  password: string;
}

/** An address, or the base of a subnet that moves as a whole. */
export interface FailoverIp {
  ip: string;
  prefix: number;
  /** Where it is routed: a server's main IPv4 address, or the base of its /64. */
  holder?: string;
}

export type ResetType = (typeof RESET_TYPES)[number];

export type RobotCall = { kind: 'list' | 'failovers' } | { kind: 'server' | 'power' | 'boot'; number: number };

export type RobotAnswer =
  | { kind: 'list'; servers: RobotServer[] }
  | { kind: 'server'; server: RobotServer }
  /** A server that cannot report power is neither `off` nor `running`. `canPowerOff`: and on again, and shows which. */
  | { kind: 'power'; off: boolean; running: boolean; resetTypes: ResetType[]; canPowerOff: boolean }
  /** What the next boot would start. */
  | { kind: 'boot'; rescue: boolean; installation: boolean }
  | { kind: 'failovers'; ips: FailoverIp[] }
  | { kind: 'gone' };

export type RobotFailure = {
  /** Robot's own error code, if its reply has one. */
  code?: string;
} & (
  | { kind: 'rate-limited'; interval?: number }
  | { kind: 'unauthorized' }
  /** `lost`: the request may have arrived, and so may have been a failed login. */
  | { kind: 'unavailable'; reason: string; lost: boolean }
  /** Robot is up, but this one reply is of no use. */
  | { kind: 'unusable'; reason: string }
);

export type RobotCommand =
  /** `power` is a toggle, so `id` names one press of the button, however often that is asked for. */
  | { kind: 'reset'; number: number; type: ResetType; id: string }
  /** `from` is the holder that the switch was planned on. */
  | { kind: 'switch'; ip: string; from?: string; to: string };

/** Only `done` and `unconfirmed` may have had an effect. */
export type CommandReply =
  | { kind: 'done' }
  | { kind: 'refused'; reason: string; code: string }
  /** Without a `code`, the reply was lost or not Robot's, and Robot may still be at work. */
  | { kind: 'unconfirmed'; reason: string; code?: string }
  | Exclude<RobotFailure, { kind: 'unusable' }>;
