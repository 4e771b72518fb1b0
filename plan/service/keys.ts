// Which annotation a key names, or was meant to name.
import { distance } from 'fastest-levenshtein';
import { declared, HETZNER_PREFIX, LOTSE_PREFIX, type AnnotationName } from './annotations.js';

export interface KnownKey {
  name: AnnotationName;
  /** The number or name of the one port that it is for. */
  port?: string;
}

const byKey = new Map(declared.map(([name, { key }]) => [key, name]));
const perPort = new Map(
  declared.filter(([, { scope }]) => scope === 'listener').map(([name, { key }]) => [nameIn(key), name]),
);

/** Other ways to say `disable-public-network`. To miss that one would put a private Service on the internet. */
const MEANS_PRIVATE = /(disabled?|no)public|public.*disabled?|^(private|internal)(network)?(only)?$/;

export function lookUpKey(key: string): KnownKey | undefined {
  const [, port, setting = ''] = /^lotse\/port\.([^.]+)\.(.*)$/.exec(key) ?? [];
  const name = port === undefined ? byKey.get(key) : perPort.get(setting);
  return name && { name, port };
}

/** Whether it has one of our prefixes, or a misspelt one such as `loadbalancer.hetzner.cloud/` or `lotse.io/`. */
export function isMeantForUs(key: string): boolean {
  if (key.startsWith(HETZNER_PREFIX) || key.startsWith(LOTSE_PREFIX)) return true;
  const prefix = key.slice(0, key.indexOf('/') + 1).toLowerCase();
  const isHetzners = prefix === '' || /hetzner|hcloud/.test(prefix);
  // A name such as `type` could be anybody's, but not `disable-public-network`.
  if (isHetzners && nameIn(key).includes('-') && byKey.has(HETZNER_PREFIX + nameIn(key))) return true;
  if (/^(lotse\.|(load-?balancers?|lb)\.hetzner\.)/.test(prefix) || isOneSlipFrom(prefix, LOTSE_PREFIX)) return true;
  return Math.abs(prefix.length - HETZNER_PREFIX.length) <= 3 && distance(prefix, HETZNER_PREFIX) <= 3;
}

/** The keys that an unknown one may stand for: those declared, and those of the port that it names. */
export function keysLike(key: string): string[] {
  const [, port] = /^ports?[.-]?([^.]+)\./i.exec(nameIn(key)) ?? [];
  return port === undefined ? [...byKey.keys()] : [...perPort.keys()].map((name) => `lotse/port.${port}.${name}`);
}

/**
 * The nearest of `candidates`, the first of equals. Prefixes do not count, for `lotse/node-selector` has the wrong one.
 *
 * | Typed             | Nearest                | Near?                   |
 * | ----------------- | ---------------------- | ----------------------- |
 * | use-proxyprotocol | uses-proxyprotocol     | yes: one letter in 17   |
 * | health-check-path | health-check-http-path | yes: a word is left out |
 * | disable-public-ip | disable-public-network | yes: it means the same  |
 * | note              | name                   | no: two letters in four |
 */
export function nearestKey(key: string, candidates: string[]): { key: string; isNear: boolean } | undefined {
  const typed = wordsIn(key);
  const [nearest] = candidates
    .map((candidate) => ({ key: candidate, ...compare(typed, wordsIn(candidate)) }))
    .sort((a, b) => Number(b.isNear) - Number(a.isNear) || a.edits - b.edits);
  return nearest;
}

function compare(typed: string[], known: string[]): { edits: number; isNear: boolean } {
  const [a, b] = [typed.join(''), known.join('')];
  const edits = distance(a, b);
  const meansPrivate = [a, b].every((name) => MEANS_PRIVATE.test(name));
  if (meansPrivate || (typed.length > 0 && typed.every((word) => known.includes(word))))
    return { edits: Math.min(edits, 2), isNear: true };
  return { edits, isNear: b.length < 5 ? isOneSlipFrom(a, b) : edits <= Math.max(2, b.length / 4) };
}

/** One letter is wrong, missing or extra, or two are swapped. */
function isOneSlipFrom(typed: string, word: string): boolean {
  if (Math.abs(typed.length - word.length) > 1) return false;
  const letters = (text: string): string => text.split('').sort().join('');
  return distance(typed, word) <= (letters(typed) === letters(word) ? 2 : 1);
}

function wordsIn(key: string): string[] {
  return (
    nameIn(key)
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? []
  );
}

function nameIn(key: string): string {
  return key.slice(key.indexOf('/') + 1);
}
