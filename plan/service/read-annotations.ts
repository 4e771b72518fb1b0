// From a Service's annotations to settings. A misspelt key keeps the value that the right key last had.
import type { Service } from '../../kube/objects.js';
import { blocked, quote, warning, type Problem } from '../problem.js';
import { annotations, declared, HETZNER_PREFIX, type AnnotationName } from './annotations.js';
import { isMeantForUs, keysLike, lookUpKey, nearestKey, type KnownKey } from './keys.js';
import type { AppliedRecord } from './record.js';

/** Enough to set every listener annotation on each of 30 ports. */
export const MAX_ANNOTATIONS = 600;
/** Enough for a certificate's 100 domains. */
export const MAX_VALUE_LENGTH = 32_768;
/** The record is the message of a condition, which must stay small. */
const MAX_RECORDED_LENGTH = 8192;

export interface Setting extends KnownKey {
  key: string;
  text: string;
  /** Undefined if the text is bad. */
  value: unknown;
}

export interface Reading {
  settings: Setting[];
  /** Annotations whose value cannot be known. */
  unreadable: AnnotationName[];
  /** Annotations that are absent, while a misspelt key asks for them. */
  misspelt: AnnotationName[];
  problems: Problem[];
}

export function readAnnotations(service: Service, record: AppliedRecord): Reading {
  const reading: Reading = { settings: [], unreadable: [], misspelt: [], problems: [] };
  const keys = Object.keys(service.annotations).filter(isMeantForUs).sort();
  if (keys.length > MAX_ANNOTATIONS) {
    const message = `The Service has ${keys.length} load balancer annotations, so none is read: keep at most ${MAX_ANNOTATIONS}`;
    return {
      ...reading,
      unreadable: declared.map(([name]) => name),
      problems: [blocked('TooManyAnnotations', message)],
    };
  }

  const recorded = Object.entries(record.annotations ?? {}).map(([key, text]) => [inFull(key), text] as const);
  const removed = new Map(recorded.filter(([key]) => !(key in service.annotations)));
  for (const key of keys) {
    const known = lookUpKey(key);
    if (known && hasPort(service, known)) reading.settings.push(settingOf(key, known, service.annotations[key] ?? ''));
    else readUnknown(key, service, removed, reading);
  }
  return reading;
}

/** `removed` has the annotations that were in force at the last pass and are now absent. */
function readUnknown(key: string, service: Service, removed: Map<string, string | null>, reading: Reading): void {
  const nearest = nearestKey(
    key,
    [...removed.keys(), ...keysLike(key)].filter((other) => other !== key),
  );
  const meant = nearest?.isNear && !(nearest.key in service.annotations) ? lookUpKey(nearest.key) : undefined;
  if (meant && settingOf(key, meant, service.annotations[key] ?? '').value !== false) reading.misspelt.push(meant.name);

  const last = nearest && removed.get(nearest.key);
  if (!nearest || !meant || last === undefined || !hasPort(service, meant)) {
    const port = lookUpKey(key)?.port;
    const message = port
      ? `${key} has no effect: the Service has no port ${port}`
      : `${key} is unknown and has no effect: did you mean ${nearest?.key}?`;
    reading.problems.push(warning('UnknownAnnotation', message));
    return;
  }

  const cure = `rename it to ${nearest.key}, or remove it to give up that setting`;
  if (last === null) {
    reading.unreadable.push(meant.name);
    reading.problems.push(blocked('InvalidAnnotation', `${key} is unknown, and its setting stays as it is: ${cure}`));
    return;
  }
  if (!reading.settings.some((one) => one.key === nearest.key))
    reading.settings.push(settingOf(nearest.key, meant, last));
  reading.problems.push(
    warning('UnknownAnnotation', `${key} is unknown, so the setting stays ${quote(last)}: ${cure}`),
  );
}

function settingOf(key: string, known: KnownKey, text: string): Setting {
  const value = text.length > MAX_VALUE_LENGTH ? undefined : annotations[known.name].parser.parse(text.trim());
  return { ...known, key, text, value };
}

function hasPort({ ports }: Service, { port }: KnownKey): boolean {
  return port === undefined || ports.some((one) => one.name === port || String(one.port) === port);
}

export function describeBadValue({ key, name, text }: Setting): string {
  return text.length > MAX_VALUE_LENGTH
    ? `${key} has ${text.length} characters: it must have at most ${MAX_VALUE_LENGTH}`
    : `${key} is ${quote(text)}: it must be ${annotations[name].parser.accepts}`;
}

/** The good settings, as the record keeps them. */
export function annotationsToRecord(settings: Setting[]): AppliedRecord['annotations'] {
  let room = MAX_RECORDED_LENGTH;
  const entries = settings
    .filter(({ value }) => value !== undefined)
    .sort((a, b) => a.text.length - b.text.length || (a.key < b.key ? -1 : 1))
    .map(({ key, text }) => [key.replace(HETZNER_PREFIX, ''), (room -= text.length) < 0 ? null : text] as const);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

function inFull(key: string): string {
  return key.includes('/') ? key : HETZNER_PREFIX + key;
}
