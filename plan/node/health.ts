// Whether a Node does its job, as `lotse status` shows it.
import type { Node } from '../../kube/objects.js';

export interface NodeHealth {
  status: 'True' | 'False';
  reason: 'Ready' | 'NodeNotReady' | 'ServerOff';
  message: string;
}

/** Kubernetes goes on calling a Node Ready for most of a minute after its server has gone off. */
export function nodeHealth({ ready, providerId }: Node, isServerOff: boolean): NodeHealth {
  if (isServerOff) {
    return { status: 'False', reason: 'ServerOff', message: `Server ${providerId} is off: power it on, or delete it` };
  }
  return ready
    ? { status: 'True', reason: 'Ready', message: 'The Node is Ready' }
    : { status: 'False', reason: 'NodeNotReady', message: 'The Node is not Ready: check its kubelet and its network' };
}
