// Turns declarations and text into values, gathering every error.
import { readFileSync } from 'node:fs';
import { codeOf } from '../../lib/errors.js';
import { decodeText } from '../../lib/text.js';
import { quote } from '../../plan/problem.js';
import { goBoolean } from '../../plan/syntax/values.js';
import type { Setting, Values } from './declare.js';

export type Texts = Record<string, string | undefined>;

/** Every configuration error, so that one start shows them all. */
export class SettingsError extends Error {
  constructor(readonly errors: string[]) {
    super(['The configuration is invalid, and nothing was changed:', ...errors].join('\n- '));
  }
}

/** As with HCCM, empty means unset, except for a toggle. A bad value yields the default, so that reading can go on. */
export function readAll<Table extends Record<string, Setting<unknown>>>(
  table: Table,
  texts: Texts,
  errors: string[],
  prefix = '',
): Values<Table> {
  const entries = Object.entries(table).map(([name, setting]) => {
    const { parser, fallback, secret } = setting;
    const byDefault = fallback === undefined ? undefined : parser.parse(fallback);
    const file = secret ? secretFile(name, texts) : undefined;
    try {
      const text = file === undefined ? (secret ? texts[name]?.trim() : texts[name]) : readSecretFile(name, file);
      if (text === undefined || (text === '' && parser !== goBoolean)) return [name, byDefault];
      const value = parser.parse(text);
      if (value !== undefined) return [name, value];
      const what = file === undefined ? `${prefix}${name}` : `${name}_FILE is ${quote(file)}, whose content`;
      errors.push(`${what} is ${secret ? 'malformed' : quote(text)}: it must be ${parser.accepts}`);
    } catch (error) {
      errors.push((error as Error).message);
    }
    return [name, byDefault];
  });
  return Object.fromEntries(entries) as Values<Table>;
}

/** The file counts only if the variable itself is not set at all. */
export function secretFile(name: string, env: Texts): string | undefined {
  return env[name] === undefined ? env[`${name}_FILE`] || undefined : undefined;
}

function readSecretFile(name: string, file: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (error) {
    throw new Error(`${name}_FILE is ${quote(file)}, which cannot be read (${codeOf(error)}): name a readable file`, {
      cause: error,
    });
  }
  const text = decodeText(bytes).trim();
  if (text === '') throw new Error(`${name}_FILE is ${quote(file)}, which is empty: put the value in it`);
  return text;
}
