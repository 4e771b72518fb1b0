// What Robot's replies mean. Only what is named here leaves the client.
import ipaddr from 'ipaddr.js';
import { z } from 'zod';
import { HOUR, SECOND } from '../../lib/time.js';
import {
  RESET_TYPES,
  type CommandReply,
  type FailoverIp,
  type RobotAnswer,
  type RobotCall,
  type RobotFailure,
  type RobotServer,
} from './messages.js';

/** An odd value reads as none, on which nothing is removed: a server without a name does not count as renamed. */
const text = z.string().or(z.number().transform(String)).catch('');

const serverSchema: z.ZodType<RobotServer> = z
  .object({
    server: z.object({
      server_number: z.int().or(z.string().transform(Number)).pipe(z.int().positive()),
      server_name: text,
      product: text,
      dc: text,
      // One server's odd address must not cost the whole list.
      server_ip: z.ipv4().optional().catch(undefined),
      server_ipv6_net: text
        .transform((net) => net.replace(/\/\d+$/, ''))
        .pipe(z.ipv6())
        .catch(''),
    }),
  })
  .transform(({ server }) => ({
    number: server.server_number,
    name: server.server_name,
    product: server.product,
    datacenter: server.dc,
    ipv4: server.server_ip,
    ipv6Range: server.server_ipv6_net ? `${server.server_ipv6_net}/64` : undefined,
  }));

const address = z.ipv4().or(z.ipv6());

const failoverSchema: z.ZodType<FailoverIp> = z
  .object({ failover: z.object({ ip: address, netmask: address, active_server_ip: address.nullable() }) })
  .transform(({ failover }) => ({
    ip: failover.ip,
    prefix: ipaddr.parse(failover.netmask).prefixLengthFromSubnetMask() ?? 0,
    holder: failover.active_server_ip ?? undefined,
  }))
  .refine(({ prefix }) => prefix > 0);

/** An odd record is left out, but a list of nothing else is not an empty one. */
function listOf<T>(record: z.ZodType<T>): z.ZodType<T[]> {
  return z
    .array(record.optional().catch(undefined))
    .refine((records) => records.length === 0 || records.some(Boolean))
    .transform((records) => records.filter((one) => one !== undefined));
}

function powerOf(status: string, types: unknown[]): RobotAnswer {
  const [off, running] = [status === 'shut off', status === 'running'];
  const resetTypes = RESET_TYPES.filter((type) => types.includes(type));
  const canPowerOff = (off || running) && resetTypes.includes('power') && resetTypes.includes('power_long');
  return { kind: 'power', off, running, resetTypes, canPowerOff };
}

/** The reply holds root passwords. An entry that is unclear spoils it, for an armed installation erases the disks. */
const bootSchema: z.ZodType<RobotAnswer> = z
  .object({
    boot: z.record(z.string(), z.union([z.object({ active: z.boolean() }), z.null(), z.string(), z.number()])),
  })
  .refine(({ boot }) => 'rescue' in boot)
  .transform(({ boot }) => {
    const armed = Object.entries(boot).flatMap(([name, entry]) =>
      typeof entry === 'object' && entry?.active ? name : [],
    );
    return { kind: 'boot', rescue: armed.includes('rescue'), installation: armed.some((name) => name !== 'rescue') };
  });

const answers: Record<RobotCall['kind'], z.ZodType<RobotAnswer>> = {
  // A Node whose record is left out goes only once Robot, asked for its number, says that it is gone.
  list: listOf(serverSchema).transform((servers) => ({ kind: 'list', servers })),
  server: serverSchema.transform((server) => ({ kind: 'server', server })),
  power: z
    .object({ reset: z.object({ operating_status: text, type: z.array(z.unknown()).catch([]) }) })
    .transform(({ reset }) => powerOf(reset.operating_status, reset.type)),
  boot: bootSchema,
  failovers: listOf(failoverSchema).transform((ips) => ({ kind: 'failovers', ips })),
};

/** The 404s that are answers, by their code. */
const absences: Record<RobotCall['kind'], Map<string | undefined, RobotAnswer>> = {
  list: new Map([['SERVER_NOT_FOUND', { kind: 'list', servers: [] }]]),
  server: new Map([['SERVER_NOT_FOUND', { kind: 'gone' }]]),
  power: new Map([
    ['SERVER_NOT_FOUND', { kind: 'gone' }],
    ['RESET_NOT_AVAILABLE', powerOf('', [])],
  ]),
  boot: new Map([
    ['SERVER_NOT_FOUND', { kind: 'gone' }],
    ['BOOT_NOT_AVAILABLE', { kind: 'boot', rescue: false, installation: false }],
  ]),
  failovers: new Map([['NOT_FOUND', { kind: 'failovers', ips: [] }]]),
};

const interval = z.coerce
  .number()
  .positive()
  .transform((seconds) => Math.min(seconds * SECOND, 24 * HOUR));

/** It becomes the type of a failed activity, so text that is no code is dropped. */
const errorCode = z.string().regex(/^\w{1,64}$/);

const envelope = z.object({
  error: z.object({ code: errorCode.optional().catch(undefined), interval: interval.optional().catch(undefined) }),
});

/** The refusals that any request may meet. */
function turnedAway(
  status: number,
  data: unknown,
): Extract<RobotFailure, { kind: 'unauthorized' | 'rate-limited' }> | undefined {
  const { code, interval } = envelope.safeParse(data).data?.error ?? {};
  if (status === 401) return { kind: 'unauthorized', code };
  return status === 403 || status === 429 ? { kind: 'rate-limited', interval, code } : undefined;
}

export function readAnswer({ kind }: RobotCall, status: number, data: unknown): RobotAnswer | RobotFailure {
  const code = envelope.safeParse(data).data?.error.code;
  const reply =
    (status === 200 ? answers[kind].safeParse(data).data : undefined) ??
    (status === 404 ? absences[kind].get(code) : undefined) ??
    turnedAway(status, data);
  if (reply) return reply;
  const reason = status === 503 ? 'maintenance (HTTP 503)' : `an unexpected reply (HTTP ${status})`;
  const isOutage = kind === 'list' || status === 503;
  return isOutage ? { kind: 'unavailable', reason, lost: false, code } : { kind: 'unusable', reason, code };
}

const confirmation = z.object({ reset: z.object({}) }).or(z.object({ failover: z.object({}) }));

/** Only Robot's own yes or no counts. A gateway's page says nothing of what happened behind it. */
export function readCommandReply(status: number, data: unknown): CommandReply {
  const code = envelope.safeParse(data).data?.error.code;
  const isConfirmed = [200, 201].includes(status) && confirmation.safeParse(data).success;
  if (isConfirmed || (status === 409 && code === 'FAILOVER_ALREADY_ROUTED')) return { kind: 'done' };
  const isRefused = status >= 400 && status < 500 && code !== undefined;
  const reason = `HTTP ${status}`;
  return (
    turnedAway(status, data) ?? (isRefused ? { kind: 'refused', reason, code } : { kind: 'unconfirmed', reason, code })
  );
}
