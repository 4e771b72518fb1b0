// A step of fencing or repair is one patch of the Node, which some follow with a power action.
import type { NodePatch } from '../../kube/cluster.js';
import type { KubeEvent } from '../../kube/events.js';
import type { Step } from '../step.js';

export type PowerKind = 'powerOff' | 'powerOn' | 'reset';

/** How an attempt ends. `recovered` is no verdict yet: it becomes `repaired` if the Node stays Ready, and else `failed`. */
export type Result = 'recovered' | 'failed' | 'cancelled';

export interface RepairChange {
  kind: PowerKind | 'fence' | 'liftTaint' | 'noteServer' | 'endRepair';
  patch: NodePatch;
  event?: Omit<KubeEvent, 'component'>;
  result?: Result | 'repaired';
}

export type RepairStep = Step<RepairChange>;

export function isPowerKind(kind: string): kind is PowerKind {
  return kind === 'powerOff' || kind === 'powerOn' || kind === 'reset';
}
