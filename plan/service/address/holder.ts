// Keeps an address on a Node that can serve it.
//
// | The address is on          | Candidates | Plan                                              |
// | -------------------------- | ---------- | ------------------------------------------------- |
// | a candidate                | any        | nothing, whoever put it there                     |
// | another Node, or none      | some       | assign it to the best                             |
// | another Node, or none      | none       | nothing, and say why                              |
// | where others keep putting  | some       | nothing: two controllers would only pull it apart |
import type { Node } from '../../../kube/objects.js';
import { HOUR, isRecent } from '../../../lib/time.js';
import { isUnmanaged } from '../../node/marks.js';
import { blocked, quote, waiting, type Problem } from '../../problem.js';
import { refusalOf } from '../../step.js';
import { annotations } from '../annotations.js';
import type { SyncProgress, Plan } from '../changes.js';
import type { Spec } from '../spec.js';
import type { Address, AddressView } from '../world.js';
import { announcerOf, entryOf, nameOf, nodeWith, serverFor } from './address.js';
import { announcedNodeDown } from './announcers.js';
import { anyOf, explain, ranked, whyDown, whyNoPod, whyNotSelected, whyOutOfReach, whyUnfit } from './candidates.js';
import { refOf, type Assignment } from './changes.js';
import { isHeldOutside } from './consent.js';
import type { AddressEntry, Announcer } from './record.js';

/** How often in an hour an address is taken back from where somebody else has put it. */
const MAX_CORRECTIONS = 3;
/** How many Nodes one reconcile tries, if Hetzner refuses them. */
const MAX_TRIES = 3;

export const NO_HOLDER = 'NoAddressHolder';
export const CONTESTED = 'AddressContested';

export interface HolderPlan extends Plan {
  seen: Pick<AddressEntry, 'server' | 'displacedAt'>;
}

interface Choice {
  candidates: Node[];
  /** What is amiss for the Service that is being planned for. */
  problems: Problem[];
}

/** `members` share the address, so each of them comes to the same choice. */
export function planHolder(
  spec: Spec,
  address: Address,
  members: Spec[],
  world: AddressView,
  progress: SyncProgress,
): HolderPlan {
  const announcer = announcerOf(spec);
  const { candidates, problems } = announcer
    ? followAnnouncer(announcer, spec, address, members, world)
    : findCandidates(spec, address, members, world);
  const isCandidate = (server?: number): boolean =>
    server !== undefined && candidates.some((node) => serverFor(address, node) === server);

  const before = entryOf(spec, address);
  const isOnCandidate = isCandidate(address.holder);
  const recent = (times: number[] = []): number[] => times.filter((at) => isRecent(at, HOUR, world.now));
  let displacedAt = before?.displacedAt;
  if (!isOnCandidate && isCandidate(before?.server)) displacedAt = [...recent(displacedAt), world.now];
  if (isOnCandidate || progress.retryNow) displacedAt = displacedAt?.slice(-MAX_CORRECTIONS);
  // A server outside the cluster is not recorded. Later it would look like that of a Node that has left, and Lotse
  // would take the address from it.
  const seen = { server: isHeldOutside(address, members, world) ? undefined : address.holder, displacedAt };
  const stay = (...more: Problem[]): HolderPlan => ({ changes: [], problems: [...problems, ...more], seen });

  if (address.busyUntil !== undefined && address.busyUntil > world.now) {
    const message = `Robot may still be switching the ${nameOf(address)}`;
    return stay(waiting({}, 'AddressMoving', message, address.busyUntil));
  }
  if (isOnCandidate || candidates.length === 0) return stay();

  const holder = nodeWith(address.holder, address, world);
  if (holder && isUnmanaged(holder)) {
    const message = `The ${nameOf(address)} stays on Node ${holder.name}, which is unmanaged or paused: change that, or move it by hand`;
    return stay(blocked(NO_HOLDER, message));
  }
  const others = progress.retryNow ? [] : members.filter((member) => member !== spec);
  const counts = [displacedAt, ...others.map((member) => entryOf(member, address)?.displacedAt)];
  const [first] = counts.map(recent).find((times) => times.length > MAX_CORRECTIONS) ?? [];
  if (first !== undefined) {
    const message = `Somebody else keeps moving the ${nameOf(address)}, so Lotse leaves it alone until ${new Date(first + HOUR).toISOString()}: stop the other controller, and send resync`;
    return stay(blocked(CONTESTED, message));
  }

  // A move that has begun keeps its goal, whatever other addresses have done since.
  const isGoal = (node: Node): number =>
    Number(serverFor(address, node) === world.addresses?.movingTo?.(address.range));
  const order = ranked(candidates, address.range, address.floatingIp?.location, world).sort(
    (a, b) => isGoal(b) - isGoal(a),
  );
  return { changes: assignToFirst(order, address, holder, progress), problems, seen };
}

