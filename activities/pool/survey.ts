// What the sweep and `lotse plan` find for each pool, changing nothing.
import { messageOf } from '../../lib/errors.js';
import { ANY_AGE } from '../../lib/time.js';
import { readGroups } from '../../plan/autoscaler/groups.js';
import { describeChange, isRemoval, poolWorkflowId } from '../../plan/pool/change.js';
import { forecast } from '../../plan/pool/forecast.js';
import { checkImages, driftWarnings, planPool } from '../../plan/pool/plan.js';
import { formatRecord, type PoolRecord } from '../../plan/pool/record.js';
import { failed, summarize, waiting, warning } from '../../plan/problem.js';
import type { Clients } from '../context.js';
import type { Finding, Survey } from '../kind.js';
import { measurePool } from './health.js';
import { PoolObserver } from './observe.js';
import { named, pauseOf, readSources, subjectOfPools, type Sources } from './sources.js';
import { whilePaused } from './sync.js';

type Found = Pick<Finding, 'changes' | 'problems' | 'needsNote'>;

const poolsAreOff = warning(
  'PoolsOff',
  'LOTSE_POOLS is off, so Lotse changes no server. This is what it would do with pools on',
);
const takenOut = warning('PoolRemoved', 'The groups file no longer has it, so Lotse leaves its servers as they are');

export async function surveyPools(clients: Clients, survey: Survey): Promise<void> {
  const { pools, autoscaler } = clients.controllers;
  const { groupsFile, looksAhead } = survey;
  if (!pools && !groupsFile) return;
  if (!pools) survey.problems.push(poolsAreOff);
  const policy = pools ?? {
    namespace: 'kube-system',
    configMap: 'autoscaler-groups',
    ...autoscaler,
    self: { host: '' },
  };
  const sources = { ...(await readSources(clients, policy)), ...(groupsFile && readGroups([groupsFile])) };

  const names = new Set([...(sources.groups?.pools.map(({ name }) => name) ?? []), ...sources.records.keys()]);
  if (names.size === 0 && looksAhead) survey.problems.push(...sources.problems);
  for (const name of names) {
    const found = await surveyPool(clients, sources, name, looksAhead).catch((error: unknown): Found => ({
      changes: [],
      problems: [failed('PoolSyncFailed', messageOf(error))],
    }));
    const problems = named(name, summarize(found.problems));
    const subject = subjectOfPools(sources);
    survey.findings.push({
      workflowId: poolWorkflowId(name),
      kind: 'Pool',
      key: name,
      subject,
      lacksCondition: true,
      ...found,
      problems,
    });
  }
}

async function surveyPool(clients: Clients, sources: Sources, name: string, looksAhead: boolean): Promise<Found> {
  const { groups } = sources;
  if (!groups) return { changes: [], problems: sources.problems };
  const pause = pauseOf(clients, sources, name);
  const pool = groups.pools.find((one) => one.name === name);
  if (!pool) return { changes: [], problems: [pause ?? takenOut], needsNote: !pause };

  const observer = new PoolObserver(clients, sources, groups, pool);
  const obstacles = await observer.prepare(false);
  if (obstacles.length > 0) return { changes: [], problems: obstacles };
  if (pause) return { changes: [], problems: (await whilePaused(observer, pause, ANY_AGE)).problems };
  if (!looksAhead) return findDrift(observer, sources.records.get(name));

  const situation = await observer.lookAhead(await observer.resolveImages(observer.currentRecord(), ANY_AGE));
  const { changes, problems } = forecast(situation);
  return { changes, problems: [...checkImages(situation), ...problems, ...driftWarnings(situation)] };
}

/** From the sweep's own listing of servers, with no further request. */
async function findDrift(observer: PoolObserver, stored: PoolRecord | undefined): Promise<Found> {
  const record = observer.currentRecord();
  if (record !== stored) return { changes: [], problems: [], needsNote: true };
  const situation = await observer.glance(record);
  measurePool(situation);
  // Its workflow has a timer, and reads what the sweep does not.
  if (record.rollout)
    return {
      changes: [],
      problems: [waiting({}, 'RollingOut', `Server ${record.rollout.server.name} is being rolled`)],
    };

  const plan = planPool(situation);
  const changes = plan.changes.map((change) => ({ description: describeChange(change), removal: isRemoval(change) }));
  return { changes, problems: plan.problems, needsNote: formatRecord(plan.record) !== formatRecord(record) };
}
