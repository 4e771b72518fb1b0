import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import { messageOf } from '../lib/errors.js';

export interface KubeOptions {
  kubeconfig?: string;
  master?: string;
}

/** Takes --kubeconfig, else the pod's ServiceAccount, else what kubectl would use. */
export function loadKubeConfig({ kubeconfig, master }: KubeOptions, env: NodeJS.ProcessEnv): KubeConfig {
  const config = new KubeConfig();
  if (kubeconfig === undefined && env.KUBERNETES_SERVICE_HOST && !env.KUBECONFIG) config.loadFromCluster();
  else for (const [index, file] of filesFor(kubeconfig, env).entries()) merge(config, file, index === 0);

  const cluster = config.getCurrentCluster();
  if (!cluster) {
    throw new Error(
      `the kubeconfig's current context ${JSON.stringify(config.currentContext)} names no cluster: choose one with "kubectl config use-context"`,
    );
  }
  if (master !== undefined) config.clusters = [{ ...cluster, server: master }];
  return config;
}

function filesFor(kubeconfig: string | undefined, env: NodeJS.ProcessEnv): string[] {
  if (kubeconfig !== undefined) return [kubeconfig];
  const files = (env.KUBECONFIG || join(homedir(), '.kube', 'config')).split(delimiter).filter(existsSync);
  if (files.length > 0) return files;
  throw new Error('no Kubernetes cluster is configured: pass --kubeconfig, set KUBECONFIG, or run Lotse in a pod');
}

function merge(config: KubeConfig, file: string, first: boolean): void {
  try {
    const loaded = new KubeConfig();
    loaded.loadFromFile(file);
    // As with kubectl, the first file to define a name wins, for look-ups take the first match.
    config.clusters.push(...loaded.clusters);
    config.users.push(...loaded.users);
    config.contexts.push(...loaded.contexts);
    if (first || !config.currentContext) config.currentContext = loaded.currentContext;
  } catch (error) {
    // A YAML error goes on to quote the file, credentials included.
    const [reason] = messageOf(error).split('\n');
    // eslint-disable-next-line preserve-caught-error
    throw new Error(
      `the kubeconfig ${JSON.stringify(file)} cannot be read (${reason}): give a file that kubectl accepts`,
    );
  }
}
