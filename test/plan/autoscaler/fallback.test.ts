import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { nodesFlags } from '../../../plan/autoscaler/config.js';
import { withinPrices } from '../../../plan/autoscaler/fallback.js';
import { prioritiesOf } from '../../../plan/autoscaler/priorities.js';
import { configure, groupsOf, pool, refusalOf } from './support.js';

const fallback = [{ location: 'hel1' }, { serverType: 'cpx32' }];
const file = (changes: object = {}) => ({
  pools: [
    { ...pool, min: 1, fallback, ...changes },
    { ...pool, name: 'a.b' },
  ],
});

it('each fallback is a further group of the autoscaler, with the same boot script and a lower priority', () => {
  const groups = groupsOf(file({ placementGroup: 'spread' }));
  expect(nodesFlags(groups)).toEqual([
    '--nodes=1:3:cx23:fsn1:web',
    '--nodes=0:3:cx23:hel1:web-hel1',
    '--nodes=0:3:cpx32:fsn1:web-cpx32',
    '--nodes=0:3:cx23:fsn1:a.b',
  ]);
  const { nodeConfigs } = JSON.parse(configure(file({ placementGroup: 'spread' })).json!);
  expect(nodeConfigs['web-hel1']).toEqual({ ...nodeConfigs.web, placementGroup: undefined });
  expect(parse(prioritiesOf(groups), { mapAsMap: true })).toEqual(
    new Map([
      [100, ['^a\\.b$', '^web$']],
      [99, ['^web-hel1$']],
      [98, ['^web-cpx32$']],
    ]),
  );
});

it('a fallback that a pool has as its own adds no group', () => {
  const groups = groupsOf({ pools: [{ ...pool, location: ['fsn1', 'hel1'], fallback: [{ location: 'hel1' }] }] });
  expect(nodesFlags(groups).map((flag) => flag.split(':').at(-1))).toEqual(['web-fsn1', 'web-fsn1-hel1', 'web-hel1']);
});

it('the autoscaler gets no group that costs more than maxMonthlyPrice', () => {
  const priced = (name: string, net: number) => ({
    name,
    locations: ['fsn1', 'hel1'].map((location) => ({ location, inStock: true, monthlyPrice: { net, gross: 99 } })),
  });
  const groups = withinPrices(groupsOf(file({ maxMonthlyPrice: 6.5 })), [priced('cx23', 6.5), priced('cpx32', 7)]);
  expect(groups.pools[0]?.fallback).toEqual([{ location: 'hel1' }]);
});

it.for<[object, string]>([
  [{ fallback: [{}] }, 'fallback[0] is empty'],
  [{ fallback: [{ type: 'cx33' }] }, 'fallback[0] has the unknown key "type"'],
  [
    { image: null, imagesForArch: { amd64: 'a' }, fallback: [{ serverType: 'cax11' }] },
    'imagesForArch.arm64 is missing',
  ],
  [{ name: 'w'.repeat(44) }, 'name is too long'],
  [{ rollout: 'true' }, 'rollout is "true"'],
  [{ joinTimeout: 15 }, 'joinTimeout is "15"'],
  [{ maxMonthlyPrice: '9,50' }, 'maxMonthlyPrice is "9,50"'],
])('%j is refused', ([changes, message]) => {
  expect(refusalOf(file(changes))).toContain(message);
});
