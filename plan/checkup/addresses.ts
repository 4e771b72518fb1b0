// What `lotse doctor` makes of the Services with Floating or failover IPs.
import { announcerOf, usesFailoverIps } from '../service/address/address.js';
import { usesAddresses, type Spec } from '../service/spec.js';
import { namespaceOf } from '../service/address/announcers.js';
import { announcedNode } from '../service/address/holder.js';
import { describeHolding } from '../service/status.js';
import { orphanWarnings } from '../service/address/release.js';
import { annotations } from '../service/annotations.js';
import { planService } from '../service/plan.js';
import type { World } from '../service/world.js';
import type { AddressUser } from './answering.js';
import type { Requirement } from './kubernetes.js';
import { fail, ok, warn, type Verdict } from './verdict.js';

const RESOURCES = {
  metallb: { group: 'metallb.io', resource: 'servicel2statuses' },
  cilium: { group: 'coordination.k8s.io', resource: 'leases' },
};

/** To read the choice of each announcer that a Service follows. kube-vip's is on the Service itself. */
export function announcerRequirements({ specs, policy }: World): Requirement[] {
  return [...new Set(specs.map(announcerOf))].flatMap((announcer) => {
    if (!announcer || announcer === 'kube-vip') return [];
    const { group, resource } = RESOURCES[announcer];
    return ['list', 'watch'].map((verb) => ({ verb, group, resource, namespace: namespaceOf(announcer, policy) }));
  });
}

export function addressUsersOf({ specs, addresses, nodes }: World): AddressUser[] {
  return specs.filter(usesAddresses).map((spec) => {
    const announcer = announcerOf(spec);
    const name = announcer && addresses?.announcedOn(announcer, spec.service);
    // An announcer can go on naming a Node that has died or was deleted.
    const isAnnounced = typeof name === 'string' && announcedNode(name, { nodes })?.ready === true;
    return { service: spec.service, announcer, isAnnounced };
  });
}

export function judgeAddresses(world: World, hasRobot: boolean): Verdict[] {
  const services = world.specs.filter(usesAddresses).flatMap((spec) =>
    (usesFailoverIps(spec) ? [judgeFailover(hasRobot)] : judgeFloating(spec, world)).map((verdict) => ({
      ...verdict,
      message: `Service ${spec.service.key}: ${verdict.message}`,
    })),
  );
  return [...services, ...orphanWarnings(world).map(({ message }) => warn(message))];
}

function judgeFailover(hasRobot: boolean): Verdict {
  return hasRobot
    ? ok('its failover IP takes a call to Robot to check, which "lotse plan" makes')
    : fail(`${annotations.failoverIp.key} needs Robot: set ROBOT_ENABLED=true, ROBOT_USER and ROBOT_PASSWORD`);
}

function judgeFloating(spec: Spec, world: World): Verdict[] {
  const { problems, holdings = [] } = planService(spec, world);
  const faults = problems.filter(({ severity }) => severity !== 'waiting');
  if (faults.length > 0) return faults.map(({ severity, message }) => (severity === 'warning' ? warn : fail)(message));
  const summary = holdings.map(describeHolding).join(', and ') || 'nothing stands in the way of its address';
  return [
    holdings.some(({ fault }) => fault) ? fail(`${summary}: see "lotse status ${spec.service.key}"`) : ok(summary),
  ];
}
