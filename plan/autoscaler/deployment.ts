// The autoscaler reads its flags and its configuration once, at its start.
import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Container, Invocation, SecretEntry } from '../../kube/autoscaler-pod.js';
import type { Deployment, Rollout } from '../../kube/autoscaler.js';
import { blocked, quote, warning, type Problem } from '../problem.js';
import { FILE_KEY, SECRET_NAME, VARIABLE_KEY } from './config.js';

export const CHECKSUM_ANNOTATION = 'lotse/autoscaler-config';

/** Among groups of one priority, the autoscaler's default decides. */
const PRIORITY_EXPANDER = '--expander=priority,least-waste';
const FILE_VARIABLE = 'HCLOUD_CLUSTER_CONFIG_FILE';
const USE_FILE = `mount that Secret, and give ${FILE_VARIABLE} the path of its ${FILE_KEY} as a plain value`;

/** It compares the Deployment with what is wanted, not with what was just written, so a crash in between loses nothing. */
export function planRollout(
  deployment: Deployment,
  json: string,
  flags: string[],
  fileOnly = false,
  needsPriorities = false,
): { rollout?: Rollout; problems: Problem[] } {
  const container = deployment.containers.find(isAutoscaler);
  if (!container) {
    const message = `Deployment ${deployment.key} has no container with the argument --cloud-provider: name the autoscaler's in LOTSE_AUTOSCALER_DEPLOYMENT, and start it without a shell`;
    return { problems: [blocked('UnknownAutoscalerDeployment', message)] };
  }
  if (fileOnly && needsVariableKey(deployment)) {
    const message = `Deployment ${deployment.key} needs the key ${VARIABLE_KEY} of Secret ${SECRET_NAME}, which fileOnly: true leaves out: take fileOnly out, or stop using the key, ${USE_FILE}`;
    return { problems: [blocked('AutoscalerKeyInUse', message)] };
  }
  // With our flags and another configuration, the new pod would exit at the first pool that it cannot find.
  if (!readsSecret(container, fileOnly)) {
    const useFile = `leave ${VARIABLE_KEY} unset, ${USE_FILE}`;
    const cure = fileOnly ? useFile : `set ${VARIABLE_KEY} by a secretKeyRef to the key of that name; or ${useFile}`;
    const message = `Container ${quote(container.name)} of Deployment ${deployment.key} does not take its configuration from Secret ${SECRET_NAME}, so Lotse leaves it as it is: ${cure}`;
    return { problems: [blocked('AutoscalerSecretUnused', message)] };
  }
  const checksum = createHash('sha256').update(json).digest('hex');
  const expanders = valuesOf(container, '--expander');
  const added = needsPriorities && expanders.length === 0 ? [PRIORITY_EXPANDER] : [];
  const ignoresPriorities =
    needsPriorities && expanders.length > 0 && !expanders.join().split(',').includes('priority');
  const message = `Deployment ${deployment.key} has an --expander without priority, so the autoscaler may take a fallback first: put priority at the start of that flag's list`;
  const problems = ignoresPriorities ? [warning('FallbackOrderIgnored', message)] : [];

  const hasFlags = added.length === 0 && isDeepStrictEqual(nodesOf(container).sort(), flags.toSorted());
  if (hasFlags && deployment.podAnnotations[CHECKSUM_ANNOTATION] === checksum) return { problems };

  const { command, args } = hasFlags ? container : withFlags(container, [...added, ...flags]);
  const wanted = { name: container.name, command, args };
  return { rollout: { container: wanted, podAnnotations: { [CHECKSUM_ANNOTATION]: checksum } }, problems };
}

/** A flag that only changes is no removal: its pool stays. */
export function describeRollout(
  { key, containers }: Deployment,
  { container }: Rollout,
): { description: string; removal: boolean }[] {
  const [before, after] = [
    containers.filter(({ name }) => name === container.name).flatMap(nodesOf),
    nodesOf(container),
  ];
  const poolOf = (flag: string): string | undefined => flag.split(':').at(-1);
  const added = after.filter((flag) => !before.includes(flag));
  const removed = before.filter((flag) => !after.map(poolOf).includes(poolOf(flag)));
  return [
    ...added.map((flag) => ({ description: `set ${flag} in Deployment ${key}`, removal: false })),
    ...removed.map((flag) => ({ description: `remove ${flag} from Deployment ${key}`, removal: true })),
    { description: `roll Deployment ${key}`, removal: false },
  ];
}

/** Whether its next pod would not start, or would lose its configuration, if the Secret lost the variable's key. */
export function needsVariableKey({ containers, requiredEntries }: Deployment): boolean {
  // Behind a shell, any container may be the autoscaler.
  const readers = containers.some(isAutoscaler) ? containers.filter(isAutoscaler) : containers;
  return (
    requiredEntries.some((entry) => isOurs(entry, VARIABLE_KEY)) ||
    readers.some((container) => readsSecret(container, false) && !readsSecret(container, true))
  );
}

/** The autoscaler prefers the variable to the file. Kubernetes prefers env to envFrom, and the last of a name. */
function readsSecret({ variables, importedSecrets }: Container, fileOnly: boolean): boolean {
  const [variable, file] = [VARIABLE_KEY, FILE_VARIABLE].map((name) => variables.findLast((one) => one.name === name));
  const isFromSecret = variable ? isOurs(variable.from, VARIABLE_KEY) : importedSecrets.includes(SECRET_NAME);
  if (isFromSecret && !fileOnly) return true;
  if (variable && !variable.isEmpty && !isFromSecret) return false;
  return file?.files.some((entry) => isOurs(entry, FILE_KEY)) ?? false;
}

function isOurs(entry: SecretEntry | undefined, key: string): boolean {
  return entry?.secret === SECRET_NAME && entry.key === key;
}

function isAutoscaler({ command, args }: Invocation): boolean {
  return [...command, ...args].some(isProviderFlag);
}

function withFlags(container: Invocation, flags: string[]): Pick<Invocation, 'command' | 'args'> {
  const [command, args] = [withoutNodes(container.command), withoutNodes(container.args)];
  (command.some(isProviderFlag) ? command : args).push(...flags);
  return { command, args };
}

function isProviderFlag(word: string): boolean {
  return /^--cloud-provider(=|$)/.test(word);
}

/** A flag's value follows an equals sign, or is the next word. */
function withoutNodes(words: string[]): string[] {
  return words.filter((word, index) => !/^--nodes(=|$)/.test(word) && words[index - 1] !== '--nodes');
}

function nodesOf(container: Invocation): string[] {
  return valuesOf(container, '--nodes').map((value) => `--nodes=${value}`);
}

function valuesOf({ command, args }: Invocation, flag: string): string[] {
  return [...command, ...args].flatMap((word, index, words) => {
    if (word === flag) return words[index + 1] ?? '';
    return word.startsWith(`${flag}=`) ? word.slice(flag.length + 1) : [];
  });
}
