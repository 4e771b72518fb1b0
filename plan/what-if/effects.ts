// What a change to a load balancer means for those who use it, and for whoever pays.
import type { NewFloatingIp } from '../../hetzner/floating-ips.js';
import type { Listener, LoadBalancer } from '../../hetzner/load-balancer.js';
import type { Price } from '../../hetzner/prices.js';
import type { Pricing } from '../../hetzner/pricing.js';
import type { Ingress, Service } from '../../kube/objects.js';
import { familyOf, floatingAddresses } from '../service/address/address.js';
import { isAddressChange, type AddressChange } from '../service/address/changes.js';
import { targetKey, type BalancerChange, type Change } from '../service/changes.js';
import { healthyPorts, isHealthy, serves } from '../service/load-balancer/traffic/health.js';
import type { World } from '../service/world.js';

/** Null where there is none. */
export type Value = string | number | boolean | string[] | number[] | null;

export interface Difference {
  field: string;
  from: Value;
  to: Value;
}

export interface Effects {
  differences?: Difference[];
  /** Why it does. */
  costsTraffic?: string;
  changesAddress?: boolean;
  /** Null before a purchase and after a deletion. Absent if Hetzner names no price. */
  monthlyPrice?: { loadBalancer?: string; floatingIp?: string; from: Price | null; to: Price | null };
}

/** `plan` holds all of the Service's changes. */
export function effectsOf(change: Change, plan: Change[], service: Service, world: World, pricing?: Pricing): Effects {
  if (change.kind === 'create') {
    const { name, type, location, networkZone } = change.loadBalancer;
    const to = priceOf(type, location ?? networkZone, world);
    // A Service that has addresses already gets others with a new load balancer.
    const changesAddress = service.ingress.some(({ ip }) => ip);
    return { changesAddress, monthlyPrice: to && { loadBalancer: name, from: null, to } };
  }
  if (change.kind === 'publish' || change.kind === 'switchOver' || change.kind === 'release') {
    return statusEffects(service.ingress, change.patch.ingress ?? service.ingress);
  }
  if (isAddressChange(change)) return addressEffects(change, service, world, pricing);
  if (!('id' in change)) return {};
  const before = world.loadBalancers.find(({ id }) => id === change.id);
  if (!before) return {};
  const effects = balancerEffects(change, before, plan, world);
  const isServing = before.listeners.length > 0 && before.targets.length > 0;
  return isServing ? effects : { ...effects, costsTraffic: undefined };
}

function addressEffects(change: AddressChange, { ingress }: Service, world: World, pricing?: Pricing): Effects {
  const priceOf = ({ family, location }: NewFloatingIp): Price | undefined => pricing?.floatingIps[family]?.[location];
  switch (change.kind) {
    case 'createAddress': {
      const to = priceOf(change.wanted);
      return {
        changesAddress: ingress.some(({ ip }) => ip && familyOf(ip) === change.wanted.family),
        monthlyPrice: to && { floatingIp: change.wanted.name, from: null, to },
      };
    }
    case 'assignAddress':
      return { ...set('node', change.from, change.node), costsTraffic: change.from && 'open connections end' };
    case 'deleteAddress': {
      const floatingIp = floatingAddresses(world).find(({ range }) => range === change.address.range)?.floatingIp;
      const from = floatingIp && priceOf(floatingIp);
      return {
        ...set('addresses', [change.address.range], []),
        changesAddress: true,
        monthlyPrice: from && { floatingIp: floatingIp.name, from, to: null },
      };
    }
    default:
      return {};
  }
}

