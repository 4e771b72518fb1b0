// Hetzner sends connections to a target until its checks have failed, by default for 45 s. Kubernetes knows at once that
// a pod or a Node is leaving, so Lotse takes the target out then, and puts it back when the Node can serve again.
import type { LoadBalancer } from '../../../../hetzner/load-balancer.js';
import { warning, type Problem } from '../../../problem.js';
import { advance, type Progress, type Rollout, type Timer } from '../../../rollout.js';
import { removalOf, type Change } from '../../changes.js';
import { silently, type RolloutContext, type RolloutPlan } from './context.js';
import { FAULTS } from './fitness.js';
import { isHealthy, roundOfChecks } from './health.js';
import { CHECKS_GRACE, standingsOf, type Drains, type Standing, type Standings } from './standing.js';

/** Keeps the record small. A target that is forgotten is simply added again. */
const MAX_REMEMBERED = 150;

interface Situation extends Standing, Pick<Standings, 'isDown' | 'awaitsRelief'> {
  loadBalancer: LoadBalancer;
}

const drainTarget: Rollout<Situation, Change, 'awaitingChecks' | 'leaving' | 'out' | 'returning'> = {
  name: 'drainTarget',
  phases: {
    // Removing a target may cut its open connections, which a failed check does not. So the checks get the first turn.
    awaitingChecks: {
      timeout: () => CHECKS_GRACE,
      isDone: ({ mustLeave, checksWillNotice }) => !mustLeave || !checksWillNotice,
      next: 'leaving',
      onTimeout: 'leaving',
      report: ({ node }, timer) => silently(timer.wait('Draining', `${node} is losing its pods`, timer.deadline)),
    },
    leaving: {
      steps: remove,
      exitEarly: ({ existing, mustLeave }) => (existing && !mustLeave ? 'end' : undefined),
      isDone: ({ existing }) => !existing,
      next: 'out',
      report: explainBrakes,
    },
    out: {
      runsDuringPause: true,
      isDone: (situation) => situation.existing !== undefined || mayReturn(situation),
      next: 'returning',
    },
    // The target is added like any other that is missing. Until it is healthy, it counts as missing for the brakes.
    returning: {
      timeout: ({ loadBalancer }) => Math.max(0, ...loadBalancer.listeners.map(roundOfChecks)),
      exitEarly: (situation) => {
        if (situation.mustLeave) return 'awaitingChecks';
        return situation.existing || mayReturn(situation) ? undefined : 'out';
      },
      isDone: ({ existing }) => existing !== undefined && isHealthy(existing),
      next: 'end',
      onTimeout: 'end',
      report: ({ node }, timer) => silently(timer.wait('Draining', `${node} is a target again`, timer.deadline)),
    },
  },
};

export interface DrainPlan extends RolloutPlan {
  /** Keys of the targets that were taken out. Each keeps its place within the type's limit. */
  out: Set<string>;
  /** Keys of the targets that are not added for now. */
  unfit: Set<string>;
}

export function planDrains(drains: Drains, context: RolloutContext): DrainPlan {
  const { loadBalancer, group } = drains;
  const { nodes, isLeftToChecks, isDown, awaitsRelief, spared, served } = standingsOf(drains, context);
  const start = { phase: 'awaitingChecks', since: context.clock.now };
  const outcomes = nodes
    .filter(({ progress, mustLeave }) => progress !== undefined || mustLeave)
    .map((one) => {
      const situation = { ...one, loadBalancer, isDown, awaitsRelief };
      return { key: one.key, ...advance(drainTarget, one.progress ?? start, situation, context.clock) };
    });

  // A Node without a pod is added as HCCM would add it: it fails its checks until it gets one.
  const isUnfit = ({ existing, progress, fault }: Standing): boolean =>
    !existing && !progress && !!fault && fault !== 'noPod';
  const absent = {
    out: new Set(outcomes.filter(({ progress }) => progress?.phase === 'out').map(({ key }) => key)),
    unfit: new Set(isLeftToChecks || isDown ? [] : nodes.filter(isUnfit).map(({ key }) => key)),
  };
  if (!context.keepsRecord) return { ...absent, changes: [], problems: [], record: {} };

  const changes = outcomes.flatMap(({ steps }) => steps);
  const targets = newest(outcomes);
  const record = {
    spared: spared.length > 0 && group.options.drainCordoned !== false ? spared : undefined,
    targets,
    served: targets && (changes.length > 0 ? served : context.record.drains?.served),
  };
  return { ...absent, changes, problems: outcomes.flatMap(({ problems }) => problems), record: { drains: record } };
}

function newest(outcomes: { key: string; progress?: Progress }[]): Record<string, Progress> | undefined {
  const entries = outcomes.flatMap(({ key, progress }) => (progress ? [[key, progress] as const] : []));
  entries.sort(([, a], [, b]) => b.since - a.since);
  return entries.length > 0 ? Object.fromEntries(entries.slice(0, MAX_REMEMBERED)) : undefined;
}

/** With no healthy target left, any Node that may be running is worth a check. */
function mayReturn({ fault, isReady, isDown }: Situation): boolean {
  return isDown ? fault !== 'off' && fault !== 'shuttingDown' : !fault && isReady;
}

function remove({ loadBalancer, existing, node, fault, brakesAllow }: Situation): Change[] {
  if (!existing || !fault || !brakesAllow) return [];
  return [{ ...removalOf(loadBalancer.id, existing, node), reason: FAULTS[fault] }];
}

function explainBrakes({ node, fault, brakesAllow, awaitsRelief }: Situation, timer: Timer): Problem | undefined {
  if (!fault || brakesAllow) return undefined;
  const message = `${node} stays a target although ${FAULTS[fault]}, because too few others are healthy`;
  if (awaitsRelief && !timer.isOverdue) return silently(timer.wait('Draining', message));
  // Pods come and go all the time, and the condition lotse/Healthy tells of a port that is down.
  return fault === 'noPod' ? undefined : warning('LastTargetsKept', message);
}
