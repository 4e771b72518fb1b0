// The condition lotse/Applied on its way from 0.1.0 and 0.2.0 to this release, and back to 0.2.0.
import { expect, test } from 'vitest';
import { readRecord, RECORD_CONDITION } from '../../../plan/service/record.js';
import { editOf } from '../../../plan/service/roll-back.js';
import { recordSchemaOf020 } from '../../fixtures/records/applied-0.2.0.js';
import { service, worldWith } from '../load-balancer/fixtures.js';
import { MINUTE, Site, type Probe } from './traffic-model.js';

const privately = { 'use-private-ip': 'true' };
const conditionOf = ({ state }: Site) => state.services[0]!.conditions.find(({ type }) => type === RECORD_CONDITION)!;
const read = (stored: object) =>
  readRecord(
    service(
      {},
      { conditions: [{ type: RECORD_CONDITION, status: 'True', reason: '', message: JSON.stringify(stored) }] },
    ),
  );

type Story = [
  name: string,
  before: Record<string, string>,
  edit: Record<string, string>,
  fails?: (probe: Probe) => boolean,
];
const stories: Story[] = [
  ['a switch', {}, privately],
  ['a switch that fails', {}, privately, ({ isPrivate }) => isPrivate],
  ['the switch of a selector', { 'lotse/target-selector': 'side=left' }, privately],
  ['other Nodes that fail', {}, { 'node-selector': 'side=right' }, ({ server }) => server > 2],
  ['a new private address', privately, { 'private-ipv4': '10.0.3.3' }],
  [
    'a new private address that fails',
    privately,
    { 'private-ipv4': '10.0.3.3' },
    ({ isPrivate, loadBalancer }) => isPrivate && loadBalancer.networks[0]?.ip === '10.0.3.3',
  ],
  ['a listener edit that fails', {}, { 'health-check-port': '81' }, ({ listener }) => listener.checkPort === 81],
];

test.each(stories)('%s ends the same from what 0.2.0 keeps of its record', (_, before, edit, fails = () => false) => {
  const [plain, upgraded] = [false, true].map((isUpgraded) => {
    const site = new Site({ 'lotse/change-timeout': '1m', ...before }).failing(fails).edit(edit);
    for (let step = 0; step < 6; step++) {
      const condition = conditionOf(site);
      // Throws if 0.2.0 would forget the record.
      const kept = recordSchemaOf020.parse(JSON.parse(condition.message));
      if (isUpgraded) condition.message = JSON.stringify(kept);
      site.pass(MINUTE / 2);
    }
    site.pass(3 * MINUTE);
    return { writes: site.writes, targets: site.targets, reasons: site.reasons, gaps: site.gaps };
  });
  expect(upgraded).toEqual(plain);
  expect(plain?.writes).not.toEqual([]);
});

test('a record of 0.1.0 opens whole', () => {
  const stored = {
    loadBalancer: 4,
    guest: true,
    ports: { 443: ['proxyProtocol'] },
    nodePorts: [30443],
    targets: ['server 1'],
    labels: ['team'],
    certificate: { failures: 1, retryAt: 5 },
    refusedIp: '10.0.0.9',
  };
  expect(read(stored)).toEqual(stored);
});

test('the rollouts of 0.2.0 get their phases', () => {
  const switching = { target: 'server 1', private: true, ports: [80], since: 5 };
  expect(read({ switching }).switching).toEqual({ ...switching, phase: 'switching' });
  expect(read({ switching: { ...switching, bridge: 2 } }).switching?.phase).toBe('bridging');
  expect(read({ replacing: { since: 5, edit: 'e' } }).replacing?.phase).toBe('awaitingSuccessor');
  expect(
    read({ edits: { 1: { before: {} }, 2: { before: {}, since: 5 }, 3: { before: {}, undone: 'e' } } }).edits,
  ).toMatchObject({
    1: { phase: 'editing' },
    2: { phase: 'watching', since: 5 },
    3: { phase: 'undone', edit: 'e' },
  });
});

test('an undone move is left to the hand-over, and anything else that was undone stays so', () => {
  const move = { edit: 'e', why: 'w', move: true };
  expect(read({ undone: move }).undone).toBeUndefined();
  expect(read({ undone: { ...move, selector: null } }).undone).toEqual({ edit: 'e', why: 'w', selector: null });
});

test('a rollout that cannot be read costs nothing else of the record', () => {
  expect(read({ loadBalancer: 4, switching: 'later' })).toMatchObject({ loadBalancer: 4, switching: undefined });
});

test('what 0.2.0 has undone is not tried again for the upgrade alone', () => {
  const annotations = {
    ...privately,
    'node-selector': 'side=left',
    'lotse/retain': 'true',
    'lotse/change-timeout': '2m',
  };
  const world = worldWith(service(annotations));
  // As 0.2.0 computes it for this Service.
  expect(editOf({ members: world.specs }, world)).toBe('21c88d6d');
});
