// Takes a Service from the frontends that it has to the one that it asks for, whatever their kinds. What serves goes
// only once its successor serves, and after an overlap in which DNS can follow. Taking the edit back swaps their parts.
import { isDeepStrictEqual } from 'node:util';
import { HOUR } from '../../lib/time.js';
import { blocked, type Problem } from '../problem.js';
import { advance, describeTimeout, type Clock, type Rollout } from '../rollout.js';
import { annotations } from './annotations.js';
import type { Frontend, Successor } from './frontend.js';
import { hasSwitched, type HandOverRecord } from './hand-over-record.js';
import { rolledBack } from './roll-back.js';
import type { Spec } from './spec.js';

const DEFAULT_OVERLAP = HOUR;

interface Situation {
  spec: Spec;
  successor: Successor;
  /** The others that clients may be using. */
  predecessors: Frontend[];
  /** Everything that clients may be using. It includes the successor if the Service is returning to that. */
  inUse: Frontend[];
  /** The successor was bought for this hand-over, and has never been published. */
  isOnTrial: boolean;
  /** The Service has been edited since the hand-over was undone, or an operator asks for another try. */
  mayRetry: boolean;
  /** Whether nothing is left to retire. */
  isCleanedUp: () => boolean;
  clock: Clock;
}

/** A phase's steps are the frontends that it keeps in line with the Service. All others are retired. */
const handOver: Rollout<Situation, Frontend, 'bringUp' | 'overlap' | 'confirm' | 'retire' | 'refused' | 'undone'> = {
  name: 'handOver',
  phases: {
    bringUp: {
      steps: keepAll,
      exitEarly(situation) {
        if (situation.predecessors.length === 0) return 'retire';
        if (whyRefused(situation)) return 'refused';
        return isReady(situation) && !needsOverlap(situation) ? 'retire' : undefined;
      },
      isDone: isReady,
      next: 'overlap',
      timeout: ({ isOnTrial, clock }) => (isOnTrial && clock.timeout > 0 ? clock.timeout : Infinity),
      onTimeout: 'undone',
      report(situation, { wait, since }) {
        const { successor, predecessors, isOnTrial, clock } = situation;
        // Until it is complete, its own steps or problems say what is missing.
        if (!isOnTrial && !successor.isComplete()) return undefined;
        if (!isOnTrial && clock.now >= since + clock.timeout) return successorUnhealthy(situation);
        return wait(
          'Moving',
          `The ${successor.name} takes over from ${namesOf(predecessors)} once it serves every port`,
        );
      },
    },
    overlap: {
      steps: keepAll,
      isDone: ({ predecessors }, { isOverdue }) => isOverdue || predecessors.length === 0,
      next: 'confirm',
      timeout: ({ spec }) => spec.options.moveOverlap ?? DEFAULT_OVERLAP,
      runsDuringPause: true,
      report({ successor, predecessors }, { wait, deadline }) {
        const until = `until ${new Date(deadline).toISOString()}, so that DNS can follow to the ${successor.name}`;
        return wait('Moving', `The Service is also served by ${namesOf(predecessors)} ${until}`, deadline);
      },
    },
    confirm: {
      steps: keepAll,
      isDone: (situation) => situation.predecessors.length === 0 || successorServes(situation),
      next: 'retire',
      report: successorUnhealthy,
    },
    retire: {
      steps: ({ successor }) => [successor],
      exitEarly: (situation) =>
        situation.predecessors.some((one) => one.serves([])) && !successorServes(situation) ? 'confirm' : undefined,
      isDone: ({ isCleanedUp }) => isCleanedUp(),
      next: 'end',
    },
    refused: {
      steps: ({ inUse }) => inUse,
      isDone: (situation) => situation.predecessors.length === 0 || !whyRefused(situation),
      next: 'bringUp',
      report: whyRefused,
    },
    undone: {
      steps: ({ inUse }) => inUse,
      isDone: ({ predecessors, mayRetry }) => predecessors.length === 0 || mayRetry,
      next: 'bringUp',
      report: ({ clock }) =>
        rolledBack(`The new load balancer did not serve every port within ${describeTimeout(clock)}`),
    },
  },
};

function keepAll({ successor, predecessors }: Situation): Frontend[] {
  return [successor, ...predecessors];
}

function isReady(situation: Situation): boolean {
  return situation.successor.isComplete() && successorServes(situation);
}

/** A port that is down on the predecessors too is no reason to wait. */
function successorServes({ spec, successor, predecessors }: Situation): boolean {
  const ports = spec.ports.map(({ port }) => port);
  return successor.serves(ports.filter((port) => predecessors.some((one) => one.serves([port]))));
}

/** Leaving a shared load balancer, or naming another address, loses nothing that taking the edit back would not restore. */
function needsMove({ successor, predecessors }: Situation): boolean {
  return (
    predecessors.some(({ kind, isLostWhenRetired }) => kind !== successor.kind || isLostWhenRetired) ||
    !!successor.isJoined
  );
}

function needsOverlap(situation: Situation): boolean {
  return situation.spec.options.move === true || needsMove(situation);
}

function whyRefused(situation: Situation): Problem | undefined {
  const { spec, successor, predecessors, inUse } = situation;
  if (successor.obstacle) return successor.obstacle;
  // Addresses that stay while others go are in use too, although no move is being taken back.
  const isReturning =
    inUse.some((one) => isPartOf(successor, one)) && keepAll(situation).some(({ kind }) => kind === 'loadBalancer');
  if (spec.options.move || isReturning || !needsMove(situation)) return undefined;
  const edit = successor.askedBy ? `what ${successor.askedBy} asks for` : 'a load balancer';
  const message = `The Service keeps ${namesOf(predecessors)}, because ${edit} would change its address: set ${annotations.move.key} to "true" to move to the ${successor.name}, or take the edit back`;
  return blocked('MoveRefused', message);
}

