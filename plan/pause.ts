// What holds writes back: `lotse/paused` on a Node, a Service or the Namespace kube-system, observe mode, and an HCCM
// that still runs.
import type { KubeObject, Node } from '../kube/objects.js';
import { hccmIsRunning } from './hccm.js';
import { quote, type HeldStep, type Problem } from './problem.js';
import type { StepPlan } from './step.js';
import { anyCase, goBoolean } from './syntax/values.js';

export const PAUSED_ANNOTATION = 'lotse/paused';

export type Pausable = 'Node' | 'Service' | 'Namespace';

/** What bears on every object. */
export interface Pauses {
  observing: boolean;
  /** Absent if it may not be read. */
  kubeSystem?: KubeObject;
  /** The `<namespace>/<name>` of a pod in which HCCM is at work. */
  hccmPod?: string;
  /** When this process last saw a pause end: by the key of a Service, and under `ANY_SERVICE` for a Node or the cluster. */
  endedAt?: ReadonlyMap<string, number>;
}

export const ANY_SERVICE = '';

export const noPauses: Pauses = { observing: false };

export const observeMode: Problem = {
  severity: 'paused',
  reason: 'Observing',
  message: 'LOTSE_MODE is observe, so Lotse only shows what it would do',
};

/** The kinds of step that go on during a pause of the cluster: none writes to Hetzner or takes a Node away. */
const KUBERNETES_ONLY = [
  ...['initialize', 'relabel', 'setAddresses', 'setCondition', 'markShutDown', 'markRunning'],
  ...['liftTaint', 'noteServer', 'endRepair'],
  ...['claim', 'note', 'publish', 'release'],
];

/** Steps that end an outage. HCCM knows nothing of them, so it cannot undo them. */
const ENDS_OUTAGE = ['assignAddress', 'powerOn'];
/** Steps that a failover or a repair needs on the way, or that only keep Lotse's notes. HCCM touches none of that. */
const UNKNOWN_TO_HCCM = ['unassignAddress', 'note', 'noteServer', 'liftTaint', 'endRepair'];

/** The pause that an object's own annotation asks for. A bad value pauses too: a typing error must not cost the protection. */
export function pauseOn(kind: Pausable, object: KubeObject | undefined): Problem | undefined {
  const text = object?.annotations[PAUSED_ANNOTATION];
  const value = text !== undefined && anyCase(goBoolean).parse(text.trim());
  if (!object || value === false) return undefined;

  const [what, resume] =
    kind === 'Namespace'
      ? ['nothing is changed at Hetzner and no Node is deleted', 'lotse resume']
      : ['nothing is changed for it', `lotse resume ${kind.toLowerCase()}/${object.key}`];
  if (value) {
    const message = `${kind} ${object.key} has ${PAUSED_ANNOTATION}, so ${what}: run "${resume}" to go on`;
    return { severity: 'paused', reason: 'Paused', message };
  }
  const message = `${PAUSED_ANNOTATION} on ${kind} ${object.key} is ${quote(text)}, so ${what}: it must be true or false`;
  return { severity: 'paused', reason: 'InvalidAnnotation', message, alarming: true };
}

/** The same as that object's own workflow reports it, whether or not there is anything to hold back. */
export function ownPause(kind: Pausable, object: KubeObject | undefined): Problem | undefined {
  const pause = pauseOn(kind, object);
  return pause && { ...pause, suspends: true };
}

/** What the sweep shows as holding back the whole cluster, observe mode aside. */
export function clusterPause({ kubeSystem, hccmPod }: Pauses): Problem | undefined {
  return pauseOn('Namespace', kubeSystem) ?? (hccmPod === undefined ? undefined : hccmIsRunning(hccmPod));
}

/** What holds back a step of this kind, whichever object it is for. Give several kinds for steps that rest on one another. */
export function generalPause({ observing, kubeSystem, hccmPod }: Pauses, ...kinds: string[]): Problem | undefined {
  if (kinds.length === 0) return undefined;
  if (observing) return observeMode;
  const passesPause = kinds.every((kind) => KUBERNETES_ONLY.includes(kind));
  const passesHccm =
    kinds.some((kind) => ENDS_OUTAGE.includes(kind)) || kinds.every((kind) => UNKNOWN_TO_HCCM.includes(kind));
  return clusterPause({
    observing,
    kubeSystem: passesPause ? undefined : kubeSystem,
    hccmPod: passesHccm ? undefined : hccmPod,
  });
}

export function nodePause(pauses: Pauses, node: Node | undefined, kind: string): Problem | undefined {
  return ownPause('Node', node) ?? generalPause(pauses, kind);
}

/** The same for a step on a route. The route of a paused Node stays, whoever wants it gone. */
export function routePauses(
  pauses: Pauses,
  nodes: Node[],
): (change: { kind: string; destination?: string }, node?: Node) => Problem | undefined {
  const paused = nodes.filter((node) => pauseOn('Node', node));
  return ({ kind, destination = '' }, node) => {
    const holder = paused.find(({ podCidrs }) => podCidrs.includes(destination));
    return nodePause(pauses, node, kind) ?? pauseOn('Node', holder);
  };
}

export function holding(pause: Problem, steps: HeldStep[]): Problem {
  return { ...pause, heldBack: steps.map(({ description, removal }) => ({ description, removal })) };
}

/** The plan without its steps from `index` on, and with a problem that lists them. Lotse's own notes are not worth that. */
export function holdBack<P extends StepPlan>(plan: P, pause: Problem, index = 0): P {
  const held = plan.steps.slice(index).filter(({ change }) => change.kind !== 'note');
  const problems = held.length > 0 || pause.suspends ? [holding(pause, held), ...plan.problems] : plan.problems;
  return { ...plan, steps: plan.steps.slice(0, index), problems };
}

export function isPause({ severity }: Problem): boolean {
  return severity === 'paused';
}
