// What the phases of a rollout get to see, and the wait for a new Node that two of them share.
import type { Node } from '../../kube/objects.js';
import { holdsPrivately } from '../node/machine.js';
import { isUninitialized } from '../node/marks.js';
import { some } from '../problem.js';
import type { Phase } from '../rollout.js';
import { podRanges } from '../routes.js';
import type { PoolChange } from './change.js';
import { DRAINED_BY_ANNOTATION } from './marks.js';
import type { Member } from './members.js';
import type { RolloutRecord } from './record.js';
import type { Situation, Traffic } from './situation.js';

export interface Rolling extends Situation {
  rollout: RolloutRecord;
  /** The member that is rolled. Absent once its server is gone. */
  member?: Member;
  /** Its Node, which outlives the server until it is deleted. */
  node?: Node;
  successor?: Member;
  /** The groups file still asks for this rollout. */
  isWanted: boolean;
}

/** A phase that several tables share. */
export type SharedPhase<Name extends string> = Omit<Phase<Rolling, PoolChange, Name>, 'rollBack'>;

/** Where a table ends without success. `undo` takes back what has been done; `halt` also stops all further rollouts. */
export type Exit = 'undo' | 'halt';

/** The planner takes over in these phases, with a rollout that does the taking back. */
export const exits: Record<Exit, SharedPhase<never>> = {
  undo: { isDone: () => false, next: 'end' },
  halt: { isDone: () => false, next: 'end' },
};

/** What a new or rebuilt server lacks before it can take another's work. It completes "Waiting for". */
export function awaitedOf(it: Situation, { server, node }: Member): string | undefined {
  if (!node || isUninitialized(node)) return `the Node of server ${server.name} to register`;
  if (!node.ready || DRAINED_BY_ANNOTATION in node.annotations) return `Node ${node.name} to turn Ready`;
  const isRouted = (range: string): boolean =>
    it.network?.routes.some(({ destination, gateway }) => destination === range && holdsPrivately(server, gateway)) ??
    false;
  if (it.hasRoutes && !podRanges(node).every(isRouted)) return `the route of Node ${node.name}`;
  const joining = trafficOf(it, node, 'joining');
  const isHealthy = it.traffic.has(node.name) && joining.length === 0;
  return isHealthy
    ? undefined
    : `Node ${node.name} to turn healthy in the load balancer of ${some(joining) || 'each Service'}`;
}

/** The keys of the Services for which the Node is in that state. */
export function trafficOf({ traffic }: Situation, { name }: Node, state: Traffic['state']): string[] {
  return traffic.get(name)?.flatMap((one) => (one.state === state ? one.service : [])) ?? [];
}
