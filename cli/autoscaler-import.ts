// `lotse autoscaler-config import`.
import type { KubeOptions } from '../kube/config.js';
import { groupsFormat } from '../plan/autoscaler/groups.js';
import { importGroups } from '../plan/autoscaler/import.js';
import { quote, warning } from '../plan/problem.js';
import type { InputFile } from '../plan/syntax/documents.js';
import { objectName } from '../plan/syntax/names.js';
import { tell } from './autoscaler-config.js';
import { readFile } from './files.js';

export interface AutoscalerImportOptions extends KubeOptions {
  fromCluster?: string | true;
  secret: string;
  file?: string;
  nodes?: string[];
}

const credentials = warning(
  'BootScriptInline',
  'cloudInit holds the boot scripts, and so usually a join credential: move them out before you commit the file, or import with --from-cluster, which puts them into a Secret',
);

export async function autoscalerImport(options: AutoscalerImportOptions): Promise<number> {
  const { fromCluster, file, nodes } = options;
  if (fromCluster) return importFromCluster(fromCluster, options);
  if (!nodes) throw new Error("--nodes is missing: give the autoscaler's --nodes flags, or pass --from-cluster");
  const { text, hasScripts, problems } = importGroups(await readConfig(file), nodes);
  if (text !== undefined) process.stdout.write(text);
  return tell(hasScripts ? [...problems, credentials] : problems);
}

/** The Secret is written before the file is printed, so that a printed file never names a Secret that is missing. */
async function importFromCluster(workload: string | true, options: AutoscalerImportOptions): Promise<number> {
  const { secret, file, nodes } = options;
  if (file ?? nodes)
    throw new Error('--from-cluster reads the configuration and the flags: leave out --file and --nodes');
  if (!objectName.parse(secret)) throw new Error(`--secret is ${quote(secret)}: it must be ${objectName.accepts}`);
  const { readAutoscaler, storeBootScripts } = await import('./autoscaler-in-cluster.js');
  const autoscaler = await readAutoscaler(workload, options);
  const { text, scripts = {}, problems } = importGroups(autoscaler.config, autoscaler.nodes, { secret });
  if (text !== undefined) {
    await storeBootScripts(autoscaler, secret, scripts);
    process.stdout.write(text);
  }
  return tell(problems);
}

/** Without a file, it looks where the autoscaler does, in the same order. */
async function readConfig(file: string | undefined): Promise<InputFile> {
  const { HCLOUD_CLUSTER_CONFIG: value, HCLOUD_CLUSTER_CONFIG_FILE: path } = process.env;
  if (file !== undefined) return readFile('--file', file, groupsFormat.maxBytes);
  if (value) return { name: 'HCLOUD_CLUSTER_CONFIG', bytes: Buffer.from(value) };
  if (path) return readFile('HCLOUD_CLUSTER_CONFIG_FILE', path, groupsFormat.maxBytes);
  throw new Error('there is nothing to import: pass --file, or set HCLOUD_CLUSTER_CONFIG');
}
