import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { messageOf } from '../lib/errors.js';
import { decodeText } from '../lib/text.js';
import { KubeConfig } from './client-node.js';

export interface KubeOptions {
  kubeconfig?: string;
  master?: string;
}

/** Takes --kubeconfig, else the pod's ServiceAccount, else what kubectl would use. */
export function loadKubeConfig({ kubeconfig, master }: KubeOptions, env: NodeJS.ProcessEnv): KubeConfig {
  const config = new KubeConfig();
  if (kubeconfig === undefined && env.KUBERNETES_SERVICE_HOST && !env.KUBECONFIG) config.loadFromCluster();
  else for (const file of filesFor(kubeconfig, env)) merge(config, file);

  const cluster = config.getCurrentCluster();
  if (!cluster) {
    throw new Error(
      `the kubeconfig's current context ${JSON.stringify(config.currentContext || '')} names no cluster: choose one with "kubectl config use-context"`,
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

function merge(config: KubeConfig, file: string): void {
  try {
    const loaded = load(file);
    // As with kubectl, the first file to define a name wins, for look-ups take the first match.
    config.clusters.push(...loaded.clusters);
    config.users.push(...loaded.users);
    config.contexts.push(...loaded.contexts);
    config.currentContext ||= loaded.currentContext;
  } catch (error) {
    const message = `the kubeconfig ${JSON.stringify(file)} cannot be read (${messageOf(error)}): give a file that kubectl accepts`;
    throw new Error(message, { cause: error });
  }
}

const tokenFiles = z.object({
  users: z.array(z.object({ name: z.string(), user: z.object({ tokenFile: z.string().optional() }) })).catch([]),
});

/** Like kubectl, and unlike the library's own loader, this takes UTF-16, `tokenFile` and the first of several documents. */
function load(file: string): KubeConfig {
  const text = decodeText(readFileSync(file)).replace(/\r\n?/g, '\n');
  const [document] = parseAllDocuments(text, { merge: true, logLevel: 'silent' });
  if (!document) throw new Error('it is empty');
  // The parser's own message quotes the file, credentials included.
  const [flaw] = document.errors;
  if (flaw) throw new Error(`${flaw.code} in line ${flaw.linePos?.[0].line}`);

  const content: unknown = document.toJS();
  const config = new KubeConfig();
  config.loadFromString(JSON.stringify(content));
  config.makePathsAbsolute(dirname(file));
  const { users } = tokenFiles.parse(content);
  config.users = config.users.map((user) => {
    const tokenFile = users.find(({ name }) => name === user.name)?.user.tokenFile;
    const authProvider = tokenFile && { name: 'tokenFile', config: { tokenFile: resolve(dirname(file), tokenFile) } };
    return authProvider ? { ...user, authProvider } : user;
  });
  return config;
}
