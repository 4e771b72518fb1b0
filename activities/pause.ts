// Follows `lotse/paused`, and the pods of an HCCM that still runs. What they hold back is decided in plan/pause.ts.
import { isKubeError } from '../kube/api.js';
import { runningPods } from '../kube/controllers.js';
import type { KubeObject } from '../kube/objects.js';
import type { Store } from '../kube/store.js';
import { messageOf } from '../lib/errors.js';
import { metrics } from '../lib/metrics.js';
import { MINUTE, pause as sleep, SECOND } from '../lib/time.js';
import { competingHccm, hccmIsRunning } from '../plan/hccm.js';
import { ANY_SERVICE, holding, PAUSED_ANNOTATION, pauseOn, type Pausable, type Pauses } from '../plan/pause.js';
import type { Problem } from '../plan/problem.js';
import type { Clients, Context } from './context.js';
import { announce, theCluster } from './events.js';
import type { Finding, PlannedChange } from './kind.js';

/** The reason of the Event by which `lotse pause` learns that the controller has seen it. */
export const PAUSE_STARTED = 'PauseStarted';

interface Watched {
  endedAt: Map<string, number>;
  hccmPod?: string;
}

/** Only the controller watches. `lotse plan` does not, so it shows what Lotse would do once HCCM is gone. */
const watched = new WeakMap<Clients['cluster'], Watched>();

export function pausesOf({ controllers, cluster }: Clients): Pauses {
  return {
    observing: controllers.observe !== undefined,
    kubeSystem: cluster.kubeSystem.get('kube-system'),
    ...watched.get(cluster),
  };
}

/** Puts a change among those of a finding, or among those that `pause` holds back. */
export function addChange(finding: Finding, change: PlannedChange, pause: Problem | undefined): void {
  if (!pause) return void finding.changes.push(change);
  const known = finding.problems.find(({ message }) => message === pause.message);
  if (known) known.heldBack = [...(known.heldBack ?? []), change];
  else finding.problems.push(holding(pause, [change]));
}

/** False if the role does not allow it, as HCCM's does not. */
export function readKubeSystem({ cluster }: Pick<Clients, 'cluster'>): Promise<boolean> {
  return listIfPermitted(cluster.kubeSystem);
}

/**
 * Resolves once it is known whether writes are held back. Nodes and Services must have been listed.
 * `ownLease` is the `<namespace>/<name>` of the Lease that this process holds, if it holds one.
 */
export async function watchPauses(context: Context, ownLease: string | undefined, stop: AbortSignal): Promise<void> {
  const { cluster, controllers } = context;
  const state: Watched = { endedAt: new Map() };
  watched.set(cluster, state);
  followAnnotation(context, state, 'Node', cluster.nodes);
  followAnnotation(context, state, 'Service', cluster.services);

  const warningIfRefused = `Lotse may not list the Namespace kube-system, so ${PAUSED_ANNOTATION} on it has no effect: grant that`;
  const onListed = (): void => followAnnotation(context, state, 'Namespace', cluster.kubeSystem);
  await Promise.all([
    watchIfPermitted(context, cluster.kubeSystem, { attempts: Infinity, warningIfRefused, onListed }, stop),
    // An observer is meant to run beside HCCM.
    controllers.observe ? undefined : watchHccm(context, state, ownLease, stop),
  ]);
}

/** An object's own workflow is woken as for any edit. The sweep finds all others that a pause has held back. */
function followAnnotation<T extends KubeObject>(
  context: Context,
  { endedAt }: Watched,
  kind: Pausable,
  store: Store<T>,
): void {
  const changed = (before: T | undefined, after: T | undefined): void => {
    const [old, pause] = [pauseOn(kind, before), pauseOn(kind, after)];
    if (old?.message === pause?.message) return;
    const labels = { kind, name: (after ?? before)?.key };
    if (pause) metrics.paused.set(labels, 1);
    else metrics.paused.remove(labels);
    if (before && !pause) endedAt.set(kind === 'Service' ? before.key : ANY_SERVICE, Date.now());

    if (old || kind === 'Namespace') context.wake('sweep', 'change');
    if (kind === 'Namespace' && before)
      void announce(context, theCluster, pause ? PAUSE_STARTED : 'PauseEnded', pause?.message ?? 'Lotse goes on');
  };
  for (const object of store.all) changed(undefined, object);
  store.onChange(changed);
}

function watchHccm(context: Context, state: Watched, ownLease: string | undefined, stop: AbortSignal): Promise<void> {
  const { cluster, log } = context;
  const pods = runningPods(cluster.api, 'kube-system', log);
  const update = (): void => {
    const hccmPods = pods.all.flatMap(({ hccm, key }) => (hccm ? { key, ...hccm } : []));
    const pod = competingHccm(hccmPods, (name) => cluster.nodes.get(name), ownLease)?.key;
    if (pod === state.hccmPod) return;
    state.hccmPod = pod;
    metrics.hccmRunning.set(Number(pod !== undefined));
    if (pod === undefined) {
      state.endedAt.set(ANY_SERVICE, Date.now());
      log.info('HCCM has stopped, so Lotse goes on');
    } else log.warn(hccmIsRunning(pod).message);
    context.wake('sweep', 'change');
  };
  const onListed = (): void => {
    update();
    pods.onChange((before, after) => (before?.hccm ?? after?.hccm) && update());
    cluster.nodes.onChange((before, after) => before?.ready !== after?.ready && update());
  };
  const warningIfRefused =
    'Lotse may not list the pods of kube-system, so it would not notice a running HCCM: grant that';
  // A list that keeps failing must not keep new Nodes tainted.
  return watchIfPermitted(context, pods, { attempts: 3, warningIfRefused, onListed }, stop);
}

interface Watching {
  /** How often a list that fails is tried before Lotse starts its work without it. */
  attempts: number;
  warningIfRefused: string;
  onListed: () => void;
}

/** Resolves after the first list, or once Kubernetes has refused it. It goes on trying, so a permission may come later. */
async function watchIfPermitted<T extends KubeObject>(
  { log }: Context,
  store: Store<T>,
  { attempts, warningIfRefused, onListed }: Watching,
  stop: AbortSignal,
): Promise<void> {
  const list = (): Promise<boolean | undefined> =>
    listIfPermitted(store).catch((error: unknown) => {
      log.warn({ error: messageOf(error) }, 'Cannot tell yet whether writes must be held back');
      return undefined;
    });
  let isListed = await list();
  for (let attempt = 1; isListed === undefined && attempt < attempts && !stop.aborted; attempt++)
    isListed = await sleep(SECOND, stop).then(list);
  if (isListed === false) log.warn(warningIfRefused);

  void (async () => {
    while (!isListed && !stop.aborted) isListed = await sleep(MINUTE, stop).then(list);
    onListed();
    await store.watch(stop);
  })();
}

async function listIfPermitted<T extends KubeObject>(store: Store<T>): Promise<boolean> {
  try {
    await store.refresh();
    return true;
  } catch (error) {
    if (isKubeError(error, 403)) return false;
    throw error;
  }
}
