// The fields that both formats of a groups file share, and the wording of what is wrong with one.
import { distance } from 'fastest-levenshtein';
import { z } from 'zod';
import { HOUR, SECOND } from '../../lib/time.js';
import { quote, type Problem } from '../problem.js';
import { isLabelKey, isLabelValue } from '../syntax/labels.js';
import { isHostName } from '../syntax/names.js';
import { anyCase, goDuration, integer, matching, oneOf, parser, type Parser } from '../syntax/values.js';
import { refusal, type Place, type PoolTaint, type SecretKey } from './pool.js';

/** A server is named `<pool>-<16 hex digits>`, which must be a host name of 63 characters at most. */
const MAX_POOL_NAME = 46;
const LABEL_RULE = 'at most 63 letters, digits, "-", "_" and ".", with a letter or digit at each end';

export const poolName = matching(
  `at most ${MAX_POOL_NAME} letters, digits, "-" and ".", with a letter or digit at each end, for it begins a host name`,
  (text) => text.length <= MAX_POOL_NAME && isHostName(text.toLowerCase()),
);
const labelKey = matching(`an optional domain and "/", then ${LABEL_RULE}`, isLabelKey);
const labelValue = matching(LABEL_RULE, isLabelValue);
const effect = oneOf('NoSchedule', 'PreferNoSchedule', 'NoExecute');

/** A boot script pasted into the wrong place is long, has several lines or reads as a command, and is not repeated. */
export function shown(text: string): string {
  const isCommand = /\s/.test(text) && /[|;&$]|\w=|\s--?\w/.test(text);
  return text.length > 100 || /\n|^#/.test(text) || isCommand ? withheld(text) : quote(text);
}

function withheld(text: string): string {
  return `a text of ${text.length} characters`;
}

export function field<T>({ accepts, parse }: Parser<T>, show = shown): z.ZodType<T> {
  return z.string().transform((text, context) => {
    const value = parse(text.trim());
    if (value === undefined) context.addIssue(`is ${show(text)}: it must be ${accepts}`);
    return value ?? z.NEVER;
  });
}

/** A key without a value is as good as none. */
export function optional<T>(schema: z.ZodType<T>): z.ZodOptional<z.ZodType<T | undefined>> {
  return z.preprocess((value) => (value === null || value === '' ? undefined : value), schema.optional()).optional();
}

/** Refuses every key that it does not know, or with `onlyTypos` those that resemble one it does. */
export function mapping<Shape extends z.ZodRawShape>(
  shape: Shape,
  { onlyTypos = false } = {},
): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const known = Object.keys(shape);
  const complaint = (key: string): string | undefined => {
    const distances = known.map((one) => distance(key.toLowerCase(), one.toLowerCase()));
    const least = Math.min(...distances);
    const [nearest, isTypo] = [known[distances.indexOf(least)], least <= 2];
    if (onlyTypos && !isTypo) return undefined;
    // Anything but a word may be a line of a boot script that has lost its indentation.
    const which = isTypo || /^[a-z_-]{1,30}\d{0,3}$/i.test(key) ? `the unknown key ${quote(key)}` : 'an unknown key';
    return `has ${which}: ${isTypo ? `write ${nearest}` : `the keys are ${known.join(', ')}`}`;
  };
  const schema = z.object(shape);
  return z.unknown().transform((input, context) => {
    const others = isMapping(input) ? Object.keys(input).filter((key) => !known.includes(key)) : [];
    for (const message of others.flatMap((key) => complaint(key) ?? [])) context.addIssue(message);
    return parseWithin(schema, input, context);
  });
}

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Programs that hold every number as a float write 5 as 5.0. */
function withoutPoint<T>({ accepts, parse }: Parser<T>): Parser<T> {
  return parser(accepts, (text) => parse(text.replace(/^(\d+)\.0$/, '$1')));
}

