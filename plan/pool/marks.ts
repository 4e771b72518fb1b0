// The labels and annotations that pools write or obey.
import type { Server } from '../../hetzner/resources.js';
import type { KubeObject } from '../../kube/objects.js';
import { PAUSED_ANNOTATION } from '../pause.js';
import { quote, type Problem } from '../problem.js';
import { CLUSTER_LABEL, CREATED_LABEL } from '../service/labels.js';
import { anyCase, goBoolean } from '../syntax/values.js';

/** On a server that Lotse made, once it has been a Node. A Node that is deleted by hand then costs no server. */
export const JOINED_LABEL = 'lotse/joined';

/** On a Node that a pool has cordoned, with that pool's name. Lotse lifts no other cordon. */
export const DRAINED_BY_ANNOTATION = 'lotse/drained-by';

export function makerLabels(clusterId: string): Server['labels'] {
  return { [CLUSTER_LABEL]: clusterId, [CREATED_LABEL]: 'true' };
}

export function isMadeByCluster({ labels }: Server, clusterId: string): boolean {
  return labels[CLUSTER_LABEL] === clusterId && CREATED_LABEL in labels;
}

/** On the groups ConfigMap, where `lotse/paused` itself pauses every pool. */
export function pauseAnnotationOf(pool: string): string {
  return `${PAUSED_ANNOTATION}.${pool}`;
}

/** Any value but false pauses: a typing error must not cost the protection. */
export function poolPause(pool: string, { key, annotations }: KubeObject): Problem | undefined {
  const isSet = (name: string): boolean => anyCase(goBoolean).parse(annotations[name]?.trim() ?? 'false') !== false;
  const name = [pauseAnnotationOf(pool), PAUSED_ANNOTATION].find(isSet);
  if (name === undefined) return undefined;
  const cure = name === PAUSED_ANNOTATION ? 'remove that annotation' : `run "lotse resume pool/${pool}"`;
  const message = `ConfigMap ${key} has ${name}: ${quote(annotations[name] ?? '')}, so nothing is changed for the pool: ${cure} to go on`;
  return { severity: 'paused', reason: 'Paused', message, suspends: true };
}
