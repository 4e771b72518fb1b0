// `--from-cluster`: the flags and variables that the kubelet would give the cluster's HCCM or Lotse.
import { posix } from 'node:path';
import type { KubeApi } from '../kube/api.js';
import { controllerWorkloads, mostActive, type Controller } from '../kube/controllers.js';
import { quote } from '../plan/problem.js';
import { splitFlags } from '../worker/settings/flags.js';
import { SettingsError, type Texts } from '../worker/settings/read.js';
import { commandLineOf, parseWorkload, Sources, TAKEN, variablesOf } from './workload-settings.js';

const FLAGS_OF_THE_POD = ['kubeconfig', 'master', 'context'];
/** The way from here to Hetzner may differ from the pod's. */
const LOCAL_FIRST = ['HCLOUD_ENDPOINT', 'ROBOT_ENDPOINT'];

export interface Inherited {
  args: string[];
  env: Texts;
  /** Where they came from. */
  notes: string[];
  /** Strikes the values of Secrets out of a message. */
  conceal: (message: string) => string;
}

/** `workload` is `[namespace/]name`. The variables in `local` count where the workload has none that can be read. */
export async function inheritSettings(api: KubeApi, workload: string | true, local: Texts): Promise<Inherited> {
  const controller = await findController(api, workload);
  const sources = new Sources(api, controller.namespace);
  const variables = await variablesOf(controller, sources, local);
  const conceal = (message: string): string => sources.conceal(message);
  const args = flagsOf(controller, variables, sources.errors);
  if (sources.errors.length > 0) throw new SettingsError(sources.errors.map(conceal));

  // A path from the cluster must not open a file of this machine.
  const taken = [...variables]
    .filter(([name]) => TAKEN.test(name) && !name.endsWith('_FILE'))
    .filter(([name]) => !(LOCAL_FIRST.includes(name) && local[name]));
  const added = Object.keys(local).filter((name) => TAKEN.test(name) && !taken.some(([other]) => other === name));
  const origin = `Settings from ${controller.owner} in ${controller.namespace}`;
  const notes = [added.length > 0 ? `${origin}, and from here: ${added.join(', ')}` : origin, ...sources.notes];
  return { args, env: { ...local, ...Object.fromEntries(taken) }, notes, conceal };
}

async function findController(api: KubeApi, workload: string | true): Promise<Controller> {
  const { namespace, name } = parseWorkload(workload);
  const [found, ...others] = mostActive(await controllerWorkloads(api, namespace, name));
  if (found && others.length === 0) return found;
  const wanted = name === undefined ? 'of HCCM or Lotse' : quote(name);
  const fact = found
    ? [found, ...others].map(({ owner }) => owner).join(' and ')
    : `no Deployment or DaemonSet ${wanted}`;
  throw new Error(`the namespace ${quote(namespace)} has ${fact}: name one, as in --from-cluster=<namespace>/<name>`);
}

function flagsOf(controller: Controller, variables: Map<string, string>, errors: string[]): string[] {
  const { owner, command } = controller;
  if (/^(ba|a|da)?sh$/.test(posix.basename(command[0] ?? ''))) {
    errors.push(`${owner} is started by a shell, which hides its flags: give them without --from-cluster`);
    return [];
  }
  const words = commandLineOf(controller, variables);
  // Before the first flag stand the program and, for Lotse, `run`.
  const start = words.findIndex((word) => word.startsWith('-'));
  return Object.entries(splitFlags(start < 0 ? [] : words.slice(start), errors))
    .filter(([name]) => !FLAGS_OF_THE_POD.includes(name))
    .map(([name, value]) => `--${name}=${value}`);
}
