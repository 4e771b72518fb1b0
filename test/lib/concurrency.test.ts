import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Batcher } from '../../lib/batcher.js';
import { Cached } from '../../lib/cached.js';
import { Locks } from '../../lib/locks.js';

function gate() {
  let open!: () => void;
  return { opened: new Promise<void>((resolve) => (open = resolve)), open };
}

test('who asks during a pass shares the next one, even after a failure', async () => {
  const { opened, open } = gate();
  const passes: number[][] = [];
  const batcher = new Batcher(async (requests: number[]) => {
    passes.push(requests);
    await opened;
    if (requests.includes(1)) throw new Error('first pass');
    return requests.length;
  });
  const first = batcher.submit(1);
  await expect.poll(() => passes).toEqual([[1]]);
  const later = [batcher.submit(2), batcher.submit(3)];
  open();
  await expect(first).rejects.toThrow('first pass');
  expect(await Promise.all(later)).toEqual([2, 2]);
});

test('a read that overlaps our own write does not undo it', async () => {
  const [started, answered] = [gate(), gate()];
  const cached = new Cached(async () => {
    started.open();
    await answered.opened;
    return ['old'];
  });
  const reading = cached.get(0);
  await started.opened;
  cached.amend((value) => [...value, 'ours']);
  answered.open();
  expect(await reading).toEqual(['old', 'ours']);
});

test('locks exclude, in whatever order they are named', async () => {
  const locks = new Locks();
  const steps: string[] = [];
  const work = (name: string) => async () => {
    steps.push(`${name} in`);
    await setImmediate();
    steps.push(`${name} out`);
  };
  await Promise.all([locks.hold(['a', 'b'], work('one')), locks.hold(['b', 'a'], work('two'))]);
  expect(steps).toEqual(['one in', 'one out', 'two in', 'two out']);
});
