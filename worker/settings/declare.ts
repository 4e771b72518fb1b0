import { goBoolean, goDuration, type Parser } from '../../plan/syntax/values.js';

/** A flag or a variable. Parsing, `--help` and docs/configuration.md all come from its declaration. */
export interface Setting<T> {
  parser: Parser<T> & { range?: string };
  /** As a user would write it. */
  fallback?: string;
  help: string;
  /** Never shown, and also read from the file that `<name>_FILE` names. */
  secret?: boolean;
}

type WithFallback<T> = Setting<T> & { fallback: string };

export type Values<Table> = {
  [Name in keyof Table]: Table[Name] extends WithFallback<infer T>
    ? T
    : Table[Name] extends Setting<infer T>
      ? T | undefined
      : never;
};

export function setting<T>(parser: Parser<T>, fallback: string, help: string): WithFallback<T> {
  return { parser, fallback, help };
}

export function optional<T>(parser: Parser<T>, help: string): Setting<T> {
  return { parser, help };
}

export function toggle(fallback: boolean, help: string): WithFallback<boolean> {
  return setting(goBoolean, String(fallback), help);
}

export function secret(parser: Parser<string>, help: string): Setting<string> {
  return { parser, help, secret: true };
}

/** The longest that Go, and so HCCM, can express: 292 years. Dates and Temporal's timers hold it too. */
const LONGEST = '2562047h';

/** A duration that goes to one of Node's timers needs a lower `most`: past 596h, they fire at once. */
export function duration(least: string, most = LONGEST): Setting<number>['parser'] {
  const range = most === LONGEST ? `at least ${least}` : `${least} to ${most}`;
  const [min = 0, max = 0] = [least, most].map(goDuration.parse);
  const parse = (text: string): number | undefined => {
    const ms = goDuration.parse(text);
    return ms !== undefined && ms >= min && ms <= max ? ms : undefined;
  };
  const hasLimits = min > 0 || most !== LONGEST;
  return { accepts: `${goDuration.accepts}, from ${least} to ${most}`, range: hasLimits ? range : undefined, parse };
}

/** For `--help` and the reference. */
export function helpOf({ help, parser: { range } }: Setting<unknown>): string {
  return range === undefined ? help : `${help} Takes ${range}.`;
}
