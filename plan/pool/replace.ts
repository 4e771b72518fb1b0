// `rollout: replace`. The new server serves before the old one is drained.
//
//   create -> join -> cordon -> evict -> detach -> delete
//
// Removing a server, as surplus or as the successor of a rollout that has failed, is the same table from `cordon` on.
import type { Rollout } from '../rollout.js';
import type { PoolChange } from './change.js';
import { drainPhases, lastCheck, mustSpare, type DrainPhase } from './drain.js';
import { awaitedOf, exits, type Exit, type Rolling } from './rolling.js';
import { joinTimeoutOf } from './situation.js';

export const replaceServer: Rollout<Rolling, PoolChange, 'create' | 'join' | DrainPhase | 'delete' | Exit> = {
  name: 'replaceServer',
  phases: {
    // The successor is ordered like any other server, and goes through the fallbacks. See fill.ts.
    create: {
      exitEarly: (it) => (mustSpare(it) ? 'undo' : !it.member && !it.successor ? 'end' : undefined),
      isDone: (it) => it.successor !== undefined && (it.successor.node !== undefined || isStarted(it)),
      next: 'join',
      timeout: () => Infinity,
    },

    join: {
      exitEarly: (it) => (!it.successor || hasFailed(it) ? 'halt' : mustSpare(it) ? 'undo' : undefined),
      isDone: (it) => it.successor !== undefined && !awaitedOf(it, it.successor),
      next: 'cordon',
      timeout: ({ pool }) => joinTimeoutOf(pool),
      onTimeout: 'halt',
      // Until its Node registers, the order has the wait.
      report: (it, timer) => it.successor?.node && timer.wait('Joining', `Waiting for ${awaitedOf(it, it.successor)}`),
    },

    ...drainPhases('delete'),

    delete: {
      steps({ member, node, rollout }) {
        if (member) return [{ kind: 'deleteServer', server: rollout.server, why: whyDeleted(rollout) }];
        return node ? [{ kind: 'deleteNode', node: node.name }] : [];
      },
      exitEarly: (it) => it.member && lastCheck(it),
      isDone: ({ member, node }) => !member && !node,
      next: 'end',
    },

    ...exits,
  },
};

function isStarted(it: Rolling): boolean {
  return it.successor?.server.status === 'running' && !hasFailed(it);
}

function hasFailed({ record, rollout, successor }: Rolling): boolean {
  return (
    !successor?.node && record.orders.some(({ name, failure }) => name === rollout.successor && failure !== undefined)
  );
}

function whyDeleted({ successor, isUndo }: Rolling['rollout']): string {
  if (isUndo) return 'the rollout that created it was taken back';
  return successor === undefined ? 'the pool has more servers than its max' : `${successor} has replaced it`;
}
