import { expect, test, vi } from 'vitest';
import type { Clients } from '../../activities/context.js';
import { lookUpAhead, RightOfWay } from '../../activities/node/new-nodes.js';
import { UNINITIALIZED_TAINT } from '../../plan/node/marks.js';

const { findMachine } = vi.hoisted(() => ({ findMachine: vi.fn(() => Promise.reject(new Error('Hetzner is down'))) }));
vi.mock('../../activities/node/find-machine.js', () => ({ findMachine }));

const tainted = () => ({ taints: [{ key: UNINITIALIZED_TAINT, effect: 'NoSchedule' }] });
const clusterOf = (all: object[]) =>
  ({ cluster: { nodes: { all } }, controllers: { initializeNodes: true } }) as Clients;
const hasEnded = (promise: Promise<unknown>) =>
  Promise.race([promise.then(() => true), new Promise((resolve) => setImmediate(resolve, false))]);

test('only the server of a Node that joins alone is looked up ahead', () => {
  const [node, other] = [tainted(), tainted()];
  lookUpAhead(clusterOf([node, other]), node as never);
  expect(findMachine).not.toHaveBeenCalled();
  lookUpAhead(clusterOf([node, { taints: [] }]), node as never);
  expect(findMachine).toHaveBeenCalledOnce();
});

test('a Node gives way only while others are tainted, and not for ever to one that stays so', async () => {
  const other = tainted();
  const rightOfWay = new RightOfWay(clusterOf([other]));
  const waiting = rightOfWay.giveWay();
  expect(await hasEnded(waiting)).toBe(false);
  await waiting;

  other.taints = [];
  expect(await hasEnded(rightOfWay.giveWay())).toBe(true);
});
