import { pino } from 'pino';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { Transport } from '../../hetzner/transport.js';
import { sim, useSimulator } from '../simulator/support.js';

useSimulator();

test('a secret in a body reaches neither the log nor an error that quotes it', async () => {
  const secret = '#!/bin/sh\njoin --token "s3cret"\nfi\n';
  sim.settings.checkBodies = false;
  const logged: string[] = [];
  const transport = new Transport(
    sim.cloudUrl,
    sim.token,
    pino({ level: 'debug' }, { write: (line) => logged.push(line) }),
  );
  sim.faults.error({}, { status: 500, message: `first ${secret} then ${JSON.stringify(secret)}` });
  const call = { method: 'POST', path: '/servers', body: { user_data: secret }, secret } as const;
  const { message } = (await transport.send(call, z.unknown()).catch((error) => error)) as Error;
  expect(message).toContain('first [redacted]');
  expect(logged).toHaveLength(1);
  expect(message + logged.join()).not.toContain('s3cret');
});