export const size = field(withoutPoint(integer(0, 10_000)));
export const reference = field(
  withoutPoint(matching('an ID or a name on one line', (text) => /^\P{Cc}{1,256}$/u.test(text))),
);
export const price = field(
  parser('an amount above 0, such as 12.50', (text) => (/^\d{1,6}(\.\d+)?$/.test(text) && Number(text)) || undefined),
);
export const timeout = field(
  parser(`${goDuration.accepts}, from 1s to 24h`, (text) => {
    const ms = goDuration.parse(text) ?? 0;
    return ms >= SECOND && ms <= 24 * HOUR ? ms : undefined;
  }),
);
export const serverType = field(anyCase(matching('a server type such as cpx32', (text) => /^[a-z0-9-]+$/.test(text))));
export const location = field(anyCase(matching('a location such as hel1', (text) => /^[a-z0-9]+$/.test(text))));

const locationList = z
  .array(location)
  .min(1, 'is empty: name a location')
  .refine((list) => new Set(list).size === list.length, 'names a location twice: keep one');

export const locations = z
  .unknown()
  .transform((input, context) =>
    parseWithin<string | string[]>(Array.isArray(input) ? locationList : location, input, context),
  );

export const labels = z
  .record(z.string(), optional(field(labelValue)))
  .superRefine((record, context) => {
    for (const key of Object.keys(record).filter((one) => !isLabelKey(one))) {
      context.addIssue(`has the key ${shown(key)}: it must be ${labelKey.accepts}`);
    }
  })
  .transform((record) => Object.fromEntries(Object.entries(record).map(([key, value]) => [key, value ?? ''])));

const taintText = field(
  parser(`key=value:effect or key:effect, with a label's key and value, and the effect ${effect.accepts}`, (text) => {
    const [, key = '', value = '', last = ''] = /^([^=:]*)(?:=([^=:]*))?:(\w+)$/.exec(text) ?? [];
    const isValid = isLabelKey(key) && isLabelValue(value) && effect.parse(last) !== undefined;
    return isValid ? { key, value: value || undefined, effect: last } : undefined;
  }),
);

const taintMapping = mapping({ key: field(labelKey), value: optional(field(labelValue)), effect: field(effect) });

// A union would also report what is wrong with the form that was not used.
export const taint = z
  .unknown()
  .transform((input, context) =>
    parseWithin<PoolTaint>(typeof input === 'string' ? taintText : taintMapping, input, context),
  );

/** Its name invites the script itself, or the credential, so a wrong value is never repeated. */
export const secretKey: z.ZodType<SecretKey> = field(
  parser('the name of a Secret, or name/key', (text) => {
    const [, name = '', key] = /^([^/]*)(?:\/([\w.-]+))?$/.exec(text) ?? [];
    return isHostName(name) ? { name, key } : undefined;
  }),
  withheld,
);

function parseWithin<T>(schema: z.ZodType<T>, input: unknown, context: z.RefinementCtx): T {
  const result = schema.safeParse(input, { error: wrongType });
  for (const { path, message } of result.error?.issues ?? []) context.addIssue({ code: 'custom', path, message });
  return result.data ?? z.NEVER;
}

function wrongType(issue: z.core.$ZodRawIssue): string {
  if (issue.input === undefined || issue.input === null) return 'is missing: add it';
  const expected = issue.code === 'invalid_type' ? issue.expected : 'string';
  return `must be ${expected === 'string' ? 'a single value' : expected === 'array' ? 'a list' : 'a mapping of keys to values'}`;
}

/** The value, or undefined after adding to `problems`. */
export function read<T>(schema: z.ZodType<T>, input: unknown, place: Place, problems: Problem[]): T | undefined {
  const result = schema.safeParse(input, { error: wrongType });
  for (const { path, message } of result.error?.issues ?? []) {
    const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${stepName(String(step))}`));
    problems.push(refusal(place, `${steps.join('').slice(1) || 'it'} ${message}`));
  }
  return result.data;
}

function stepName(key: string): string {
  return isLabelKey(key) ? key : shown(key);
}

/** What to call a pool in messages before it is known to be valid. */
export function placeOf(file: string, name: unknown, index: number): Place {
  const isShort = typeof name === 'string' && shown(name) === quote(name);
  return { file, name: isShort ? name : `#${index + 1}` };
}
