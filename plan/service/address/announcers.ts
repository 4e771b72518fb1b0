// Which Node an announcer has chosen for a Service.
import type { Announcement, WatchedAnnouncer } from '../../../kube/announcers.js';
import type { Service } from '../../../kube/objects.js';
import { MINUTE } from '../../../lib/time.js';
import type { LoadBalancerPolicy } from '../../policy.js';
import { blocked, failed, quote, type Problem } from '../../problem.js';
import type { Announcer } from './record.js';

export const VIP_HOST_ANNOTATION = 'kube-vip.io/vipHost';

/** A Lease keeps its last holder's name for good. Cilium's lasts 15 s; the rest is for clocks that differ. */
const LEASE_COUNTS_FOR = MINUTE;

export const DEFAULT_NAMESPACES: Record<WatchedAnnouncer, string> = {
  metallb: 'metallb-system',
  cilium: 'kube-system',
};

export function namespaceOf(announcer: WatchedAnnouncer, { announcerNamespaces }: LoadBalancerPolicy): string {
  return (announcerNamespaces ?? DEFAULT_NAMESPACES)[announcer];
}

export function unreadable(announcer: WatchedAnnouncer, policy: LoadBalancerPolicy, error: string): Problem {
  const [objects, needs] =
    announcer === 'metallb' ? ['ServiceL2Status objects', 'MetalLB 0.16.0 or later'] : ['Leases', 'Cilium'];
  const cure = `check that ${needs} runs there, and set the chart's addresses.${announcer}Namespace, which grants list and watch`;
  const message = `The ${objects} in ${namespaceOf(announcer, policy)} cannot be read (${error}): ${cure}`;
  return failed('AnnouncerUnreadable', message);
}

export function announcedNodeDown(announcer: Announcer, node: string, why: string): Problem {
  const cure =
    announcer === 'metallb'
      ? 'Check that MetalLB is 0.16.0 or later, because earlier releases never replace the ServiceL2Status of a speaker that has died'
      : `Check that ${announcer} runs on the other Nodes, and can choose one of them`;
  return blocked(
    'AnnouncedNodeDown',
    `${announcer} still names Node ${node}, which is down (${why}), so the address cannot leave it. ${cure}`,
  );
}

export function kubeVipCause(before: Service | undefined, after: Service | undefined): string | undefined {
  const [was, is] = [before, after].map((service) => service?.annotations[VIP_HOST_ANNOTATION]);
  return before && is && is !== was ? `kube-vip chose Node ${quote(is)}` : undefined;
}

/** A Lease's name is ambiguous where names hold hyphens, so it is built from the Service and never parsed. */
export function isAbout({ key, namespace, name }: Service, announcement: Announcement): boolean {
  return announcement.service === key || announcement.name === `cilium-l2announce-${namespace}-${name}`;
}

export function nodeOf(announcement: Announcement | undefined, now: number): string | undefined {
  const hasLapsed = announcement?.renewedAt !== undefined && announcement.renewedAt < now - LEASE_COUNTS_FOR;
  return hasLapsed || announcement?.deleting ? undefined : announcement?.node;
}

/** MetalLB makes a new object for each move, and a dead speaker's stays a while, so the newest counts. */
export function chosenNode(service: Service, announcements: Announcement[], now: number): string | undefined {
  const [newest] = announcements
    .filter((one) => isAbout(service, one) && nodeOf(one, now))
    .sort((a, b) => b.createdAt - a.createdAt || Number(BigInt(b.resourceVersion) - BigInt(a.resourceVersion)));
  return newest?.node;
}
