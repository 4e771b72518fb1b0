// From what an autoscaler is given today, its JSON and its --nodes flags, to a groups file that says the same.
import { isDeepStrictEqual } from 'node:util';
import { stringify } from 'yaml';
import { z } from 'zod';
import { quote, stateOf, type Problem } from '../problem.js';
import { readDocuments, type InputFile } from '../syntax/documents.js';
import { isMapping, read, shown } from './fields.js';
import { groupsFormat, readGroups } from './groups.js';
import { caution, refusal, type Images, type Place } from './pool.js';

/** An entry of the groups file's `pools`. Its values are checked by reading the file that they make. */
type Entry = Record<string, unknown> & { name: string; location: string };

const POOL_KEYS = 'imagesForArch labels taints serverLabels placementGroup firewalls subnetIPRange cloudInit'.split(
  ' ',
);

const configSchema = z.looseObject({ nodeConfigs: z.record(z.string(), z.looseObject({}).nullable()) });

export interface Imported {
  /** Absent if anything was refused. */
  text?: string;
  hasScripts?: boolean;
  /** With `secret`, the boot scripts by their key in that Secret. */
  scripts?: Record<string, string>;
  problems: Problem[];
}

/** With `secret`, the file names that Secret for each boot script instead of holding the script. */
export function importGroups(source: InputFile, flags: string[], { secret }: { secret?: string } = {}): Imported {
  const problems: Problem[] = [];
  const place = { file: source.name };
  const json = readJson(source.bytes);
  if (typeof json === 'string') return { problems: [refusal(place, json)] };
  const known = pick(json, ['imagesForArch', 'defaultSubnetIPRange', 'nodeConfigs'], place, problems);
  const config = read(configSchema, known, place, problems);
  if (!config) return { problems };

  const { nodeConfigs, ...settings } = config;
  const entries = flags.flatMap((flag): Entry[] => {
    const entry = readFlag(flag, problems);
    if (!entry) return [];
    const pool = { ...place, name: entry.name };
    if (!Object.hasOwn(nodeConfigs, entry.name)) {
      problems.push(refusal(pool, 'it has a --nodes flag, but is not among nodeConfigs: correct its name'));
      return [];
    }
    const given = pick(nodeConfigs[entry.name], POOL_KEYS, pool, problems);
    if (!given.cloudInit) problems.push(caution(pool, 'it has no cloudInit: give it one with --cloud-init'));
    return [{ ...entry, ...tidy(given, pool, problems) }];
  });
  for (const name of Object.keys(nodeConfigs).filter((one) => !entries.some((entry) => entry.name === one))) {
    problems.push(caution(place, `the pool ${shown(name)} has no --nodes flag, so it is left out`));
  }
  if (stateOf(problems) !== 'ready') return { problems };

  const scripts: Record<string, string> = {};
  const pools = spanLocations(entries).map(({ cloudInit, ...entry }) => {
    if (secret === undefined || typeof cloudInit !== 'string') return { ...entry, cloudInit };
    scripts[entry.name] = cloudInit;
    return { ...entry, cloudInitSecret: `${secret}/${entry.name}` };
  });
  const content = { ...tidy(settings, place, problems), pools };
  const text = stringify(content, { lineWidth: 0, blockQuote: 'literal', aliasDuplicateObjects: false });
  const { groups, problems: found } = readGroups([{ name: source.name, bytes: Buffer.from(text) }]);
  const hasScripts = groups?.pools.some(({ cloudInit }) => cloudInit !== undefined);
  return { text: groups && text, hasScripts, scripts, problems: [...problems, ...found] };
}

/** The variable holds the JSON in base64, and a Secret's `data` encodes that once more. Gives the error as text. */
function readJson(bytes: Uint8Array): object | string {
  const result = readDocuments(bytes, groupsFormat);
  if ('error' in result) return result.error;
  const [only] = result.documents.length === 1 ? result.documents : [];
  if (typeof only === 'string' && /^[a-z\d+/\s]+[=\s]*$/i.test(only)) return readJson(Buffer.from(only, 'base64'));
  return isMapping(only) ? only : "it is neither the autoscaler's JSON nor its base64: give one of the two";
}

function readFlag(flag: string, problems: Problem[]): Entry | undefined {
  const [, min, max, serverType = '', location = '', name] =
    /^(?:--nodes=)?(\d+):(\d+):([^:]+):([^:]+):([^:]+)$/.exec(flag.trim()) ?? [];
  if (name === undefined) {
    problems.push(refusal({ file: '--nodes' }, `it is ${shown(flag)}: it must be min:max:type:location:name`));
    return undefined;
  }
  const sizes = { min: Number(min), max: Number(max) };
  return { name, ...sizes, serverType: serverType.toLowerCase(), location: location.toLowerCase() };
}

/** Reads keys as the autoscaler does: in any case, and passing over those that it does not know. */
function pick(input: unknown, keys: string[], place: Place, problems: Problem[]): Record<string, unknown> {
  const picked: Record<string, unknown> = {};
  for (const [given, value] of Object.entries(isMapping(input) ? input : {})) {
    const key = keys.find((one) => one.toLowerCase() === given.toLowerCase());
    const isEmpty = !value || (typeof value === 'object' && Object.keys(value).length === 0);
    if (isEmpty) continue;
    if (key) picked[key] = value;
    else
      problems.push(caution(place, `the autoscaler ignores the key ${quote(given.slice(0, 30))}, so it is left out`));
  }
  return Object.fromEntries(keys.filter((key) => key in picked).map((key) => [key, picked[key]]));
}

/** Spells the keys of images and taints as the groups file does. */
function tidy({ imagesForArch, ...rest }: Record<string, unknown>, place: Place, problems: Problem[]): object {
  const inner = (value: unknown, ...keys: string[]): unknown =>
    isMapping(value) ? pick(value, keys, place, problems) : value;
  const images = inner(imagesForArch, 'amd64', 'arm64') as Images | undefined;
  const image = images?.amd64 === images?.arm64 ? images?.amd64 : undefined;
  if (Array.isArray(rest.taints)) rest.taints = rest.taints.map((taint) => inner(taint, 'key', 'value', 'effect'));
  return { ...(image ? { image } : { imagesForArch: images }), ...rest };
}

/** Pools called `<group>-<location>` that are alike in all else become one entry. */
function spanLocations(entries: Entry[]): (Record<string, unknown> & { name: string })[] {
  const groupOf = ({ name, location }: Entry): string =>
    name.endsWith(`-${location}`) ? name.slice(0, -location.length - 1) : name;
  const common = (entry: Entry): object => ({ ...entry, name: undefined, location: undefined });
  return entries.flatMap((entry): ReturnType<typeof spanLocations>[number] | [] => {
    const name = groupOf(entry);
    const members = entries.filter((other) => groupOf(other) === name);
    const areAlike = members.every((other) => other.name !== name && isDeepStrictEqual(common(other), common(entry)));
    if (members.length === 1 || !areAlike) return entry;
    return entry === members[0] ? { ...entry, name, location: members.map(({ location }) => location) } : [];
  });
}
