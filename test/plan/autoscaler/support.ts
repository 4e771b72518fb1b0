import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { planConfig, type Carrier } from '../../../plan/autoscaler/config.js';
import { readGroups } from '../../../plan/autoscaler/groups.js';
import type { Groups } from '../../../plan/autoscaler/pool.js';
import type { Problem } from '../../../plan/problem.js';

type Input = string | Buffer | object;

export const fixture = (name: string) =>
  readFileSync(new URL(`../../fixtures/autoscaler/${name}`, import.meta.url), 'utf8');

export const pool = { name: 'web', min: 0, max: 3, serverType: 'cx23', location: 'fsn1', image: 'debian-13' };

export const messages = ({ problems }: { problems: Problem[] }) => problems.map(({ message }) => message).join('\n');

export function read(input: Input) {
  const bytes = Buffer.isBuffer(input) ? input : Buffer.from(typeof input === 'string' ? input : JSON.stringify(input));
  return readGroups([{ name: 'groups.yaml', bytes }]);
}

export function groupsOf(input: Input): Groups {
  const result = read(input);
  expect(messages(result)).toBe('');
  return result.groups!;
}

export function refusalOf(input: Input): string {
  const result = read(input);
  expect(result.groups).toBeUndefined();
  return messages(result);
}

/** Gives every pool the same boot script. */
export function configure(input: Input, script: string | Buffer = '#!/bin/sh\njoin\n', carrier: Carrier = 'secret') {
  const groups = groupsOf(input);
  const scripts = new Map(groups.pools.map((one) => [one, { origin: 'boot.sh', bytes: Buffer.from(script) }]));
  return planConfig(groups, scripts, carrier);
}
