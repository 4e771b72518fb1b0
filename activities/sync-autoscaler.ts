// Boot scripts stay inside this activity: its report names objects and never holds their data.
import { readOffer } from '../hetzner/offer.js';
import { AutoscalerObjects, type DataObject, type Found } from '../kube/autoscaler.js';
import { messageOf } from '../lib/errors.js';
import { nodesFlags, planConfig, SECRET_NAME, secretData, VARIABLE_KEY } from '../plan/autoscaler/config.js';
import { needsVariableKey, planRollout } from '../plan/autoscaler/deployment.js';
import { checkOffer } from '../plan/autoscaler/offer.js';
import type { Groups } from '../plan/autoscaler/pool.js';
import { awaiting, bootScriptSecrets, groupsIn, scriptsIn, type AutoscalerPolicy } from '../plan/autoscaler/sources.js';
import { ignoredFields } from '../plan/autoscaler/version.js';
import { blocked, failed, stateOf, type Problem } from '../plan/problem.js';
import type { Context } from './context.js';
import { announce, reportProblems } from './events.js';
import { emptyReport, type Report } from './report.js';

const MOST_PROBLEMS_TOLD = 20;

interface Pass {
  context: Context;
  policy: AutoscalerPolicy;
  objects: AutoscalerObjects;
  signal: AbortSignal;
  report: Report;
}

/** Without a policy the feature is off. The Secret then stays, for the autoscaler still needs it. */
export async function syncAutoscaler(
  context: Context,
  policy: AutoscalerPolicy | undefined,
  signal: AbortSignal,
): Promise<Report> {
  const report = emptyReport();
  if (!policy) return { ...report, absent: true };
  const { namespace, configMap: name } = policy;
  const objects = new AutoscalerObjects(context.cluster.api, namespace);
  const pass = { context, policy, objects, signal, report };

  const configMap = present(pass, 'ConfigMap', name, await objects.configMap(name));
  try {
    const wanted = configMap && (await readWanted(pass, configMap));
    if (wanted) await publish(pass, wanted.groups, wanted.json);
  } catch (error) {
    report.problems.push(failed('AutoscalerSyncFailed', messageOf(error)));
  }

  // Warnings go last, so that the cut cannot change the state.
  const isWarning = ({ severity }: Problem): number => Number(severity === 'warning');
  const problems = report.problems.sort((a, b) => isWarning(a) - isWarning(b)).slice(0, MOST_PROBLEMS_TOLD);
  const subject = { apiVersion: 'v1', kind: 'ConfigMap', namespace, name, uid: configMap?.uid };
  for (const change of report.changes) await announce(context, subject, 'UpdatedAutoscaler', change);
  await reportProblems(context, subject, problems);
  return { ...report, problems };
}

async function readWanted(
  { policy, objects, report }: Pass,
  configMap: DataObject,
): Promise<{ groups: Groups; json: string } | undefined> {
  const { groups, problems: refusals } = groupsIn(configMap);
  report.problems.push(...refusals);
  if (!groups) return undefined;

  const secrets = new Map<string, Found<DataObject>>();
  for (const name of bootScriptSecrets(groups)) secrets.set(name, await objects.secret(name));
  const { scripts, problems: missing } = scriptsIn(groups, policy.namespace, secrets);
  const { json, problems } = planConfig(groups, scripts, 'secret');
  report.problems.push(...missing, ...problems, ...ignoredFields(groups, policy.version));
  return json === undefined ? undefined : { groups, json };
}

/** The Secret goes first: the autoscaler exits if a flag names a pool that its configuration lacks. */
async function publish(pass: Pass, groups: Groups, json: string): Promise<void> {
  const { context, policy, objects, signal, report } = pass;
  const secret = await objects.secret(SECRET_NAME);
  if (secret === 'forbidden') {
    report.problems.push(forbidden(policy, 'Secret', SECRET_NAME));
    return;
  }
  const data = secretData(json, groups);
  const isStale = Object.entries(data).some(([key, value]) => secret?.data[key] !== value);
  const name = policy.deployment;
  const deployment = name ? present(pass, 'Deployment', name, await objects.deployment(name)) : undefined;
  const { rollout, problems = [] } = deployment
    ? planRollout(deployment, json, nodesFlags(groups), groups.fileOnly)
    : {};
  report.problems.push(...problems);
  // The whole write waits, for the two keys must not come to differ.
  const dropsKey = groups.fileOnly && secret?.data[VARIABLE_KEY] !== undefined;
  if (dropsKey && deployment && needsVariableKey(deployment)) return;
  if (!isStale && !rollout) return;

  // Hetzner is asked only before a write, so that a converged pass costs no request.
  const doubts = checkOffer(groups, await readOffer(context.project()));
  report.problems.push(...doubts);
  // A subnet may yet be created, and nothing would tell us.
  report.recheck = stateOf(doubts) !== 'ready';
  if (report.recheck) return;

  if (isStale) {
    signal.throwIfAborted();
    await objects.writeSecret(SECRET_NAME, secret, data);
    report.changes.push(`write Secret ${policy.namespace}/${SECRET_NAME}`);
  }
  if (deployment && rollout) {
    signal.throwIfAborted();
    await objects.roll(deployment, rollout);
    report.changes.push(`roll Deployment ${deployment.key}`);
  }
}

/** The object, or undefined after saying why not. */
function present<T>({ policy, report }: Pass, kind: string, name: string, found: Found<T>): T | undefined {
  if (found !== undefined && found !== 'forbidden') return found;
  const missing = awaiting(`${kind}Missing`, `Waiting for ${kind} ${policy.namespace}/${name}: create it`);
  report.problems.push(found === undefined ? missing : forbidden(policy, kind, name));
  return undefined;
}

function forbidden({ namespace }: AutoscalerPolicy, kind: string, name: string): Problem {
  const cure = "set the chart's autoscaler values, which grant that";
  return blocked(`${kind}Forbidden`, `Lotse may not read ${kind} ${namespace}/${name}: ${cure}`);
}
