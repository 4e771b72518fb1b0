import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { Agent } from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import axios from 'axios';
import { pino } from 'pino';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { MINUTE } from '../../lib/time.js';
import { stuckParts } from '../../worker/health.js';
import { serveHttp, serveHttps } from '../../worker/http.js';
import { issueCertificates } from '../support/tls-front.js';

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

test('/healthz answers 503 and says what is stuck', async () => {
  const probes = { liveness: () => ['the worker is stuck'], readiness: () => [] };
  const server = serveHttp(
    { host: '127.0.0.1', port: 0 },
    { probes, nodes: () => [], history: vi.fn() },
    pino({ enabled: false }),
  );
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const get = async (path: string) => {
    const response = await fetch(`http://127.0.0.1:${(server.address() as AddressInfo).port}${path}`);
    return [response.status, await response.text()];
  };
  expect(await get('/healthz')).toEqual([503, 'the worker is stuck\n']);
  expect(await get('/readyz?verbose')).toEqual([200, 'ok\n']);
});

describe('--secure-port', () => {
  async function serve(settings: object = {}) {
    const lines: string[] = [];
    const probes = { liveness: () => [], readiness: () => ['starting'] };
    const log = pino({}, { write: (line) => lines.push(line) });
    const server = await serveHttps({ host: '127.0.0.1', port: 0, ...settings }, probes, log);
    onTestFinished(() => void server.close());
    await once(server, 'listening').catch(() => undefined);
    const port = (server.address() as AddressInfo | null)?.port;
    const get = async (path: string, tls: object = { rejectUnauthorized: false }) => {
      const options = { httpsAgent: new Agent(tls), proxy: false, validateStatus: null } as const;
      return (await axios.get(`https://127.0.0.1:${port}${path}`, options)).status;
    };
    return { lines, port, get };
  }

  test('answers probes with a self-signed certificate, and shows no metrics', async () => {
    const { get, lines } = await serve();
    expect([await get('/healthz'), await get('/readyz'), await get('/metrics')]).toEqual([200, 503, 404]);
    expect(lines).toEqual([]);
  });

  test('uses the given certificate, and its own with a warning if that does not fit the key', async () => {
    const dir = mkdtempSync(join(tmpdir(), 'lotse-health-'));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    const { ca, server, client } = issueCertificates(dir);
    const good = await serve({ certFile: server.cert, keyFile: server.key });
    expect(await good.get('/healthz', { ca: readFileSync(ca), servername: 'temporal.test' })).toBe(200);
    const bad = await serve({ certFile: server.cert, keyFile: client.key });
    expect(await bad.get('/healthz')).toBe(200);
    expect(bad.lines).toEqual([expect.stringContaining('name a matching pair')]);
  });

  test('only warns of a port that is taken', async () => {
    const { lines } = await serve({ port: (await serve()).port });
    expect(lines).toEqual([expect.stringMatching(/EADDRINUSE.*set --secure-port to a free port/)]);
  });
});
