import type { RuleContext } from '../rules/rule.js';

export type State = Pick<RuleContext, 'stack' | 'intent' | 'bystanders'>;

/** Says in words how two lists differ. */
export function compare(subject: string, actual: string[], wanted: string[]): string[] {
  return [
    ...wanted.filter((one) => !actual.includes(one)).map((one) => `${subject} lacks ${one}`),
    ...actual.filter((one) => !wanted.includes(one)).map((one) => `${subject} still has ${one}`),
  ];
}
