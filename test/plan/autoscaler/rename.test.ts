import { expect, it } from 'vitest';
import { checkRename, type Existing } from '../../../plan/autoscaler/rename.js';
import { groupsOf, pool } from './support.js';

function refused(pools: object[], existing: Existing): string[] {
  const groups = groupsOf({ pools: pools.map((changes) => ({ ...pool, ...changes })) });
  return groups.pools.filter((one) => checkRename(one, groups, existing).length > 0).map(({ name }) => name);
}

it.for<[string, string | string[], string[]]>([
  ['web', ['fsn1'], ['web-fsn1']],
  ['web-fsn1', 'fsn1', ['web']],
  ['web-fsn1', ['hel1'], ['web-hel1']],
  ['web-fsn1', ['fsn1', 'hel1'], []],
  ['web', 'hel1', []],
  ['web-gpu', 'fsn1', []],
])('where the pool %s has servers, the location %j is refused for %j', ([name, location, names]) => {
  expect(refused([{ location }], { withServers: [name], before: [name] })).toEqual(names);
  expect(refused([{ location }], { withServers: [name] })).toEqual(names);
  expect(refused([{ location }], { withServers: [], before: [name] })).toEqual([]);
});

it('accepts a pool that stays under its old name, and ignores the pools of another cluster', () => {
  expect(refused([{ location: ['fsn1'] }, { max: 0 }], { withServers: ['web'], before: ['web'] })).toEqual([]);
  expect(refused([{}], { withServers: ['web-fsn1'], before: ['other'] })).toEqual([]);
});
