// Finds Lotse's pods, for the commands that run outside the leader's.
import type { KubeConfig } from '@kubernetes/client-node';
import { KubeApi } from '../kube/api.js';
import { describeCluster, loadKubeConfig } from '../kube/config.js';
import { controllerPods, isHccm, mostActive, type Controller } from '../kube/controllers.js';
import { Lease } from '../kube/lease.js';
import { messageOf } from '../lib/errors.js';
import { flags, splitFlags } from '../worker/settings/flags.js';
import { readAll } from '../worker/settings/read.js';
import type { ClusterChoice } from './local.js';
import { remark } from './output.js';

export interface Installation {
  config: KubeConfig;
  api: KubeApi;
  /** Of Lotse's pods. */
  namespace: string;
}

/** `otherWays` is the cure if there is no kubeconfig. */
export function openInstallation(options: ClusterChoice, otherWays: string): Installation {
  let config: KubeConfig;
  try {
    config = loadKubeConfig(options, process.env);
  } catch (error) {
    throw new Error(`no Lotse is in reach. Give a kubeconfig, ${otherWays}`, { cause: error });
  }
  const isInPod = config.currentContext === 'inClusterContext';
  const own = isInPod ? config.getContextObject(config.currentContext)?.namespace : undefined;
  remark(`Looking at ${describeCluster(config)}`);
  return { config, api: new KubeApi(config), namespace: options.namespace ?? own ?? 'kube-system' };
}

export async function runningPods({ api, namespace }: Installation): Promise<Controller[]> {
  const all = await controllerPods(api, namespace);
  // HCCM would outrank a Lotse that only observes beside it.
  return mostActive(all.filter((pod) => !isHccm(pod))).filter(({ isRunning }) => isRunning);
}

/** The Lease names the leader by its host name, which on the host network is that of its Node. */
export async function leaderAmong(pods: Controller[], api: KubeApi): Promise<Controller | undefined> {
  const [first] = pods;
  if (!first || pods.length === 1) return first;
  const { namespace, name } = leaseOf(first);
  const lease = await new Lease(api, namespace, name).read().catch(() => undefined);
  const [host] = lease?.spec.holderIdentity?.split('_') ?? [];
  return pods.find(({ owner, node }) => host !== undefined && (host === owner || host === node));
}

/** Where a pod's Lotse elects its leader. It keeps its history in the same namespace. Without a pod, the default. */
export function leaseOf(pod: Controller | undefined): { namespace: string; name: string } {
  const words = pod ? [...pod.command, ...pod.args] : [];
  // Before the first flag stand the program and `run`.
  const start = words.findIndex((word) => word.startsWith('-'));
  const read = readAll(flags, splitFlags(start < 0 ? [] : words.slice(start), []), [], '--');
  return { namespace: read['leader-elect-resource-namespace'], name: read['leader-elect-resource-name'] };
}

export function whyNotForwarded(error: unknown): string {
  const needs = 'that takes the verbs get and create on pods/portforward';
  return messageOf(error).replace(/^Unexpected server response: 403$/, needs);
}

/** The command line under way, for a pod, where the options that choose a cluster have no use. */
export function commandInPod(namespace: string, pod?: Controller): string {
  const choosesCluster = /^(--kubeconfig|--context|--namespace|-n)(=|$)/;
  const words = process.argv
    .slice(2)
    .filter((word, index, all) => !choosesCluster.test(word) && choosesCluster.exec(all[index - 1] ?? '')?.[2] !== '');
  return `kubectl -n ${namespace} exec ${pod?.owner ?? "<the leader's pod>"} -- lotse ${words.join(' ')}`;
}
