import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { HOUR } from '../../lib/time.js';
import { useSimulator } from '../simulator/support.js';
import { openProject } from './support.js';

useSimulator();

test("Hetzner's clock is known from a reply, and does not follow a step of ours", async () => {
  const { transport } = openProject();
  expect(transport.hetznerNow).toBeUndefined();
  await transport.send({ path: '/locations' }, z.unknown());
  vi.setSystemTime(Date.now() + 2 * HOUR);
  onTestFinished(() => void vi.useRealTimers());
  expect((Date.now() - transport.hetznerNow!) / HOUR).toBeCloseTo(2, 1);
});
