import { initialState, objectKey, runLoop, type LoopState } from './loop.js';

/** `node/<name>` lives as long as its Node, and cleans up after it. */
export function node(input?: Partial<LoopState>): Promise<void> {
  const name = objectKey();
  const state = initialState(input);

  return runLoop(state, {
    // Every wake-up starts here. A new Node gets its provider ID, labels and addresses, and loses its taint.
    // The report names those of the syncs below that have work, and the loop starts them. A Node that is in order
    // therefore costs this one activity.
    main(sync) {
      rememberForCleanUp(state);
      const isNew = state.status.server === undefined;
      return sync.converge('initializeNode', `${isNew ? 'initialise' : 'check'} Node ${name}`, { isNew });
    },

    // The rest runs side by side, each with its own retries: a load balancer that hangs delays nothing else.
    routes: (sync) => sync.converge('syncRoutes', `check routes of ${name}`),
    targets: (sync, service) =>
      sync.converge('syncLoadBalancerTargets', `check targets${service ? ` in ${service}` : ''} of ${name}`, {
        service,
      }),

    // A Node that is not Ready is tainted if its server is off, deleted if it is gone, and repaired if it hangs.
    check: (sync) => sync.converge('checkNode', `check the server of ${name}`),
    repair: (sync) => sync.converge('repairNode', `check whether to fence or repair ${name}`),
  });
}

/**
 * Once the Node is deleted, `routes` and `targets` remove what it had, and the workflow ends. Kubernetes no longer knows
 * which pod range and targets those were, but the receipt of `initializeNode` does: a signed note of what that activity
 * saw. Its next run replaces the receipt, so a copy is kept, under another name, until every sync has succeeded.
 */
function rememberForCleanUp(state: LoopState): void {
  const kept = Object.entries(state.receipts).filter(([name]) => !(state.isSettled && name.startsWith('earlier/')));
  const latest = state.receipts.initializeNode;
  state.receipts = { ...Object.fromEntries(kept), ...(latest && { [`earlier/${latest.seal}`]: latest }) };
}
