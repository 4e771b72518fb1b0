// What the autoscaler's Secret and Deployment lack, changing nothing. The workflow and `lotse plan` share it.
import { readOffer, serverTypesOf } from '../../hetzner/offer.js';
import {
  AutoscalerObjects,
  isManagedByLotse,
  textIn,
  type DataObject,
  type Deployment,
  type Found,
  type Rollout,
} from '../../kube/autoscaler.js';
import { ANY_AGE } from '../../lib/time.js';
import {
  nodesFlags,
  planConfig,
  poolsInSecret,
  SECRET_NAME,
  secretData,
  VARIABLE_KEY,
} from '../../plan/autoscaler/config.js';
import { describeRollout, needsVariableKey, planRollout } from '../../plan/autoscaler/deployment.js';
import { hasPriceLimit, withinPrices } from '../../plan/autoscaler/fallback.js';
import { readGroups } from '../../plan/autoscaler/groups.js';
import { checkOffer } from '../../plan/autoscaler/offer.js';
import type { Groups } from '../../plan/autoscaler/pool.js';
import { hasFallbacks, PRIORITIES_CONFIG_MAP, PRIORITIES_KEY, prioritiesOf } from '../../plan/autoscaler/priorities.js';
import {
  bootScriptSecrets,
  groupsIn,
  scriptsIn,
  unreadable,
  type AutoscalerPolicy,
} from '../../plan/autoscaler/sources.js';
import { ignoredFields } from '../../plan/autoscaler/version.js';
import { stateOf, warning, type Problem } from '../../plan/problem.js';
import type { InputFile } from '../../plan/syntax/documents.js';
import type { Clients } from '../context.js';
import { emptyReport, type Report } from '../report.js';
import type { PlannedChange } from '../kind.js';

export interface Pass extends Pick<Clients, 'project'> {
  policy: AutoscalerPolicy;
  objects: AutoscalerObjects;
  report: Report;
}

/** It holds the boot scripts, and so must reach no report. */
export interface Writes {
  secret?: { current: DataObject | undefined; data: Partial<DataObject['data']>; dropsKey: boolean };
  /** The text for the ConfigMap of the priority expander. */
  priorities?: string;
  roll?: { deployment: Deployment; rollout: Rollout };
}

/** What a pass would do and run into, in words. */
export async function surveyAutoscaler(
  { cluster, project }: Clients,
  policy: AutoscalerPolicy,
  groupsFile?: InputFile,
): Promise<{ changes: PlannedChange[]; problems: Problem[] }> {
  const pass = {
    project,
    policy,
    objects: new AutoscalerObjects(cluster.api, policy.namespace),
    report: emptyReport(),
  };
  const configMap = groupsFile ? undefined : await readConfigMap(pass);
  const read = groupsFile ? readGroups([groupsFile]) : configMap && groupsIn(configMap);
  const writes = read ? await dueWrites(pass, read) : {};
  return { changes: describeWrites(policy, writes), problems: pass.report.problems };
}

function describeWrites({ namespace }: AutoscalerPolicy, { secret, priorities, roll }: Writes): PlannedChange[] {
  const target = `Secret ${namespace}/${SECRET_NAME}`;
  return [
    ...(secret ? [{ description: `write ${target}`, removal: false }] : []),
    ...(secret?.dropsKey ? [{ description: `remove the key ${VARIABLE_KEY} from ${target}`, removal: true }] : []),
    ...(priorities ? [{ description: `write ConfigMap ${namespace}/${PRIORITIES_CONFIG_MAP}`, removal: false }] : []),
    ...(roll ? describeRollout(roll.deployment, roll.rollout) : []),
  ];
}

export async function readConfigMap(pass: Pass): Promise<DataObject | undefined> {
  const name = pass.policy.configMap;
  return present(pass, 'ConfigMap', name, await pass.objects.configMap(name));
}

