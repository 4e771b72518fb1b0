// Boot scripts stay inside this activity: its report names objects and never holds their data.
import { AutoscalerObjects } from '../../kube/autoscaler.js';
import { SECRET_NAME } from '../../plan/autoscaler/config.js';
import { PRIORITIES_CONFIG_MAP, PRIORITIES_KEY } from '../../plan/autoscaler/priorities.js';
import { groupsIn } from '../../plan/autoscaler/sources.js';
import { holding, observeMode } from '../../plan/pause.js';
import type { Problem } from '../../plan/problem.js';
import { stepFor } from '../../plan/step.js';
import type { Context } from '../context.js';
import { announce, reportProblems } from '../events.js';
import { emptyReport, type Report, type StepRequest } from '../report.js';
import { refTo } from '../steps.js';
import type { Task } from '../task.js';
import { dueWrites, readConfigMap, type Pass, type Writes } from './survey.js';

const MOST_PROBLEMS_TOLD = 20;

interface Write {
  description: string;
  send: () => Promise<void>;
}

/** Without a policy the feature is off. The Secret then stays, for the autoscaler still needs it. */
export async function syncAutoscaler(context: Context, request: StepRequest, task: Task): Promise<Report> {
  const report = emptyReport();
  const policy = context.controllers.autoscaler;
  if (!policy) return { ...report, absent: true };
  const { namespace, configMap: name } = policy;
  const objects = new AutoscalerObjects(context.cluster.api, namespace);
  const pass = { project: context.project, policy, objects, report };

  const configMap = await readConfigMap(pass);
  try {
    const writes = configMap ? inOrder(pass, await dueWrites(pass, groupsIn(configMap))) : [];
    if (writes.length > 0 && context.controllers.observe) {
      const held = writes.map(({ description }) => ({ description, removal: false }));
      return { ...report, problems: [holding(observeMode, held), ...report.problems] };
    }
    const description = writes.map((write) => write.description).join(' and ');
    const step = stepFor({ kind: 'publish', description }, { owner: 'autoscaler', description });
    if (writes.length > 0 && step.id !== request.step?.id) return { ...emptyReport(), steps: [refTo(step)] };
    for (const write of writes) await task.write(write.description, write.send);
    report.made = writes.length > 0;
  } catch (error) {
    report.problems.push(task.problemFrom('AutoscalerSyncFailed', error));
  }

  // Warnings go last, so that the cut cannot change the state.
  const isWarning = ({ severity }: Problem): number => Number(severity === 'warning');
  const problems = report.problems.sort((a, b) => isWarning(a) - isWarning(b)).slice(0, MOST_PROBLEMS_TOLD);
  const subject = { apiVersion: 'v1', kind: 'ConfigMap', namespace, name, uid: configMap?.uid };
  for (const change of task.changes) await announce(context, subject, 'UpdatedAutoscaler', change);
  await reportProblems(context, subject, problems);
  return { ...report, problems };
}

/** The Secret goes first: the autoscaler exits if a flag names a pool that its configuration lacks. */
function inOrder({ policy, objects }: Pass, { secret, priorities, roll }: Writes): Write[] {
  return [
    secret && {
      description: `write Secret ${policy.namespace}/${SECRET_NAME}`,
      send: () => objects.writeSecret(SECRET_NAME, secret.current, secret.data),
    },
    priorities === undefined
      ? undefined
      : {
          description: `write ConfigMap ${policy.namespace}/${PRIORITIES_CONFIG_MAP}`,
          send: () => objects.writeConfigMapKey(PRIORITIES_CONFIG_MAP, PRIORITIES_KEY, priorities),
        },
    roll && {
      description: `roll Deployment ${roll.deployment.key}`,
      send: () => objects.roll(roll.deployment, roll.rollout),
    },
  ].filter((write) => write !== undefined);
}
