// The cluster's side of `autoscaler-config import --from-cluster`.
import { KubeApi } from '../kube/api.js';
import { AutoscalerObjects } from '../kube/autoscaler.js';
import { describeCluster, loadKubeConfig, type KubeOptions } from '../kube/config.js';
import { controllerWorkloads, type Controller } from '../kube/controllers.js';
import { listWorkloads } from '../kube/inspect.js';
import { quote, some } from '../plan/problem.js';
import type { InputFile } from '../plan/syntax/documents.js';
import { remark } from './output.js';
import { commandLineOf, parseWorkload, Sources, variablesOf } from './workload-settings.js';

/** What the autoscaler boots when it is configured by HCLOUD_CLOUD_INIT, and HCLOUD_IMAGE is not set. */
const LEGACY_IMAGE = 'ubuntu-20.04';

export interface Autoscaler {
  api: KubeApi;
  namespace: string;
  config: InputFile;
  /** The values of its --nodes flags. */
  nodes: string[];
}

export async function readAutoscaler(workload: string | true, options: KubeOptions): Promise<Autoscaler> {
  const kubeConfig = loadKubeConfig(options, process.env);
  remark(`Looking at ${describeCluster(kubeConfig)}`);
  const api = new KubeApi(kubeConfig);
  const autoscaler = await findAutoscaler(api, workload);
  const { owner, namespace } = autoscaler;
  const sources = new Sources(api, namespace);
  const variables = await variablesOf(autoscaler, sources, {});

  // This finds the flags in the script of a shell too.
  const commandLine = commandLineOf(autoscaler, variables).join(' ');
  const nodes = [...commandLine.matchAll(/--nodes[= ]["']?([^\s"']+)/g)].map(([, value = '']) => value);
  if (nodes.length === 0) throw new Error(`${owner} has no --nodes flag, so there is no pool to import`);

  const config = variables.get('HCLOUD_CLUSTER_CONFIG') || legacyConfig(variables, nodes);
  if (!config) {
    const cure = 'save its configuration to a file, and import that with --file and --nodes';
    throw new Error(`${owner} has no HCLOUD_CLUSTER_CONFIG or HCLOUD_CLOUD_INIT that can be read from here: ${cure}`);
  }
  return { api, namespace, nodes, config: { name: owner, bytes: Buffer.from(config) } };
}

async function findAutoscaler(api: KubeApi, workload: string | true): Promise<Controller> {
  const { namespace, name } = parseWorkload(workload);
  const names = name === undefined ? await namesOfAutoscalers(api, namespace) : [name];
  const [found] = names.length === 1 ? await controllerWorkloads(api, namespace, names[0]) : [];
  if (found) return found;
  const fact = names.length > 1 ? some(names) : `no Deployment ${name ? quote(name) : 'of the cluster-autoscaler'}`;
  throw new Error(`the namespace ${quote(namespace)} has ${fact}: name one, as in --from-cluster=<namespace>/<name>`);
}

async function namesOfAutoscalers(api: KubeApi, namespace: string): Promise<string[]> {
  const workloads = await listWorkloads(api, namespace);
  if (!workloads) throw new Error(`this account may not list Deployments and DaemonSets in ${quote(namespace)}`);
  return workloads.filter(({ images }) => images[0]?.includes('cluster-autoscaler')).map(({ name }) => name);
}

/** The older way to configure the autoscaler gives all pools one image, and one boot script in base64. */
function legacyConfig(variables: Map<string, string>, nodes: string[]): string | undefined {
  const script = variables.get('HCLOUD_CLOUD_INIT');
  if (!script) return undefined;
  const image = variables.get('HCLOUD_IMAGE') || LEGACY_IMAGE;
  const pool = {
    cloudInit: Buffer.from(script, 'base64').toString(),
    placementGroup: variables.get('HCLOUD_PLACEMENT_GROUP'),
  };
  const nodeConfigs = Object.fromEntries(nodes.map((flag) => [flag.slice(flag.lastIndexOf(':') + 1), pool]));
  return JSON.stringify({ imagesForArch: { amd64: image, arm64: image }, nodeConfigs });
}

/** Adds the scripts to the Secret. It never replaces one, for somebody may have edited it since an earlier import. */
export async function storeBootScripts(
  { api, namespace }: Autoscaler,
  secret: string,
  scripts: Record<string, string>,
): Promise<void> {
  const wanted = Object.entries(scripts).map(([key, script]) => [key, Buffer.from(script).toString('base64')] as const);
  if (wanted.length === 0) return;
  const objects = new AutoscalerObjects(api, namespace);
  const title = `Secret ${namespace}/${secret}`;
  const current = await objects.secret(secret);
  if (current === 'forbidden')
    throw new Error(`this account may not read the ${title}: it needs get, create and patch`);
  const differing = wanted.filter(([key, value]) => (current?.data[key] ?? value) !== value).map(([key]) => key);
  if (differing.length > 0) {
    throw new Error(`the ${title} has another script for ${some(differing)}: delete it, or name another with --secret`);
  }
  await objects.writeSecret(secret, current, Object.fromEntries(wanted));
  remark(`The boot scripts are in the ${title}. Add it to the chart's autoscaler.bootScriptSecrets`);
}
