import { goBoolean, goDuration, parser, type Parser } from '../../plan/syntax/values.js';

/** A flag or a variable. Parsing, `--help` and docs/configuration.md all come from its declaration. */
export interface Setting<T> {
  parser: Parser<T>;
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

export function duration(least: string): Parser<number> {
  return parser(`${goDuration.accepts}, and at least ${least}`, (text) => {
    const ms = goDuration.parse(text);
    return ms !== undefined && ms >= (goDuration.parse(least) ?? 0) ? ms : undefined;
  });
}
