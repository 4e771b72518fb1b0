import { expect, test } from 'vitest';
import { competingHccm } from '../../plan/hccm.js';
import { generalPause } from '../../plan/pause.js';
import { node } from './load-balancer/fixtures.js';

const LEASE = 'kube-system/cloud-controller-manager';
const competes = (words: string[], ownLease: string | undefined, host: { ready: boolean } | undefined) =>
  competingHccm([{ key: 'kube-system/hccm', nodeName: 'n1', words }], () => host, ownLease) !== undefined;

test.each([
  [['--leader-elect=false'], true],
  [['sh', '-c', 'exec hccm --leader-elect=False --v=2'], true],
  [['--leader-elect-resource-name', 'other'], true],
  [['--leader-elect-resource-namespace=other'], true],
  [[], false],
  [['--leader-elect', '--v=2'], false],
  [['--leader-elect=false', '--leader-elect=true'], false],
])('an HCCM with %j works beside the holder of the Lease: %s', (words, expected) => {
  expect(competes(words, LEASE, { ready: true })).toBe(expected);
});

test('any HCCM works beside a Lotse that holds no Lease', () => {
  expect([[], ['--leader-elect=false']].map((words) => competes(words, undefined, { ready: true }))).toEqual([
    true,
    true,
  ]);
});

test('a pod on a Node that is silent or gone holds nothing back', () => {
  expect([{ ready: false }, undefined].map((host) => competes(['--leader-elect=false'], LEASE, host))).toEqual([
    false,
    false,
  ]);
});

test.each([
  [['initialize'], 'HccmIsRunning'],
  [['addRoute'], 'HccmIsRunning'],
  [['note', 'removeTarget'], 'HccmIsRunning'],
  [['fence'], 'HccmIsRunning'],
  [['note'], undefined],
  [['powerOn'], undefined],
  [['unassignAddress'], undefined],
  [['unassignAddress', 'deleteAddress'], 'HccmIsRunning'],
  [['assignAddress', 'publish'], undefined],
])('while HCCM runs, the steps %j are held back by %s', (kinds, reason) => {
  expect(generalPause({ observing: false, hccmPod: 'kube-system/hccm' }, ...kinds)?.reason).toBe(reason);
});

test("a person's pause still holds a failover back", () => {
  const kubeSystem = node(0, { key: 'kube-system', annotations: { 'lotse/paused': 'true' } });
  const pauses = { observing: false, hccmPod: 'kube-system/hccm', kubeSystem };
  expect(generalPause(pauses, 'assignAddress')?.reason).toBe('Paused');
});
