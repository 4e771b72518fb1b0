// `rollout: rebuild`. The server keeps its ID and its addresses, and loses its disk.
//
//   cordon -> evict -> detach -> rebuild -> deleteNode -> join
//
// Going back to the former image after a failure is the same table once more.
import { SECOND } from '../../lib/time.js';
import { architectureOf } from '../autoscaler/pool.js';
import type { Rollout } from '../rollout.js';
import type { PoolChange } from './change.js';
import { drainPhases, lastCheck, type DrainPhase } from './drain.js';
import { awaitedOf, exits, type Exit, type Rolling } from './rolling.js';
import { joinTimeoutOf } from './situation.js';

/** A request times out after 15 s, so one that Hetzner does not show by now is not on its way either. */
const SHOWS_WITHIN = 30 * SECOND;

export const rebuildServer: Rollout<Rolling, PoolChange, DrainPhase | 'rebuild' | 'deleteNode' | 'join' | Exit> = {
  name: 'rebuildServer',
  phases: {
    ...drainPhases('rebuild'),

    rebuild: {
      steps(it) {
        const { rollout, record, member, script } = it;
        const image = rollout.isUndo ? rollout.formerImage : record.images[architectureOf(member?.server.type ?? '')];
        const isDue = requestOf(it) === 'notSent' && !script.problem;
        return isDue && image ? [{ kind: 'rebuildServer', server: rollout.server, image }] : [];
      },
      exitEarly(it) {
        const request = requestOf(it);
        if (!it.member) return 'end';
        if (request === 'refused' || request === 'failed') return 'halt';
        return request === 'notSent' ? lastCheck(it) : undefined;
      },
      isDone: (it) => requestOf(it) === 'done',
      next: 'deleteNode',
      timeout: () => Infinity,
      report: ({ script, rollout }, timer) =>
        script.problem ?? timer.wait('Rebuilding', `Waiting for Hetzner to rebuild server ${rollout.server.name}`),
    },

    // k3s refuses the erased host while the old Node stands for its former password.
    deleteNode: {
      steps: (it) => (it.node && isOldNode(it) ? [{ kind: 'deleteNode', node: it.node.name }] : []),
      isDone: (it) => !isOldNode(it),
      next: 'join',
    },

    join: {
      exitEarly: ({ member }) => (member ? undefined : 'end'),
      isDone: (it) => it.member !== undefined && !awaitedOf(it, it.member),
      next: 'end',
      timeout: ({ pool }) => joinTimeoutOf(pool),
      onTimeout: 'halt',
      report: (it, timer) => it.member && timer.wait('Joining', `Waiting for ${awaitedOf(it, it.member)}`),
    },

    ...exits,
  },
};

/** What became of the request to rebuild. After a crash or a lost reply, the server's actions tell. */
export function requestOf({
  rollout: { request },
  actions,
  now,
  dateOf,
}: Rolling): 'notSent' | 'underWay' | 'done' | 'failed' | 'refused' {
  if (!request) return 'notSent';
  if (request.isDone) return 'done';
  if (request.refusal !== undefined) return 'refused';
  const action = actions?.find(({ id, command }) => id > request.after && command === 'rebuild_server');
  if (!action) return actions && now >= dateOf(request.at) + SHOWS_WITHIN ? 'notSent' : 'underWay';
  return action.status === 'running' ? 'underWay' : action.status === 'success' ? 'done' : 'failed';
}

/** If Lotse was away, the new kubelet may have taken the Node over. It would not register again if that were deleted. */
function isOldNode({ node, rollout: { request } }: Rolling): boolean {
  return node !== undefined && node.uid === request?.nodeUid && node.bootId === request.bootId;
}
