// The autoscaler reads its flags and its configuration once, at its start.
import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Container, Deployment, Rollout } from '../../kube/autoscaler.js';
import { blocked, type Problem } from '../problem.js';

export const CHECKSUM_ANNOTATION = 'lotse/autoscaler-config';

/** It compares the Deployment with what is wanted, not with what was just written, so a crash in between loses nothing. */
export function planRollout(
  deployment: Deployment,
  json: string,
  flags: string[],
): { rollout?: Rollout; problems: Problem[] } {
  const container = deployment.containers.find(({ command, args }) => [...command, ...args].some(isProviderFlag));
  if (!container) {
    const message = `Deployment ${deployment.key} has no container with the argument --cloud-provider: name the autoscaler's in LOTSE_AUTOSCALER_DEPLOYMENT, and start it without a shell`;
    return { problems: [blocked('UnknownAutoscalerDeployment', message)] };
  }
  const checksum = createHash('sha256').update(json).digest('hex');
  const [command, args] = [withoutNodes(container.command), withoutNodes(container.args)];
  const hasFlags = isDeepStrictEqual(nodesOf(container).sort(), flags.toSorted());
  if (hasFlags && deployment.podAnnotations[CHECKSUM_ANNOTATION] === checksum) return { problems: [] };

  (command.some(isProviderFlag) ? command : args).push(...flags);
  const wanted = hasFlags ? container : { name: container.name, command, args };
  return { rollout: { container: wanted, podAnnotations: { [CHECKSUM_ANNOTATION]: checksum } }, problems: [] };
}

function isProviderFlag(word: string): boolean {
  return /^--cloud-provider(=|$)/.test(word);
}

/** A flag's value follows an equals sign, or is the next word. */
function withoutNodes(words: string[]): string[] {
  return words.filter((word, index) => !/^--nodes(=|$)/.test(word) && words[index - 1] !== '--nodes');
}

function nodesOf({ command, args }: Container): string[] {
  return [...command, ...args].flatMap((word, index, words) => {
    if (word === '--nodes') return `--nodes=${words[index + 1]}`;
    return word.startsWith('--nodes=') ? word : [];
  });
}
