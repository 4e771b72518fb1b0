// The writes that a pool makes, and how they read in a plan and in a history.
import type { Choice } from '../autoscaler/pool.js';
import { some } from '../problem.js';
import { stepFor, type Step } from '../step.js';
import type { PinnedImage } from './record.js';

interface ServerRef {
  id: number;
  name: string;
}

export type PoolChange =
  | ({ kind: 'createServer'; name: string; image: number } & Choice)
  | { kind: 'startServer' | 'noteJoined'; server: ServerRef }
  | { kind: 'rebuildServer'; server: ServerRef; image: PinnedImage }
  /** `why` completes "because". */
  | { kind: 'deleteServer'; server: ServerRef; why: string }
  | { kind: 'cordon' | 'uncordon' | 'deleteNode'; node: string }
  | { kind: 'evictPods'; node: string; pods: string[] };

/** Changes of one kind that are made side by side, since a creation takes half a minute. */
export interface Batch {
  kind: PoolChange['kind'];
  changes: PoolChange[];
}

const BATCH_SIZE = 10;

/** Evictions come last: a PodDisruptionBudget may refuse them for hours, which must hold up nothing else. */
const ORDER: PoolChange['kind'][] = [
  ...(['noteJoined', 'uncordon', 'deleteServer', 'deleteNode', 'startServer'] as const),
  ...(['createServer', 'cordon', 'rebuildServer', 'evictPods'] as const),
];

export function poolWorkflowId(name: string): string {
  return `pool/${name}`;
}

export function refOf({ id, name }: ServerRef): ServerRef {
  return { id, name };
}

export function isRemoval({ kind }: Pick<PoolChange, 'kind'>): boolean {
  return ['deleteServer', 'rebuildServer', 'deleteNode', 'evictPods'].includes(kind);
}

export function stepsFor(pool: string, all: PoolChange[]): Step<Batch>[] {
  return ORDER.flatMap((kind) => {
    const changes = all.filter((change) => change.kind === kind).slice(0, BATCH_SIZE);
    if (changes.length === 0) return [];
    const descriptions = changes.map(describeChange);
    const summary = some(descriptions, 1);
    const details = {
      owner: poolWorkflowId(pool),
      description: descriptions.join('; '),
      summary,
      ...(changes.length > 1 && { audit: { change: summary, parts: descriptions } }),
    };
    return stepFor({ kind, changes }, { ...details, removal: isRemoval({ kind }) });
  });
}

export function describeChange(change: PoolChange): string {
  switch (change.kind) {
    case 'createServer':
      return `create server ${change.name} (${change.serverType} in ${change.location}, image ${change.image})`;
    case 'startServer':
      return `start the new server ${change.server.name}`;
    case 'noteJoined':
      return `note on server ${change.server.name} that it has joined`;
    case 'rebuildServer':
      return `erase server ${change.server.name} and rebuild it with image ${change.image.name ?? change.image.id}`;
    case 'deleteServer':
      return `delete server ${change.server.name}, because ${change.why}`;
    case 'cordon':
    case 'uncordon':
      return `${change.kind} Node ${change.node}`;
    case 'deleteNode':
      return `delete Node ${change.node}, whose disk is gone`;
    case 'evictPods':
      return `evict ${some(change.pods)} from Node ${change.node}`;
  }
}
