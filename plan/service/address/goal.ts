// Where a Service with addresses is heading. An edit that would cost it its present address needs `lotse/move`.
import { HOUR } from '../../../lib/time.js';
import { annotations, type AnnotationName } from '../annotations.js';
import type { PassState } from '../changes.js';
import type { Group } from '../load-balancer/group.js';
import { RETAINED_LABEL } from '../load-balancer/ownership.js';
import type { Spec } from '../spec.js';
import type { World } from '../world.js';
import { blocked, type Problem } from '../../problem.js';
import {
  addressOf,
  asksForAddresses,
  entryOf,
  floatingAddresses,
  labelsOf,
  mayClaim,
  usesFloatingIps,
} from './address.js';
import { autoClaim, isBoughtFor, wantedAddresses, type Claim, type Wanted } from './claims.js';
import { wouldBeDeleted } from './release.js';
import { whyUndone } from './trial.js';

const DEFAULT_OVERLAP = HOUR;
/** With a bad value in one of these, what the Service has stays, and nothing is added. */
const DECISIVE: AnnotationName[] = ['floatingIp', 'failoverIp', 'addressFollows', 'nodeSelector', 'moveOverlap'];

export interface Goal extends Wanted {
  /** What is to serve the Service. `unchanged`: whatever does now. */
  by: 'addresses' | 'balancer' | 'unchanged';
  /** The addresses that it has and that are not among `claims`. */
  former: Claim[];
  /** It asks for a load balancer, but that move lacks consent or was given up. */
  isCalledOff?: boolean;
}

export function goalOf(group: Group, hasBalancer: boolean, world: World, pass: PassState): Goal {
  const { subject: spec } = group;
  const { options, addressRecord } = spec;
  const { floatingIp, failoverIp, move, retain } = annotations;
  const key = options.failoverIp ? failoverIp.key : floatingIp.key;
  const isAsking = asksForAddresses(spec);
  const present = mayClaim(spec, world.policy) ? presentAddresses(spec, world) : [];
  const without = (by: Goal['by'], ...problems: Problem[]): Goal => ({
    by,
    claims: [],
    toCreate: [],
    former: present,
    problems,
  });

  if (isAsking && !mayClaim(spec, world.policy)) {
    const message = `Namespace ${spec.service.namespace} may not use ${key}: remove it, or have the namespace listed in LOTSE_ADDRESS_NAMESPACES`;
    return without(hasBalancer ? 'balancer' : 'unchanged', blocked('AddressNotAllowed', message));
  }
  if (pass.targetsOnly || DECISIVE.some((name) => spec.invalid.includes(name))) return without('unchanged');

  const ips = present.map(({ ip }) => ip).join(' and ');
  if (!isAsking) {
    // While the load balancer still serves, this only takes a move back.
    const isThere =
      hasBalancer && !addressRecord.balancerOnTrial && !hasEnded(addressRecord.balancerReplacedAt, spec, world);
    if (isThere || present.length === 0) return without('balancer');
    const message = `The Service keeps ${ips}, for a load balancer would have other addresses: restore ${floatingIp.key} or ${failoverIp.key}, or set ${move.key} to "true"`;
    const obstacle = options.move ? whyUndone(group, world, pass) : blocked('MoveRefused', message);
    return obstacle ? { ...without('unchanged', obstacle), isCalledOff: true } : without('balancer');
  }

  const wanted = wantedAddresses(spec, world);
  const isUnderWay =
    addressRecord.balancerReplacedAt !== undefined || wanted.claims.some(({ address }) => entryOf(spec, address));
  if (hasBalancer && !options.move && !isUnderWay) {
    const message = `The Service keeps its load balancer, for ${key} would change its address: remove that, or set ${move.key} to "true"`;
    return without('balancer', blocked('MoveRefused', message));
  }
  const former = present.filter(({ address }) => !wanted.claims.some((claim) => claim.address.range === address.range));
  const doomed = former.find(
    ({ address }) => wouldBeDeleted(spec, address, world) && entryOf(spec, address)?.replacedAt === undefined,
  );
  if (doomed && !options.move) {
    const message = `The Service keeps ${ips}, for this edit would delete ${doomed.ip}: take it back, or set ${move.key} or ${retain.key} to "true"`;
    return without('unchanged', blocked('MoveRefused', message), ...wanted.problems);
  }
  return { ...wanted, by: 'addresses', former };
}

/** Those on record that still exist, and any that a create without a reply has bought. */
function presentAddresses(spec: Spec, world: World): Claim[] {
  const recorded = spec.addressRecord.addresses.flatMap((entry) => {
    const address = addressOf(entry, world);
    return address ? { address, ip: entry.ip, auto: entry.auto } : [];
  });
  const unrecorded = (usesFloatingIps(spec) ? floatingAddresses(world) : []).filter(
    (one) => isBoughtFor(spec, one) && !(RETAINED_LABEL in labelsOf(one)) && !entryOf(spec, one),
  );
  return [...recorded, ...unrecorded.map(autoClaim)];
}

export function endOfOverlap(replacedAt: number, { options }: Spec): number {
  return replacedAt + (options.moveOverlap ?? DEFAULT_OVERLAP);
}

export function hasEnded(replacedAt: number | undefined, spec: Spec, { now }: World): boolean {
  return replacedAt !== undefined && now >= endOfOverlap(replacedAt, spec);
}