function balancerEffects(
  change: BalancerChange & Pick<Change, 'isBridge'>,
  before: LoadBalancer,
  plan: Change[],
  world: World,
): Effects {
  const publicIps = [before.ipv4.ip, before.ipv6.ip].flatMap((ip) => ip ?? []);
  const [loadBalancer, from] = [before.name, priceOf(before.type.name, before.location, world)];
  switch (change.kind) {
    case 'update': {
      const labels = change.labels ?? before.labels;
      return {
        differences: [
          ...differing({ name: before.name }, { name: change.name ?? before.name }),
          ...differing(before.labels, labels).map((one) => ({ ...one, field: `label ${one.field}` })),
        ],
      };
    }
    case 'changeType': {
      const to = priceOf(change.type, before.location, world);
      return { ...set('type', before.type.name, change.type), monthlyPrice: from && to && { loadBalancer, from, to } };
    }
    case 'changeAlgorithm':
      return set('algorithm', before.algorithm, change.algorithm);
    case 'changeProtection':
      return set('deleteProtection', before.protected, change.protect);
    case 'changeReverseDns':
      return set('reverseDns', [before.ipv4, before.ipv6].find(({ ip }) => ip === change.ip)?.reverseDns, change.name);
    case 'attach':
      return { ...set('privateAddress', null, change.ip), changesAddress: true };
    case 'detach':
      return {
        ...set('privateAddress', before.networks.find(({ id }) => id === change.network)?.ip, null),
        changesAddress: true,
        costsTraffic: 'the private address and all private targets go with the network',
      };
    case 'enablePublic':
      return { ...set('public', false, true), changesAddress: true };
    case 'disablePublic':
      return { ...set('addresses', publicIps, []), changesAddress: true, costsTraffic: 'the internet is shut out' };
    case 'updateListener':
      return listenerEffects(change.listener, change.fields, before);
    case 'removeListener':
      return { costsTraffic: `port ${change.port} closes` };
    case 'addTarget':
      // The plan ends at the wait for this target, and so lacks the detach that follows.
      return change.isBridge ? { changesAddress: true } : {};
    case 'removeTarget':
      return { costsTraffic: gapFrom(targetKey(change.target), before, plan) };
    case 'delete':
      return {
        ...set('addresses', [...publicIps, ...before.networks.flatMap(({ ip }) => ip ?? [])], []),
        changesAddress: true,
        costsTraffic: 'all its ports close',
        monthlyPrice: from && { loadBalancer, from, to: null },
      };
    default:
      return {};
  }
}

function listenerEffects(listener: Listener, fields: string[], { listeners }: LoadBalancer): Effects {
  const current = listeners.find(({ port }) => port === listener.port);
  const differences = differing({ ...current }, { ...listener }).filter(({ field }) => fields.includes(field));
  if (fields.includes('destinationPort')) {
    return { differences, costsTraffic: 'the old node port closes before the load balancer has the new one' };
  }
  const needsPods = fields.includes('protocol') || fields.includes('proxyProtocol');
  return { differences, costsTraffic: needsPods ? 'connections fail until the pods expect the same' : undefined };
}

/** Removing one target of several is routine. */
function gapFrom(removed: string, { id, targets }: LoadBalancer, plan: Change[]): string | undefined {
  const keysOf = (kind: Change['kind']): string[] =>
    plan.flatMap((one) => (one.kind === kind && 'target' in one && one.id === id ? targetKey(one.target) : []));
  const [added, gone] = [keysOf('addTarget'), keysOf('removeTarget')];
  const staying = targets.filter((target) => !gone.includes(targetKey(target)));
  const isCovered = staying.some(isHealthy) && serves(staying, healthyPorts(...targets));
  if (added.includes(removed)) return isCovered ? undefined : 'the target is out until it is back and healthy';
  if (added.length === 0 && staying.length === 0) return 'no target is left';
  const served = healthyPorts(targets.find((target) => targetKey(target) === removed));
  return serves(staying, served) ? undefined : 'a port loses its last healthy target';
}

function statusEffects(before: Ingress[], after: Ingress[]): Effects {
  const addresses = (all: Ingress[]): string[] => all.flatMap(({ ip, hostname }) => ip ?? hostname ?? []).sort();
  const modes = (all: Ingress[]): string | undefined => all.find(({ ipMode }) => ipMode)?.ipMode;
  const { differences = [] } = set('addresses', addresses(before), addresses(after));
  if (differences.length === 0) return set('ipMode', modes(before), modes(after));
  return { differences, changesAddress: before.length > 0 };
}

/** `place` is a location's name or ID, or a network zone. Hetzner chooses within a zone, so the dearest counts. */
function priceOf(type: string, place: string | undefined, { types, locations = [] }: World): Price | undefined {
  const prices = types.find(({ name }) => name === type)?.monthlyPrices ?? {};
  const meant = locations.filter(({ id, networkZone }) => [String(id), networkZone].includes(place ?? ''));
  return [place ?? '', ...meant.map(({ name }) => name)]
    .flatMap((name) => prices[name] ?? [])
    .sort((a, b) => b.net - a.net)[0];
}

function set(field: string, from: Value | undefined, to: Value | undefined): Effects {
  return { differences: differing({ [field]: from }, { [field]: to }) };
}

function differing(before: Partial<Record<string, Value>>, after: Partial<Record<string, Value>>): Difference[] {
  return Object.keys({ ...before, ...after })
    .map((field) => ({ field, from: before[field] ?? null, to: after[field] ?? null }))
    .filter(({ from, to }) => JSON.stringify(from) !== JSON.stringify(to));
}
