import { declared } from '../plan/service/annotations.js';
import { helpOf, type Setting } from '../worker/settings/declare.js';
import { flags } from '../worker/settings/flags.js';
import { variables } from '../worker/settings/variables.js';

export function settingsHelp(): string {
  const entries = (table: Record<string, Setting<unknown>>, prefix: string): string[] =>
    Object.entries(table).map(([name, setting]) => {
      const { fallback, secret } = setting;
      const title = `${prefix}${name}${secret ? `, ${name}_FILE` : ''}${fallback ? ` (default: ${fallback})` : ''}`;
      return `  ${title}\n      ${helpOf(setting)}`;
    });
  const defaults = declared.flatMap(([, { key, variable }]) =>
    variable ? `  ${variable}\n      The default of ${key}.` : [],
  );
  return [
    '',
    "Flags (HCCM's others are accepted and ignored):",
    ...entries(flags, '--'),
    '',
    'Variables:',
    ...entries(variables, ''),
    ...defaults,
  ].join('\n');
}
