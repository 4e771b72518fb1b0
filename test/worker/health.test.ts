import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { MINUTE } from '../../lib/time.js';
import { stuckParts } from '../../worker/health.js';
import { serveHttp } from '../../worker/http.js';

const now = 10 * MINUTE;
const well = { watches: { Nodes: { aliveAt: now - MINUTE }, Services: {} }, temporal: { workerAnsweredAt: now } };

test.each([
  ['a live watch, and one that was never started', {}, []],
  ['a silent watch', { watches: { Nodes: { aliveAt: 0 } } }, ['the watch on Nodes is stuck']],
  ['a silent worker', { temporal: { workerAnsweredAt: 0 } }, ['the worker is stuck']],
  ['a silent worker while Temporal is away', { temporal: { workerAnsweredAt: 0, unreachableSince: 0 } }, []],
])('%s', (_, changes, stuck) => {
  expect(stuckParts({ ...well, ...changes }, now)).toEqual(stuck);
});

test('/healthz answers 503 and says what is stuck', async ({ onTestFinished }) => {
  const probes = { liveness: () => ['the worker is stuck'], readiness: () => [] };
  const server = serveHttp({ host: '127.0.0.1', port: 0 }, probes, pino({ enabled: false }));
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const get = async (path: string) => {
    const response = await fetch(`http://127.0.0.1:${(server.address() as AddressInfo).port}${path}`);
    return [response.status, await response.text()];
  };
  expect(await get('/healthz')).toEqual([503, 'the worker is stuck\n']);
  expect(await get('/readyz?verbose')).toEqual([200, 'ok\n']);
});