/** It sets no timer. The sweep notices when the successor turns healthy. */
function successorUnhealthy({ successor, predecessors }: Situation): Problem {
  const message = `The Service keeps ${namesOf(predecessors)}, because the ${successor.name} does not serve every port: check the Nodes and their firewall, or take the edit back`;
  return blocked('TargetsUnhealthy', message);
}

function namesOf(frontends: Frontend[]): string {
  return frontends.map(({ name }) => `the ${name}`).join(' and ');
}

export function isPartOf({ ids }: { ids: string[] }, part: Frontend): boolean {
  return part.ids.some((id) => ids.includes(id));
}

export interface HandOver {
  /** To be stored before any change is made. Absent if no hand-over is under way. */
  record?: Omit<HandOverRecord, 'others'>;
  kept: Frontend[];
  /** Those that the status is to show, in this order. */
  shown: Frontend[];
  problems: Problem[];
  /** Set if storing the record decides something, and so is a step of its own. */
  decision?: { kind: 'switchOver' | 'rollBack'; what: string };
}

/** `edit` is a hash of all that the Service asks for. */
export function planHandOver(
  spec: Spec,
  { present, successor }: { present: Frontend[]; successor: Successor },
  { clock, edit, isRetry }: { clock: Clock; edit: () => string; isRetry: boolean },
): HandOver {
  const stored = spec.handOver;
  const former = present.filter((one) => !isPartOf(successor, one));
  if (!stored && former.length === 0) return { kept: [successor], shown: [successor], problems: [] };

  const inUse = present.filter((one) => isInUse(one, stored));
  const predecessors = former.filter((one) => inUse.includes(one));
  const to = successor.ids;
  const bought = successor.isDisposable && (to.length === 0 || stored?.bought?.length === 0) ? to : stored?.bought;
  const isOnTrial =
    !!successor.isDisposable &&
    isPartOf({ ids: bought ?? [] }, successor) &&
    !inUse.some((one) => isPartOf(successor, one));
  const mayRetry = isRetry || (stored?.undoneEdit !== undefined && stored.undoneEdit !== edit());
  const isCleanedUp = (): boolean => former.every((one) => one.retire(false).changes.length === 0);

  // Another successor starts from the beginning. One that was given up is gone, which is no reason to try again.
  const goesOn = stored && (stored.phase === 'undone' || isDeepStrictEqual(stored.to.toSorted(), to.toSorted()));
  const start = goesOn ? stored : { phase: 'bringUp', since: clock.now };
  const situation = { spec, successor, predecessors, inUse, isOnTrial, mayRetry, isCleanedUp, clock };
  const { progress, steps, problems, timedOut } = advance(handOver, start, situation, clock);

  const isSwitched = !progress || hasSwitched(progress);
  const inUseIds = [...new Set([...inUse, ...(isSwitched ? [successor] : [])].flatMap(({ ids }) => ids))].sort();
  const undoneEdit = progress?.phase === 'undone' ? edit() : undefined;
  const kept = progress ? steps : [successor];
  const result = {
    record: progress && { ...progress, to, inUse: inUseIds, bought: isSwitched ? undefined : bought, undoneEdit },
    kept,
    shown: isSwitched
      ? [successor, ...kept.filter((one) => one !== successor && needsStatus(one))]
      : publishedAmong(inUse),
    problems,
  };
  if (timedOut) return { ...result, decision: { kind: 'rollBack', what: `the move to the ${successor.name}` } };
  const isSwitching = isSwitched && !hasSwitched(start) && predecessors.length > 0;
  return isSwitching ? { ...result, decision: { kind: 'switchOver', what: `the ${successor.name}` } } : result;
}

/** The hand-over as it is on record, for a plan that must not advance it. */
export function holdHandOver({ handOver: stored }: Spec, present: Frontend[]): HandOver {
  const successors = present.filter((one) => isPartOf({ ids: stored?.to ?? [] }, one));
  const inUse = stored?.phase === 'retire' ? successors : present.filter((one) => isInUse(one, stored));
  const kept = [...new Set([...inUse, ...(stored?.phase === 'bringUp' ? successors : [])])];
  return { record: stored, kept, shown: publishedAmong(inUse), problems: [] };
}

/** Whether the next plan turns on Hetzner's health checks, which must then be read anew. */
export function awaitsHealth({ handOver: stored }: Spec): boolean {
  return stored !== undefined && stored.phase !== 'refused' && stored.phase !== 'undone';
}

function isInUse(frontend: Frontend, stored: HandOverRecord | undefined): boolean {
  return frontend.isPublished || (stored ? isPartOf({ ids: stored.inUse }, frontend) : frontend.mayBeInUse);
}

/** kube-proxy serves only the addresses in the status. A load balancer needs nothing but the node ports. */
function needsStatus({ kind, isPublished }: Frontend): boolean {
  return kind === 'address' && isPublished;
}

/** A status that somebody has emptied gets its addresses back. */
function publishedAmong(inUse: Frontend[]): Frontend[] {
  const published = inUse.filter(({ isPublished }) => isPublished);
  const balancer = inUse.find(({ kind }) => kind === 'loadBalancer');
  return published.length > 0 ? published : inUse.filter((one) => one.kind === 'address' || one === balancer);
}
