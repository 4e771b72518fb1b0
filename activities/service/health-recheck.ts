// After Lotse's own writes, the health that the last sweep found is out of date. This follows it until it has settled.
import { messageOf } from '../../lib/errors.js';
import { monotonicNow, SECOND } from '../../lib/time.js';
import { runAs } from '../../lib/work.js';
import { serviceWorkflowId } from '../../lib/workflow-ids.js';
import { isUndecided } from '../../plan/service/load-balancer/traffic/health.js';
import type { Workflows } from '../activity.js';
import type { Context } from '../context.js';
import { publishHealth } from './health.js';
import type { Observer } from './observe.js';

/** Lets a burst of writes end. What is then shown comes from the cache, which each write has amended. */
const FIRST_DELAY = SECOND;
/** The gaps between readings while Hetzner has yet to check a target. After the last, the sweep takes over. */
const READING_DELAYS = [5, 15, 30, 60].map((seconds) => seconds * SECOND);

interface Means {
  context: Context;
  observer: Observer;
  workflows: Pick<Workflows, 'tell'>;
}

/** By the key of the Service. They decide and write nothing at Hetzner, so they need not outlast the process. */
const timers = new Map<string, NodeJS.Timeout>();

/** Call this after a write to the Service's load balancer. A later call starts the sequence anew. */
export function recheckHealth(means: Means, key: string): void {
  const schedule = (delay: number, since: number | undefined, [next, ...later]: number[]): void => {
    const check = async (): Promise<void> => {
      const isSettled = await showHealth(means, key, since).catch((error: unknown) => {
        means.context.log.debug({ service: key, error: messageOf(error) }, 'Could not show the health of the targets');
        return false;
      });
      if (timers.get(key) !== timer) return;
      if (isSettled || next === undefined) timers.delete(key);
      else schedule(next, monotonicNow() + next / 2, later);
    };
    const timer = setTimeout(() => void runAs({ priority: () => 'normal' }, check), delay).unref();
    clearTimeout(timers.get(key));
    timers.set(key, timer);
  };
  schedule(FIRST_DELAY, undefined, READING_DELAYS);
}

/** Returns whether every target has a verdict. Services that are due at about the same time share one listing. */
async function showHealth({ context, observer, workflows }: Means, key: string, since?: number): Promise<boolean> {
  const { loadBalancers } = context.project();
  const id = observer.spec(key)?.record.loadBalancer;
  if (id === undefined) return true;
  if (since !== undefined) await loadBalancers.all(since);
  const loadBalancer = loadBalancers.peek(id);
  if (typeof loadBalancer !== 'object') return true;

  const known = await publishHealth(context, key, loadBalancer, observer.world);
  if (known && !known.isShown) {
    await workflows.tell(serviceWorkflowId(key), { health: known.note });
    known.isShown = true;
  }
  return !known || !loadBalancer.targets.some(isUndecided);
}