/** Goes on to the next Node after a refusal. If all have been refused, the first stays in the plan to be reported. */
function assignToFirst(
  order: Node[],
  address: Address,
  holder: Node | undefined,
  progress: SyncProgress,
): Plan['changes'] {
  // Robot's refusals are about the address or the account, and each try costs one of few switches.
  const tries = order.slice(0, address.floatingIp ? MAX_TRIES : 1).map((node): Assignment => {
    const server = serverFor(address, node) ?? 0;
    return { kind: 'assignAddress', address: refOf(address), server, node: node.name, from: holder?.name };
  });
  const codes = tries.map((change) => refusalOf(change, progress.refusals)?.code);
  if (codes.includes('floating_ip_assigned') && address.holder !== undefined)
    return [{ kind: 'unassignAddress', address: refOf(address) }];
  const next = codes.includes('unknown') ? codes.indexOf('unknown') : Math.max(codes.indexOf(undefined), 0);
  return tries.slice(next, next + 1);
}

function findCandidates(spec: Spec, address: Address, members: Spec[], world: AddressView): Choice {
  // Without the selector it is unknown which Nodes are prepared for the address.
  if (members.some(({ invalid }) => invalid.includes('nodeSelector') || invalid.includes('addressFollows')))
    return { candidates: [], problems: [] };
  const objectionOf = (member: Spec): ((node: Node) => string | undefined) =>
    anyOf(whyOutOfReach(address, world), whyNotSelected(member), whyDown(world), whyUnfit, whyNoPod(member, world));

  // Each member narrows the choice of those before it, unless that would leave none.
  let candidates: Node[] | undefined;
  for (const objection of members.map(objectionOf)) {
    const suitable: Node[] = (candidates ?? world.nodes).filter((node) => !objection(node));
    if (suitable.length > 0) candidates = suitable;
  }
  const own = objectionOf(spec);
  if (candidates?.some((node) => !own(node))) return { candidates, problems: [] };
  const message = candidates
    ? `No Node suits both this Service and the others that have the ${nameOf(address)}: give them the same Nodes. ${explain(candidates, own)}`
    : `No Node can take the ${nameOf(address)}, so it stays where it is. ${explain(world.nodes, own)}`;
  return { candidates: candidates ?? [], problems: [blocked(NO_HOLDER, message)] };
}

/** Only the announcer's Node answers for the address, so no other would do, however healthy. */
function followAnnouncer(
  announcer: Announcer,
  spec: Spec,
  address: Address,
  members: Spec[],
  world: AddressView,
): Choice {
  const choiceFor = ({ service }: Spec): string | undefined | Problem =>
    world.addresses?.announcedOn(announcer, service);
  const [name, own] = [members.map(choiceFor).find((one) => one !== undefined), choiceFor(spec)];
  const none = (message: string): Choice => ({ candidates: [], problems: [blocked(NO_HOLDER, message)] });
  if (typeof name === 'object') return { candidates: [], problems: [name] };
  if (name === undefined) {
    const cure = `check that it runs and that the Service has a ready pod, or remove ${annotations.addressFollows.key}`;
    return none(
      `${announcer} announces this Service from no Node, so the ${nameOf(address)} stays where it is: ${cure}`,
    );
  }

  const node = announcedNode(name, world);
  const why = node ? whyOutOfReach(address, world)(node) : 'no such Node';
  if (!node || why) {
    const cure = "keep the announcer off that Node, with the announcer's own node selector";
    return none(`${announcer} has chosen ${quote(name)}, where the ${nameOf(address)} cannot go (${why}): ${cure}`);
  }
  // The address still goes there: the announcer may be alive where only the kubelet is not.
  const down = whyDown(world)(node);
  if (down) return { candidates: [node], problems: [announcedNodeDown(announcer, node.name, down)] };
  const message = `${announcer} announces this Service from another Node than an older one that has the ${nameOf(address)}: give it an address of its own`;
  return { candidates: [node], problems: own === undefined || own === name ? [] : [blocked(NO_HOLDER, message)] };
}

/** kube-vip may go by the host name. */
export function announcedNode(name: string, { nodes }: Pick<AddressView, 'nodes'>): Node | undefined {
  return (
    nodes.find((one) => one.name === name) ?? nodes.find(({ labels }) => labels['kubernetes.io/hostname'] === name)
  );
}
