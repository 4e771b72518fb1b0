// Wakes the Services whose addresses may have to move: for a Node's health, or for an announcer's choice.
import { isDeepStrictEqual } from 'node:util';
import type { WatchedAnnouncer } from '../../../kube/announcers.js';
import type { Node, Service } from '../../../kube/objects.js';
import { pause, SECOND } from '../../../lib/time.js';
import { serviceWorkflowId } from '../../../lib/workflow-ids.js';
import { announcerOf, mayClaim, usesAddresses } from '../../../plan/service/address/address.js';
import { isAbout, nodeOf } from '../../../plan/service/address/announcers.js';
import { holderInputs, whyUnfit } from '../../../plan/service/address/candidates.js';
import { nodeCause } from '../../../plan/cause.js';
import { parseSpec, wantsLoadBalancer, type Spec } from '../../../plan/service/spec.js';
import type { LoadBalancerPolicy } from '../../../plan/policy.js';
import type { Context } from '../../context.js';
import { storeOf } from './observe.js';

const LOOK_FOR_ANNOUNCER_EVERY = 10 * SECOND;

/** Services must have been listed. */
export function watchAddresses(context: Context, policy: LoadBalancerPolicy, stop: AbortSignal): void {
  const { cluster, wake } = context;
  /** The Services that use addresses, by key. */
  const users = new Map<string, Spec>();
  const followed = new Set<WatchedAnnouncer>();
  // As for targets, this gets through to a Service that is waiting out a failure.
  const wakeEach = (specs: Spec[], cause: string): void => {
    for (const { service } of specs) wake(serviceWorkflowId(service.key), 'targets', cause);
  };
  const followersOf = (announcer: WatchedAnnouncer): Spec[] =>
    [...users.values()].filter((spec) => announcerOf(spec) === announcer);

  async function follow(announcer: WatchedAnnouncer): Promise<void> {
    followed.add(announcer);
    const store = storeOf(context, policy, announcer);
    const isReadable = (): Promise<boolean> =>
      store.refresh().then(
        () => true,
        () => false,
      );
    // Its CRD or the permission may come later. The Service's own pass says what is missing.
    let hasFailed = false;
    while (!(await isReadable())) {
      hasFailed = true;
      await pause(LOOK_FOR_ANNOUNCER_EVERY, stop);
      if (stop.aborted || followersOf(announcer).length === 0) return void followed.delete(announcer);
    }
    store.onChange((before, after) => {
      const [was, is] = [before, after].map((one) => nodeOf(one, Date.now()));
      const concerned = followersOf(announcer).filter(({ service }) =>
        [before, after].some((one) => one && isAbout(service, one)),
      );
      if (was !== is) wakeEach(concerned, is ? `${announcer} chose Node ${is}` : `${announcer} left Node ${was}`);
    });
    for (const { service } of hasFailed ? followersOf(announcer) : [])
      wake(serviceWorkflowId(service.key), 'change', `${announcer}'s objects became readable`);
    await store.watch(stop);
  }

  const note = (key: string, service: Service | undefined): void => {
    const spec = service && wantsLoadBalancer(service, policy) ? parseSpec(service, policy) : undefined;
    if (!spec || !usesAddresses(spec) || !mayClaim(spec, policy)) return void users.delete(key);
    users.set(key, spec);
    const announcer = announcerOf(spec);
    if (announcer && announcer !== 'kube-vip' && !followed.has(announcer)) void follow(announcer);
  };
  for (const service of cluster.services.all) note(service.key, service);
  cluster.services.onChange((before, after) => note((after ?? before)?.key ?? '', after));

  cluster.nodes.onChange((before, after) => {
    if (users.size > 0 && !isDeepStrictEqual(holderInputs(before), holderInputs(after)))
      wakeEach([...users.values()], causeOf(before, after));
  });
}

function causeOf(before: Node | undefined, after: Node | undefined): string {
  const isAsReady = before && after && before.ready === after.ready && whyUnfit(before) !== whyUnfit(after);
  return isAsReady
    ? `Node ${after.name} is ${whyUnfit(after) ?? `no longer ${whyUnfit(before)}`}`
    : nodeCause(before, after);
}
