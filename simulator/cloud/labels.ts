import { z } from 'zod';
import { invalid } from './errors.js';

export type Labels = Record<string, string>;

const name = '[a-zA-Z0-9](?:[\\w.-]{0,61}[a-zA-Z0-9])?';
const key = `(?:[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?/)?${name}`;
const keyPattern = new RegExp(`^(?!hetzner\\.cloud/)${key}$`);
const valuePattern = new RegExp(`^(?:${name})?$`);
const existence = new RegExp(`^(!?)\\s*(${key})$`);
const equality = new RegExp(`^(${key})\\s*(==|=|!=)\\s*(${name})?$`);
const membership = new RegExp(`^(${key})\\s+(in|notin)\\s*\\(([\\w\\s.,-]*)\\)$`);

export const labelsSchema = z.record(z.string().regex(keyPattern), z.string().regex(valuePattern));

type Selector = (labels: Labels) => boolean;

function parseTerm(term: string): Selector {
  const [, negation, tested] = existence.exec(term) ?? [];
  if (tested !== undefined) return (labels) => Object.hasOwn(labels, tested) === (negation === '');

  const [, compared, operator, list = ''] = equality.exec(term) ?? membership.exec(term) ?? [];
  if (compared === undefined) throw invalid('label_selector', `cannot parse "${term}"`);
  const values = list.split(',').map((value) => value.trim());
  const negated = operator === '!=' || operator === 'notin';
  return (labels) => values.some((value) => value === labels[compared]) !== negated;
}

export function parseSelector(selector: string): Selector {
  const commaOutsideParentheses = /,(?![^(]*\))/;
  const terms = selector.split(commaOutsideParentheses).map((term) => parseTerm(term.trim()));
  return (labels) => terms.every((term) => term(labels));
}
