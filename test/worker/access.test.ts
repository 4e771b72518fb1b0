import { once } from 'node:events';
import type { AddressInfo, Socket } from 'node:net';
import { pino } from 'pino';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { metrics } from '../../lib/metrics.js';
import { serveHttp } from '../../worker/http.js';

const node = { addresses: [{ type: 'ExternalIP', address: '203.0.113.7' }], podCidrs: ['2001:db8:7::/64'] };
const probes = { liveness: () => [], readiness: () => [] };
const sources = { probes, nodes: () => [node], history: async () => ({ records: [] }) };
const server = serveHttp({ host: '127.0.0.1', port: 0 }, sources, pino({ enabled: false }));

beforeAll(async () => {
  if (!server.listening) await once(server, 'listening');
  metrics.targetHealth.set({ namespace: 'shop', service: 'checkout', port: 443, health: 'healthy' }, 3);
  metrics.apiRequests.inc({ code: 200, method: 'get', api_endpoint: '/servers' });
});
afterAll(() => void server.close());

/** A request over loopback, whose connection then claims to come from `peer`. */
async function getFrom(peer: string, path: string) {
  server.once('connection', (socket: Socket) => Object.defineProperty(socket, 'remoteAddress', { value: peer }));
  const { port } = server.address() as AddressInfo;
  const response = await fetch(`http://127.0.0.1:${port}${path}`, { headers: { connection: 'close' } });
  return { status: response.status, text: await response.text() };
}

test.each([
  ['this machine', '::1', true],
  ['a pod', '::ffff:10.244.1.5', true],
  ["a Node's public address", '::ffff:203.0.113.7', true],
  ['a pod with a public IPv6 address', '2001:db8:7::5', true],
  ['the internet', '::ffff:198.51.100.1', false],
  ['the internet over IPv6', '2001:db8:8::5', false],
  ["a stranger on the Node's link", 'fe80::1%eth0', false],
])("%s (%s) gets the probes and HCCM's metrics, and sees names: %s", async (_, peer, seesNames) => {
  const { status, text } = await getFrom(peer, '/metrics');
  expect(status).toBe(200);
  expect(text).toMatch(/^hcloud_api_requests_total\{/m);
  expect([text.includes('checkout'), /^lotse_/m.test(text)]).toEqual([seesNames, seesNames]);
  expect((await getFrom(peer, '/readyz')).status).toBe(200);
});

test.each([
  ['127.0.0.1', 200],
  ['10.244.1.5', 404],
  ['198.51.100.1', 404],
])('/history answers %s with %i', async (peer, status) => {
  expect((await getFrom(peer, '/history')).status).toBe(status);
});
