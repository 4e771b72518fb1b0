import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { WallClock } from '../../testkit/chaos/clock.js';
import { createTempDir } from '../../testkit/stack/temp-dir.js';

const DAY = 24 * 3_600_000;

it("steps the date of one running process, and not that process's monotonic clock", async () => {
  const dir = await createTempDir('clock');
  const clock = await WallClock.create(join(dir.path, 'clock'));
  const answer = 'JSON.stringify([Date.now(), new Date().getTime(), performance.timeOrigin + performance.now()])';
  const child = spawn(process.execPath, [
    clock.nodeFlag,
    '-e',
    `process.stdin.on('data', () => console.log(${answer}))`,
  ]);
  onTestFinished(async () => {
    child.kill();
    await dir.remove();
  });
  async function readClocks(): Promise<number[]> {
    child.stdin.write('\n');
    return JSON.parse(String(await once(child.stdout, 'data')));
  }
  const daysAhead = async () => (await readClocks()).map((time) => Math.floor((time - Date.now()) / DAY + 0.5));

  expect(await daysAhead()).toEqual([0, 0, 0]);
  clock.step(DAY);
  await expect.poll(daysAhead).toEqual([1, 1, 0]);
  const shown = (await readClocks())[0]!;
  clock.step(-3 * DAY);
  await expect.poll(daysAhead).toEqual([-2, -2, 0]);
  expect(clock.trueTimesOf(shown)).toEqual([shown - DAY]);
});
