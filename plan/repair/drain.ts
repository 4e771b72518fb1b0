// What must leave a fenced Node before its server may have it back.
import type { Taint } from '../../kube/objects.js';
import type { Pod, Toleration, Workload } from '../../kube/workload.js';
import { some } from '../problem.js';
import { FENCE } from './marks.js';
import type { Reading } from './situation.js';

/** In words. Undefined once nothing is left, and if Lotse has no right to look. */
export function leftOnNode({ workload }: Reading): string | undefined {
  if (!workload) return undefined;
  if ('error' in workload) return `pods and VolumeAttachments that cannot be listed (${workload.error})`;
  return whatIsLeft(workload, staysWhenFenced);
}

/** The pods that do not stay, and the volumes that no staying pod uses. */
export function whatIsLeft({ pods, attachments }: Workload, stays: (pod: Pod) => boolean): string | undefined {
  // A pod that stays keeps its volumes. Which those are would take the right to read every claim, so they are counted.
  const kept = new Set(pods.filter(stays).flatMap(({ claims }) => claims)).size;
  const leaving = attachments.filter(({ deleting }) => deleting || attachments.length > kept);
  const left = [
    ...pods.filter((pod) => !stays(pod)).map(({ key }) => `pod ${key}`),
    ...leaving.map(({ name }) => `VolumeAttachment ${name}`),
  ];
  return left.length > 0 ? some(left) : undefined;
}

/** A kubelet puts the mirror of a static pod back as often as it is evicted. */
function staysWhenFenced({ isMirror, deleting, tolerations }: Pod): boolean {
  return isMirror || (!deleting && tolerates(tolerations, FENCE));
}

export function tolerates(tolerations: Toleration[], taint: Taint): boolean {
  return tolerations.some(
    ({ key, operator, value = '', effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );
}
