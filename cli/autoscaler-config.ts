import { stringify } from 'yaml';
import { printable } from '../lib/text.js';
import { MAX_SCRIPT_BYTES, type BootScript } from '../plan/autoscaler/boot-script.js';
import { base64, nodesFlags, planConfig, SECRET_NAME, secretData } from '../plan/autoscaler/config.js';
import { groupsFormat, readGroups } from '../plan/autoscaler/groups.js';
import { checkOffer } from '../plan/autoscaler/offer.js';
import { refusal, type Groups, type Pool } from '../plan/autoscaler/pool.js';
import { priorityConfigMap } from '../plan/autoscaler/priorities.js';
import { ignoredFields } from '../plan/autoscaler/version.js';
import { quote, some, type Problem } from '../plan/problem.js';
import { oneOf } from '../plan/syntax/values.js';
import { setting, type Values } from '../worker/settings/declare.js';
import { readAll } from '../worker/settings/read.js';
import { variables } from '../worker/settings/variables.js';
import { readFile, readUpTo } from './files.js';
import { forTerminal } from './output.js';

export interface AutoscalerConfigOptions {
  file?: string[];
  cloudInit?: string[];
  output?: string;
  namespace?: string;
  autoscalerVersion?: string;
}

const MOST_PROBLEMS_TOLD = 50;

const { HCLOUD_TOKEN, HCLOUD_ENDPOINT, HCLOUD_NETWORK } = variables;
const cloudVariables = { HCLOUD_TOKEN, HCLOUD_ENDPOINT, HCLOUD_NETWORK };
const flags = {
  output: setting(oneOf('json', 'base64', 'args', 'secret', 'priorities'), 'json', 'What to print.'),
  namespace: variables.LOTSE_AUTOSCALER_NAMESPACE,
  'autoscaler-version': variables.LOTSE_AUTOSCALER_VERSION,
};

/** Prints nothing to stdout unless all is well, so that a pipe to kubectl applies nothing broken. */
export async function autoscalerConfig(options: AutoscalerConfigOptions): Promise<number> {
  const errors: string[] = [];
  const { output, namespace, autoscalerVersion } = options;
  const flag = readAll(flags, { output, namespace, 'autoscaler-version': autoscalerVersion }, errors, '--');
  const cloud = readAll(cloudVariables, process.env, errors);
  if (!options.file) errors.push('--file is missing: name the groups file');
  if (errors.length > 0) throw new Error(errors.join('\n'));

  const files = [];
  for (const path of options.file ?? []) files.push(await readFile('--file', path, groupsFormat.maxBytes));
  const { groups, problems } = readGroups(files);
  if (!groups) return tell(problems);

  const scripts = await readScripts(groups, options.cloudInit ?? []);
  // The flags and the priorities hold no boot script.
  const form = flag.output === 'args' || flag.output === 'priorities' ? undefined : flag.output;
  const { json = '', problems: found } = planConfig(groups, scripts, form ?? 'json');
  const lacking = form ? groups.pools.filter((pool) => !scripts.has(pool)) : [];
  const code = tell([
    ...lacking.map((pool) => refusal(pool, `cloudInit is missing: pass --cloud-init ${pool.group ?? pool.name}=FILE`)),
    ...found,
    ...(await askHetzner(groups, cloud)),
    ...ignoredFields(groups, flag['autoscaler-version']),
  ]);
  if (code === 0) process.stdout.write(`${render(groups, json, flag)}\n`);
  return code;
}

function render(groups: Groups, json: string, { output, namespace }: Values<typeof flags>): string {
  switch (output) {
    case 'json':
      return forTerminal(JSON.stringify(JSON.parse(json), undefined, 2));
    case 'base64':
      return base64(json);
    case 'args':
      return nodesFlags(groups).join('\n');
    case 'priorities':
      return stringify(priorityConfigMap(groups, namespace), { lineWidth: 0, version: '1.1' }).trimEnd();
    case 'secret': {
      const metadata = { name: SECRET_NAME, namespace };
      const secret = { apiVersion: 'v1', kind: 'Secret', metadata, type: 'Opaque', data: secretData(json, groups) };
      return stringify(secret, { lineWidth: 0, version: '1.1' }).trimEnd();
    }
  }
}

/** A file takes the place of a script that is written into the groups. */
async function readScripts({ file, pools }: Groups, assignments: string[]): Promise<Map<Pool, BootScript>> {
  const scripts = new Map<Pool, BootScript>();
  for (const assignment of assignments) {
    // No message repeats more than a name, for "$(cat FILE)" or "$(base64 FILE)" puts the script itself here.
    const [, name, path] = /^([\w.-]+)=(?!=)(.+)$/.exec(assignment) ?? [];
    if (name === undefined || path === undefined) throw new Error('--cloud-init must be POOL=FILE');
    const exact = pools.filter((one) => one.name === name);
    const meant = exact.length > 0 ? exact : pools.filter(({ group }) => group === name);
    const names = some(pools.map((one) => one.name));
    if (meant.length === 0)
      throw new Error(`--cloud-init names the pool ${quote(name)}, but ${file} has only ${names}`);
    if (meant.some((pool) => scripts.has(pool)))
      throw new Error(`--cloud-init names the pool ${quote(name)} twice: keep one`);
    const bytes = await readUpTo(path, MAX_SCRIPT_BYTES);
    if (typeof bytes === 'string') {
      throw new Error(
        `--cloud-init ${name} names a file that cannot be read (${bytes}): give the script's path, not its content`,
      );
    }
    for (const pool of meant) scripts.set(pool, { origin: path, bytes });
  }
  for (const pool of pools) {
    if (pool.cloudInit === undefined || scripts.has(pool)) continue;
    scripts.set(pool, { origin: 'inline', isInline: true, bytes: Buffer.from(pool.cloudInit) });
  }
  return scripts;
}

async function askHetzner(groups: Groups, cloud: Values<typeof cloudVariables>): Promise<Problem[]> {
  const { HCLOUD_TOKEN: token, HCLOUD_ENDPOINT: endpoint, HCLOUD_NETWORK: network } = cloud;
  if (token === undefined) return [];
  const [{ readOffer }, { openProject }] = await Promise.all([import('../hetzner/offer.js'), import('./project.js')]);
  try {
    return checkOffer(groups, await readOffer(openProject(endpoint, token, network)));
  } catch (error) {
    throw new Error('the pools could not be checked with Hetzner (unset HCLOUD_TOKEN to do without)', { cause: error });
  }
}

/** Returns the exit code that the problems call for. */
export function tell(problems: Problem[]): number {
  for (const { severity, message } of problems.slice(0, MOST_PROBLEMS_TOLD)) {
    const line = `${severity === 'warning' ? 'warning: ' : ''}${message}`;
    process.stderr.write(`lotse: ${printable(line)}\n`);
  }
  const untold = problems.length - MOST_PROBLEMS_TOLD;
  if (untold > 0) process.stderr.write(`lotse: and ${untold} more\n`);
  return problems.every(({ severity }) => severity === 'warning') ? 0 : 1;
}
