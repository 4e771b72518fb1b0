// Floating IPs: their record, and every change that Lotse makes to one.
import { z } from 'zod';
import type { Inventory } from './inventory.js';
import { labelsSchema, type Labels } from './resources.js';
import type { Call, Transport } from './transport.js';

export interface FloatingIp {
  id: number;
  name: string;
  labels: Labels;
  family: 'ipv4' | 'ipv6';
  /** An IPv4 address, or an IPv6 prefix such as `2001:db8::/64`. */
  ip: string;
  /** The server that it is assigned to. */
  server?: number;
  /** Its home. It reaches the servers of that location's network zone. */
  location: string;
  networkZone: string;
  blocked: boolean;
  /** Against deletion, not against a move. */
  protected: boolean;
}

export type NewFloatingIp = Pick<FloatingIp, 'name' | 'labels' | 'family' | 'location'> & { description?: string };

export type FloatingIpChange = { id: number } & (
  { kind: 'assign'; server: number } | { kind: 'unassign' } | { kind: 'relabel'; labels: Labels } | { kind: 'delete' }
);

export const floatingIpSchema: z.ZodType<FloatingIp> = z
  .object({
    id: z.number(),
    name: z.string(),
    labels: labelsSchema,
    type: z.enum(['ipv4', 'ipv6']),
    ip: z.union([z.ipv4(), z.cidrv6()]),
    // Not optional: a record without it would pass for a free address.
    server: z.number().nullable(),
    home_location: z.object({ name: z.string(), network_zone: z.string() }),
    blocked: z.boolean(),
    protection: z.object({ delete: z.boolean() }),
  })
  .transform(({ type, server, home_location, protection, ...rest }) => ({
    ...rest,
    family: type,
    server: server ?? undefined,
    location: home_location.name,
    networkZone: home_location.network_zone,
    protected: protection.delete,
  }));

const replySchema = z.object({ floating_ip: floatingIpSchema });

/** The parts of a `Project` that a change needs. */
interface FloatingIpClient {
  transport: Transport;
  floatingIps: Inventory<FloatingIp>;
  write: (call: Call) => Promise<void>;
}

/** It starts unassigned. Names are unique, so a repeat is refused with `uniqueness_error` and buys no second one. */
export async function createFloatingIp(
  { transport, floatingIps }: FloatingIpClient,
  { family, location, ...rest }: NewFloatingIp,
  guard: () => void,
): Promise<FloatingIp> {
  const body = { ...rest, type: family, home_location: location };
  try {
    const { floating_ip } = await transport.send({ method: 'POST', path: '/floating_ips', body, guard }, replySchema);
    floatingIps.remember(floating_ip.id, floating_ip);
    return floating_ip;
  } catch (error) {
    floatingIps.expire();
    throw error;
  }
}

/** Resolves once the change has taken effect. `guard` runs before each attempt, and throws if it is no longer wanted. */
export async function writeFloatingIp(
  project: FloatingIpClient,
  change: FloatingIpChange,
  guard: () => void,
): Promise<void> {
  const { floatingIps } = project;
  try {
    await project.write({ ...requestFor(change), guard });
  } catch (error) {
    floatingIps.expire(change.id);
    throw error;
  }
  const before = floatingIps.peek(change.id);
  if (change.kind === 'delete') floatingIps.remember(change.id, undefined);
  else if (typeof before !== 'object') floatingIps.expire(change.id);
  else if (change.kind === 'relabel') floatingIps.remember(change.id, { ...before, labels: change.labels });
  else floatingIps.remember(change.id, { ...before, server: change.kind === 'assign' ? change.server : undefined });
}

function requestFor(change: FloatingIpChange): Call {
  const path = `/floating_ips/${change.id}`;
  switch (change.kind) {
    case 'assign':
      return { path: `${path}/actions/assign`, body: { server: change.server } };
    case 'unassign':
      return { path: `${path}/actions/unassign`, body: {} };
    case 'relabel':
      return { method: 'PUT', path, body: { labels: change.labels } };
    case 'delete':
      return { method: 'DELETE', path };
  }
}
