// What the autoscaler reads: its JSON, its --nodes flags, and the Secret that carries the JSON.
import { z } from 'zod';
import { stateOf, type Problem } from '../problem.js';
import { readBootScript, type BootScript } from './boot-script.js';
import { autoscalerGroups, furtherGroups } from './fallback.js';
import { userDataLabel } from './kops.js';
import { refusal, type Groups, type Pool } from './pool.js';

export const SECRET_NAME = 'hcloud-autoscaler-config';
export const VARIABLE_KEY = 'HCLOUD_CLUSTER_CONFIG';
export const FILE_KEY = 'cluster-config.json';

/** Linux allows 128 KiB for `NAME=value` and its closing NUL. */
const MAX_VARIABLE = 128 * 1024 - VARIABLE_KEY.length - 2;
const MAX_SECRET = 1024 * 1024;

/** How the JSON is to reach the autoscaler, which decides how large it may be. */
export type Carrier = 'json' | 'base64' | 'secret';

export function nodesFlags(groups: Groups): string[] {
  return autoscalerGroups(groups).map(({ min, max, serverType, location, name }) => {
    return `--nodes=${min}:${max}:${serverType}:${location}:${name}`;
  });
}

/** `json` is absent unless every pool has a usable script. Whoever gathers the scripts says why one is missing. */
export function planConfig(
  groups: Groups,
  scripts: ReadonlyMap<Pool, BootScript>,
  carrier: Carrier,
): { json?: string; problems: Problem[] } {
  const problems: Problem[] = [];
  const nodeConfigs = [...scripts].flatMap(([pool, script]) => {
    const { text, problems: found } = readBootScript(pool, script);
    problems.push(...found);
    return text === undefined
      ? []
      : [pool, ...furtherGroups(pool)].map((one) => [one.name, nodeConfig(one, text)] as const);
  });
  if (nodeConfigs.length < autoscalerGroups(groups).length) return { problems };

  const { imagesForArch, defaultSubnetIPRange } = groups;
  const json = JSON.stringify({ imagesForArch, defaultSubnetIPRange, nodeConfigs: sorted(nodeConfigs) });
  const excess = excessOf(json, carrier, groups);
  const [largest] = [...scripts].sort(([, a], [, b]) => b.bytes.length - a.bytes.length);
  if (excess && largest) {
    problems.push(refusal(largest[0], `cloudInit is the largest of the boot scripts, and with them ${excess}`));
  }
  return { json: stateOf(problems) === 'ready' ? json : undefined, problems };
}

/** The `data` of the Secret. The variable's value is base64 itself, and so is encoded twice. */
export function secretData(json: string, { fileOnly }: Groups): Record<string, string | undefined> {
  return { [VARIABLE_KEY]: fileOnly ? undefined : base64(base64(json)), [FILE_KEY]: base64(json) };
}

/** The names of the pools in a Secret's `data`. Undefined if it holds no configuration that Lotse can read. */
export function poolsInSecret(data: Partial<Record<string, string>> = {}): string[] | undefined {
  try {
    const config: unknown = JSON.parse(Buffer.from(data[FILE_KEY] ?? '', 'base64').toString());
    return Object.keys(z.object({ nodeConfigs: z.looseObject({}) }).parse(config).nodeConfigs);
  } catch {
    return undefined;
  }
}

export function base64(text: string): string {
  return Buffer.from(text).toString('base64');
}

export function serverLabelsOf({ serverLabels, isKops }: Pool, cloudInit: string): Record<string, string> {
  return { ...serverLabels, ...(isKops && userDataLabel(cloudInit)) };
}

function nodeConfig(pool: Pool, cloudInit: string): object {
  const { imagesForArch, labels = {}, taints = [], placementGroup, firewalls = [], subnetIPRange } = pool;
  return {
    cloudInit,
    imagesForArch,
    labels: sorted(Object.entries(labels)),
    serverLabels: sorted(Object.entries(serverLabelsOf(pool, cloudInit))),
    taints: taints.length > 0 ? taints : undefined,
    placementGroup,
    firewalls: firewalls.length > 0 ? firewalls : undefined,
    subnetIPRange,
  };
}

/** Reordering a file must not restart the autoscaler. */
function sorted<T>(entries: (readonly [string, T])[]): Record<string, T> | undefined {
  return entries.length > 0 ? Object.fromEntries(entries.toSorted(([a], [b]) => (a < b ? -1 : 1))) : undefined;
}

function excessOf(json: string, carrier: Carrier, { fileOnly }: Groups): string | undefined {
  const [plain, encoded] = [Buffer.byteLength(json), base64(json).length];
  if (encoded > MAX_VARIABLE && (carrier === 'base64' || (carrier === 'secret' && !fileOnly))) {
    const cure = carrier === 'secret' ? 'set fileOnly: true' : 'use --output json';
    return `the base64 has ${encoded} bytes, where an environment variable holds ${MAX_VARIABLE}: ${cure}, and give the autoscaler HCLOUD_CLUSTER_CONFIG_FILE`;
  }
  if (carrier !== 'secret' || plain <= MAX_SECRET) return undefined;
  return `the JSON has ${plain} bytes, where a Secret holds ${MAX_SECRET}: shorten the scripts`;
}