/** Adds to the report why one is held back. */
export async function dueWrites(pass: Pass, read: ReturnType<typeof readGroups>): Promise<Writes> {
  const wanted = await readWanted(pass, read);
  if (!wanted) return {};
  const writes = {
    ...(await compare(pass, wanted.groups, wanted.json)),
    priorities: await duePriorities(pass, wanted.groups),
  };
  if (!writes.secret && !writes.priorities && !writes.roll) return {};

  // Hetzner is asked only before a write, so that a converged pass costs no request.
  const { project, report } = pass;
  const before = writes.secret
    ? poolsInSecret(writes.secret.current?.data)
    : wanted.groups.pools.map(({ name }) => name);
  const doubts = checkOffer(wanted.groups, await readOffer(project()), before);
  report.problems.push(...doubts);
  // A subnet may yet be created, and nothing would tell us.
  report.recheck = stateOf(doubts) !== 'ready';
  return report.recheck ? {} : writes;
}

async function readWanted(
  { policy, objects, project, report }: Pass,
  { groups: written, problems: refusals }: ReturnType<typeof readGroups>,
): Promise<{ groups: Groups; json: string } | undefined> {
  report.problems.push(...refusals);
  if (!written) return undefined;
  const groups = hasPriceLimit(written)
    ? withinPrices(written, (await serverTypesOf(project(), ANY_AGE)).values)
    : written;

  const secrets = new Map<string, Found<DataObject>>();
  for (const name of bootScriptSecrets(groups)) secrets.set(name, await objects.secret(name));
  const { scripts, problems: missing } = scriptsIn(groups, policy.namespace, secrets);
  const { json, problems } = planConfig(groups, scripts, 'secret');
  report.problems.push(...missing, ...problems, ...ignoredFields(groups, policy.version));
  return json === undefined ? undefined : { groups, json };
}

async function compare(pass: Pass, groups: Groups, json: string): Promise<Writes> {
  const { policy, objects, report } = pass;
  const current = await objects.secret(SECRET_NAME);
  if (current === 'forbidden') {
    report.problems.push(unreadable(policy.namespace, 'Secret', SECRET_NAME, current));
    return {};
  }
  const data = secretData(json, groups);
  const isStale = Object.entries(data).some(([key, value]) => current?.data[key] !== value);
  const dropsKey = data[VARIABLE_KEY] === undefined && current?.data[VARIABLE_KEY] !== undefined;
  const secret = isStale ? { current, data, dropsKey } : undefined;

  const name = policy.deployment;
  const deployment = name && present(pass, 'Deployment', name, await objects.deployment(name));
  if (!deployment) return { secret };
  const { rollout, problems } = planRollout(
    deployment,
    json,
    nodesFlags(groups),
    groups.fileOnly,
    hasFallbacks(groups),
  );
  report.problems.push(...problems);
  // The whole write waits, for the two keys must not come to differ.
  if (dropsKey && needsVariableKey(deployment)) return {};
  return { secret, roll: rollout && { deployment, rollout } };
}

/** Once Lotse has made the ConfigMap it keeps it current, because the expander passes over a pool that it lacks. */
async function duePriorities({ policy, objects, report }: Pass, groups: Groups): Promise<string | undefined> {
  const current = await objects.configMap(PRIORITIES_CONFIG_MAP);
  const isOurs = typeof current === 'object' && isManagedByLotse(current);
  if (!isOurs && !hasFallbacks(groups)) return undefined;
  const wanted = prioritiesOf(groups);
  if (typeof current === 'object' && textIn(current, PRIORITIES_KEY) === wanted) return undefined;
  if (isOurs || current === undefined) return wanted;

  const name = `ConfigMap ${policy.namespace}/${PRIORITIES_CONFIG_MAP}`;
  const why =
    current === 'forbidden'
      ? `Lotse may not read ${name}: upgrade the chart, which grants that`
      : `${name} is somebody else's: delete it, or add what "lotse autoscaler-config --output priorities" prints`;
  report.problems.push(warning('FallbackOrderIgnored', `The autoscaler may take a fallback first, because ${why}`));
  return undefined;
}

/** The object, or undefined after saying why not. */
function present<T>({ policy, report }: Pass, kind: string, name: string, found: Found<T>): T | undefined {
  if (found !== undefined && found !== 'forbidden') return found;
  report.problems.push(unreadable(policy.namespace, kind, name, found === undefined ? undefined : 'forbidden'));
  return undefined;
}
