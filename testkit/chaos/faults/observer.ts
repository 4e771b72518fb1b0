// Both replicas stop, and a Lotse in observe mode runs alone while the cluster goes on changing. It has the leader's
// token and permissions, so nothing but its own code keeps it from writing.
import { waitFor, type Service, type Stack } from '../../stack/index.js';
import { leaderOf, Replica } from '../replicas.js';
import { workflowsRun, type FaultContext, type FaultKind } from './fault.js';

/** It logs a difference once two sweeps in a row have found it. */
const OBSERVES_FOR_MS = 10_000;

/** What only Lotse writes to Kubernetes. An operation can make one of these go, but never makes a new one. */
async function marksOfLotse({ kube }: Stack): Promise<string[]> {
  const [nodes, services, ...versioned] = await Promise.all([
    kube.listNodes(),
    kube.list<Service>('/api/v1/services'),
    kube.list('/api/v1/namespaces/default/events'),
    kube.list('/api/v1/namespaces/kube-system/configmaps'),
    kube.list('/apis/coordination.k8s.io/v1/namespaces/kube-system/leases'),
  ]);
  return [
    ...nodes.flatMap(({ metadata }) =>
      metadata?.labels?.['node.kubernetes.io/instance-type'] ? `the labels of Node ${metadata.name}` : [],
    ),
    ...services.flatMap(({ metadata, status }) =>
      (status?.conditions ?? []).map(({ type, message }) => `${type} of Service ${metadata?.name}: ${message}`),
    ),
    ...versioned
      .flat()
      .filter((object) => 'involvedObject' in object || /lotse|cloud-controller/.test(object.metadata?.name ?? ''))
      .map(({ metadata }) => `version ${metadata?.resourceVersion} of ${metadata?.name}`),
  ];
}

async function observe({ stack, checker, replicas }: FaultContext): Promise<void> {
  const before = await marksOfLotse(stack);
  const env = { LOTSE_MODE: 'observe', TEMPORAL_ADDRESS: undefined };
  const observer = await Replica.create(stack, `observer-${Date.now()}`, { entry: replicas[0]?.entry, env });
  try {
    void observer.supervise((log) => checker.report(`An observer crashed:\n${log}`));
    await workflowsRun(checker).catch((cause: unknown) => {
      // It leaves most of the budget to others, and cannot tell that this one refills far faster than Hetzner's.
      if (observer.log.includes('is left to others')) return;
      throw new Error(`The observer never looked. Its log ends:\n${observer.process.tail(10)}`, { cause });
    });
    const until = Date.now() + OBSERVES_FOR_MS;
    await waitFor('the observer', () => observer.log.includes('Lotse would') || Date.now() > until);
  } finally {
    await observer.retire();
  }
  if (observer.log.includes('Lotse would')) checker.count('an observer says what it would change');
  if (observer.writesSent > 0 || observer.log.includes('A write was refused'))
    checker.report('An observer tried to write');
  for (const mark of await marksOfLotse(stack)) if (!before.includes(mark)) checker.report(`An observer wrote ${mark}`);
}

export const observerAlone: FaultKind = {
  name: 'only an observer runs',
  isOutage: true,
  async strike(context) {
    const { replicas, intent } = context;
    await leaderOf(replicas);
    // The standby goes first, or it would lead for a moment.
    const inOrder = replicas.toSorted((a, b) => Number(a.leads) - Number(b.leads));
    let restart = (): void => undefined;
    const observed = new Promise<void>((resolve) => (restart = resolve));
    await intent.whileWorkflowsMayForget(async () => {
      try {
        for (const replica of inOrder) await replica.stopUntil(observed);
        await observe(context);
      } finally {
        restart();
      }
    });
  },
};
