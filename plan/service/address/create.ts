// Buys a Floating IP for `lotse/floating-ip: auto`.
import { MINUTE } from '../../../lib/time.js';
import { blocked } from '../../problem.js';
import { refusalOf } from '../../step.js';
import { mergePlans, type Plan, type SyncProgress } from '../changes.js';
import { CREATED_LABEL, ownerLabels } from '../labels.js';
import type { Spec } from '../spec.js';
import type { AddressView } from '../world.js';
import type { Family } from './address.js';
import { anyOf, explain, locationOf, ranked, whyNotSelected, whyOutOfCloudReach } from './candidates.js';
import type { Wanted } from './claims.js';
import { NO_HOLDER } from './holder.js';

/** Longer than a request is under way. A later arrival is reported as an orphan. */
export const CREATE_MAY_ARRIVE_FOR = MINUTE;

/** `creatingAt` goes on record before a create is sent, and stays for as long as its outcome is unknown. */
export function planPurchases(
  spec: Spec,
  goal: Wanted,
  world: AddressView,
  pass: SyncProgress,
): Plan & { creatingAt?: number } {
  const plan = mergePlans(goal.toCreate.map((family) => planPurchase(spec, family, world)));
  const { creatingAt } = spec.addressRecord;
  const age = world.now - (creatingAt ?? -Infinity);
  const codes = plan.changes.map((change) => refusalOf(change, pass.refusals)?.code);
  if (codes.includes(undefined))
    return { ...plan, creatingAt: age < CREATE_MAY_ARRIVE_FOR / 4 ? creatingAt : world.now };
  if (codes.length > 0) return { ...plan, creatingAt: codes.includes('unknown') ? creatingAt : undefined };
  const hasAll = goal.toCreate.length === 0 && goal.claims.some(({ auto }) => auto);
  return { ...plan, creatingAt: hasAll || age >= CREATE_MAY_ARRIVE_FOR ? undefined : creatingAt };
}

/** Its home cannot change and fixes its zone, so that is where a selected Node is, however that Node is doing now. */
function planPurchase(spec: Spec, family: Family, world: AddressView): Plan {
  const { namespace, name: serviceName, uid } = spec.service;
  // Names are unique in a project, so a repeated create buys no second. The UID tells clusters apart.
  const name = `${namespace}-${serviceName}-${uid.slice(0, 8)}-${family}`;
  const objection = anyOf(whyOutOfCloudReach({ family }, world), whyNotSelected(spec));
  const selected = world.nodes.filter((node) => !objection(node));
  const ready = selected.filter((node) => node.ready);
  // One seed for both families, so that they have one home.
  const [best] = ranked(ready.length > 0 ? ready : selected, uid, spec.options.location, world);
  const location = best && locationOf(best, world);
  if (!location) {
    const message = `No Node could hold a Floating IP, so none is created. ${explain(world.nodes, objection)}`;
    return { changes: [], problems: [blocked(NO_HOLDER, message)] };
  }
  const labels = { [CREATED_LABEL]: 'true', ...ownerLabels(spec.service, world.clusterId) };
  const wanted = { name, family, location, labels };
  return { changes: [{ kind: 'createAddress', wanted }], problems: [] };
}
