// Gets a Service served by movable addresses, and takes it from one way of being served to another.
import type { LoadBalancer } from '../../../hetzner/load-balancer.js';
import { quote, warning, type Problem } from '../../problem.js';
import { canonical } from '../../syntax/ip.js';
import { annotations } from '../annotations.js';
import type { PassState, Plan } from '../changes.js';
import type { Group } from '../load-balancer/group.js';
import { usedBy } from '../load-balancer/leave.js';
import type { Location } from '../load-balancer/locate.js';
import type { Serving } from '../load-balancer/serve.js';
import type { Spec } from '../spec.js';
import { isShownServed } from '../status.js';
import { partOf } from '../load-balancer/traffic/trial.js';
import type { World } from '../world.js';
import { announcerOf, asksForAddresses } from './address.js';
import { ownBalancer, planBalancer, planKeeping } from './balancer.js';
import { planAddressRecord } from './changes.js';
import { planPurchases } from './create.js';
import { whyInDoubt } from './doubt.js';
import { goalOf, type Goal } from './goal.js';
import { awaitedSince, OPERATION, overlapsOf, planFormer } from './handover.js';
import { holdingsOf, type Holding } from './health.js';
import type { AddressEntry, AddressRecord } from './record.js';
import { planPublication } from './status.js';
import { planAwaiting } from './trial.js';
import { planUse, type Use } from './use.js';

export interface AddressServing extends Serving {
  /** While the Service has one. */
  loadBalancer?: LoadBalancer;
  holdings: Holding[];
}

export function planAddresses(group: Group, location: Location, world: World, pass: PassState): AddressServing {
  const { subject: spec } = group;
  // A Service that has stopped sharing one is served by it until it has removed its listeners.
  const loadBalancer =
    ownBalancer(spec, location, world) ?? world.loadBalancers.find(({ id }) => id === spec.record.loadBalancer);
  const doubt = whyInDoubt(spec, world);
  if (doubt) {
    const { changes, problems } = planKeeping(group, location, world, pass);
    const holdings = isShownServed(spec.service) ? spec.addressRecord.addresses.map(({ ip }) => ({ ip })) : [];
    return { changes, problems: [doubt, ...problems], loadBalancer, holdings };
  }

  const hasBalancer = loadBalancer !== undefined || usedBy(spec, world).length > 0;
  const goal = goalOf(group, hasBalancer, world, pass);
  const purchases = planPurchases(spec, goal, world, pass);
  const uses = goal.claims.map((claim) => planUse(spec, claim, world, pass));
  const wanted = uses.flatMap(({ entry }) => (entry ? { ...entry, replacedAt: undefined } : []));
  const addressesServe = isReached(spec, goal, uses, world);
  const balancer = planBalancer(group, location, { goal, hasBalancer, addressesServe }, world, pass);

  const isReplaced = addressesServe || balancer.serves;
  const former = goal.former.map((claim) => planFormer(spec, claim, goal, isReplaced, world, pass));
  const staying = former.flatMap(({ entry, isOver }) => (entry && !isOver ? entry : []));
  const addresses = [...wanted, ...former.flatMap(({ entry }) => entry ?? [])];
  const isAwaited = goal.by === 'balancer' && hasBalancer && staying.length > 0 && !isReplaced;
  const record: AddressRecord = {
    addresses,
    follows: asksForAddresses(spec) || addresses.length > 0 ? announcerOf(spec) : undefined,
    creatingAt: purchases.creatingAt,
    balancerReplacedAt: balancer.replacedAt,
    balancerAwaitedAt: awaitedSince(spec, isAwaited, world, pass),
    balancerOnTrial: balancer.onTrial || undefined,
    undoneEdit: goal.by === 'unchanged' ? spec.addressRecord.undoneEdit : undefined,
  };
  const { ingress, shown } = planPublication(spec, record, { wanted, staying, addressesServe, balancer });

  const overlaps = overlapsOf(spec, record, staying, world);
  const awaiting = overlaps.length > 0 ? { changes: [], problems: [] } : planAwaiting(group, record, world);

  const parts: Plan[] = [...uses, purchases, ...former];
  const notes = balancer.changes[0]?.kind === 'note' ? 1 : 0;
  return {
    // An address is on record before it is assigned, so that hosts prepare for it. Its move waits for no load balancer.
    changes: [
      ...balancer.changes.slice(0, notes),
      ...planAddressRecord(spec, record),
      ...parts.flatMap(({ changes }) => changes),
      ...balancer.changes.slice(notes),
    ],
    problems: [
      ...[goal, ...parts, balancer, awaiting].flatMap(({ problems }) => problems),
      ...overlaps,
      ...ignoredIp(spec, wanted),
    ],
    ingress,
    afterwards: [
      ...partOf(
        OPERATION,
        former.flatMap(({ release }) => release),
      ),
      ...(balancer.afterwards ?? []),
      ...awaiting.changes,
    ],
    loadBalancer,
    holdings: holdingsOf(spec, shown, world),
  };
}

function ignoredIp({ service: { loadBalancerIp: ip }, options }: Spec, wanted: AddressEntry[]): Problem[] {
  if (!ip || wanted.length === 0 || wanted.some((entry) => entry.ip === canonical(ip))) return [];
  const { key } = options.failoverIp ? annotations.failoverIp : annotations.floatingIp;
  const message = `spec.loadBalancerIP is ${quote(ip)}, but it does not choose the address: remove it, and name that address in ${key}`;
  return [warning('SettingIgnored', message)];
}

/** Whether every address that the Service asks for is on a Node that serves it. */
function isReached(spec: Spec, { by, toCreate, problems }: Goal, uses: Use[], world: World): boolean {
  const serves = ({ entry, changes }: Use): boolean =>
    entry !== undefined && changes.length === 0 && holdingsOf(spec, [entry], world).every(({ fault }) => !fault);
  return by === 'addresses' && toCreate.length + problems.length === 0 && uses.every(serves);
}
