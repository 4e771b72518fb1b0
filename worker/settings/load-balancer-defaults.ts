import { annotations, declared } from '../../plan/service/annotations.js';
import { quote } from '../../plan/problem.js';
import { goBoolean, goDuration } from '../../plan/syntax/values.js';
import type { Texts } from './read.js';

/** The variables that stand in for annotations. Unlike those, they keep HCCM's strict syntax. */
export function readLoadBalancerDefaults(env: Texts, errors: string[]): Record<string, string> {
  const defaults: Record<string, string> = {};
  for (const [name, { key, variable, parser }] of declared) {
    const text = variable && env[variable];
    if (text === undefined) continue;
    const isToggle = parser.goType === 'bool';
    const isDuration = name === 'checkInterval' || name === 'checkTimeout';
    const isZero = (isDuration || name === 'checkRetries') && goDuration.parse(text) === 0;
    if ((text === '' && !isToggle) || isZero) continue;

    const strict = isToggle ? goBoolean : isDuration ? goDuration : undefined;
    const refusing =
      strict && strict.parse(text) === undefined ? strict : parser.parse(text.trim()) === undefined && parser;
    if (refusing) errors.push(`${variable} is ${quote(text)}: it must be ${refusing.accepts}`);
    else defaults[key] = text.trim();
  }
  const { location, networkZone } = annotations;
  if (defaults[location.key] && defaults[networkZone.key]) {
    errors.push(
      `${location.variable} is ${quote(defaults[location.key] ?? '')} and ${networkZone.variable} is ${quote(defaults[networkZone.key] ?? '')}: set only one`,
    );
  }
  return defaults;
}
