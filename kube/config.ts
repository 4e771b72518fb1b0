import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import { parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { messageOf } from '../lib/errors.js';
import { decodeText, printable } from '../lib/text.js';
import { execDetailsSchema, withCommandFrom, withExecInfo } from './exec-plugin.js';

export interface KubeOptions {
  kubeconfig?: string;
  master?: string;
  /** Used instead of the kubeconfig's current context. */
  context?: string;
}

/** Takes --kubeconfig, else the pod's ServiceAccount, else what kubectl would use. */
export function loadKubeConfig({ kubeconfig, master, context }: KubeOptions, env: NodeJS.ProcessEnv): KubeConfig {
  const config = new KubeConfig();
  const asksForFile = kubeconfig !== undefined || env.KUBECONFIG || context;
  if (env.KUBERNETES_SERVICE_HOST && !asksForFile) config.loadFromCluster();
  else for (const file of filesFor(kubeconfig, env)) merge(config, file);
  if (context) choose(config, context);

  const found = config.getCurrentCluster();
  if (!found) {
    const name = quoted(config.currentContext || '');
    throw new Error(
      context
        ? `the kubeconfig's context ${name} names no cluster: give it one with "kubectl config set-context --cluster"`
        : `the kubeconfig's current context ${name} names no cluster: choose one with "kubectl config use-context"`,
    );
  }
  const cluster = { ...found, server: master ?? found.server };
  if (master !== undefined) config.clusters = [cluster];
  const user = config.getCurrentUser();
  if (user?.exec) config.users = [withExecInfo(user, cluster)];
  return config;
}

/** Leaves out any password in the server's URL. */
export function clusterOf(config: KubeConfig): { context: string; server?: string } {
  return { context: config.currentContext, server: config.getCurrentCluster()?.server.replace(/\/\/[^/]*@/, '//') };
}

export function describeCluster(config: KubeConfig): string {
  const { context, server } = clusterOf(config);
  return `context ${quoted(context)} (${server})`;
}

function choose(config: KubeConfig, context: string): void {
  const known = new Set(config.contexts.map(({ name }) => name));
  if (!known.has(context)) {
    const cure = known.size > 0 ? `choose one of ${[...known].sort().map(quoted).join(', ')}` : 'it has none at all';
    throw new Error(`the kubeconfig has no context ${quoted(context)}: ${cure}`);
  }
  config.currentContext = context;
}

function quoted(name: string): string {
  return printable(JSON.stringify(name));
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

/** What kubectl reads and the library's loader leaves out. */
const extrasSchema = z.object({
  users: z.array(z.object({ name: z.string(), user: z.object({ tokenFile: z.string().optional() }) })).catch([]),
  clusters: z.array(z.object({ name: z.string(), cluster: execDetailsSchema })).catch([]),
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
  const { users, clusters } = extrasSchema.parse(content);
  config.clusters = config.clusters.map((cluster) => ({
    ...cluster,
    ...clusters.find(({ name }) => name === cluster.name)?.cluster,
  }));
  config.users = config.users.map((user) => {
    const tokenFile = users.find(({ name }) => name === user.name)?.user.tokenFile;
    const authProvider = tokenFile && { name: 'tokenFile', config: { tokenFile: resolve(dirname(file), tokenFile) } };
    return withCommandFrom(dirname(file), authProvider ? { ...user, authProvider } : user);
  });
  return config;
}
