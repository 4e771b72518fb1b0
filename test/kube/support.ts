// Stand-ins on loopback, for what a real API server cannot be made to do on cue.
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer as createHttpServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import { connect, createServer as createTcpServer, type AddressInfo, type Server, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { TLSSocket } from 'node:tls';
import { afterAll, onTestFinished, vi } from 'vitest';
import { loadKubeConfig } from '../../kube/config.js';
import { issueChain } from '../support/tls-front.js';

export const dir = mkdtempSync(join(tmpdir(), 'lotse-kube-'));
afterAll(() => rmSync(dir, { recursive: true }));

export const chain = issueChain(dir);

export function file(name: string, content: string | Buffer, mode?: number) {
  writeFileSync(join(dir, name), content, { mode });
  return join(dir, name);
}

export function kubeconfig(cluster: object, user: object = { token: 'secret' }) {
  const content = {
    clusters: [{ name: 'c', cluster }],
    users: [{ name: 'u', user }],
    contexts: [{ name: 'test', context: { cluster: 'c', user: 'u' } }],
    'current-context': 'test',
  };
  return file('kubeconfig', JSON.stringify(content));
}

export function node(name: string, resourceVersion = '1', spec = {}) {
  const metadata = { name, uid: name, resourceVersion, creationTimestamp: '2026-01-01T00:00:00Z' };
  return { metadata, spec, status: {} };
}

export interface Received {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  body: string;
  /** The name in the client's certificate. */
  client: unknown;
}

/** A handler returns the JSON to answer with, or nothing if it sees to the response itself. */
type Handler = (request: Received, response: ServerResponse) => object | undefined;

export async function fakeApiServer(handler: Handler = () => node('a')) {
  const requests: Received[] = [];
  const cert = readFileSync(chain.server.cert, 'utf8') + readFileSync(chain.intermediate, 'utf8');
  const tls = { cert, key: readFileSync(chain.server.key), requestCert: true, rejectUnauthorized: false };
  const server = createServer(tls, async (request, response) => {
    const { method = '', url = '', headers } = request;
    const client = (request.socket as TLSSocket).getPeerCertificate().subject?.CN;
    const received = { method, url, headers, client, body: await text(request) };
    requests.push(received);
    response.setHeader('content-type', 'application/json');
    const reply = handler(received, response);
    if (reply) response.end(JSON.stringify(reply));
  });
  const { port, sockets } = await listen(server);
  const url = `https://127.0.0.1:${port}`;
  const config = (cluster = {}, user?: object) =>
    loadKubeConfig(
      { kubeconfig: kubeconfig({ server: url, 'certificate-authority': chain.root, ...cluster }, user) },
      {},
    );
  return { port, url, requests, sockets, config };
}

/** A proxy that leads to `target` on loopback, whatever it is asked for. */
export async function fakeProxy(scheme: 'http' | 'https' | 'socks5', target: number) {
  const tunnel = (client: Socket, greeting: string | Buffer) => {
    client.write(greeting);
    client.pipe(connect(target, '127.0.0.1').on('error', () => client.destroy())).pipe(client);
  };
  const cert = readFileSync(chain.server.cert, 'utf8') + readFileSync(chain.intermediate, 'utf8');
  const server =
    scheme === 'socks5'
      ? createTcpServer((client) =>
          client.once('data', () => {
            client.write(Buffer.from([5, 0]));
            client.once('data', () => tunnel(client, Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0])));
          }),
        )
      : (scheme === 'http' ? createHttpServer() : createServer({ cert, key: readFileSync(chain.server.key) })).on(
          'connect',
          (_, client: Socket) => tunnel(client, 'HTTP/1.1 200 OK\r\n\r\n'),
        );
  const { port, sockets } = await listen(server);
  return { url: `${scheme}://127.0.0.1:${port}`, sockets };
}

async function listen(server: Server) {
  const sockets: Socket[] = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => undefined)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return { port: (server.address() as AddressInfo).port, sockets };
}

/** Moves both clocks for the rest of the test. Timers run as usual. */
export function skipAhead(ms: number) {
  vi.setSystemTime(Date.now() + ms);
  const offset = performance.now() + ms - process.uptime() * 1000;
  const monotonic = vi.spyOn(performance, 'now').mockImplementation(() => offset + process.uptime() * 1000);
  onTestFinished(() => {
    vi.useRealTimers();
    monotonic.mockRestore();
  });
}
