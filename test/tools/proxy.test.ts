import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { afterEach, beforeEach, expect, it } from 'vitest';
import { loopback, reservePort } from '../../testkit/stack/ports.js';
import { startProxy, type TcpProxy } from '../../testkit/stack/proxy.js';

const echoServer = createServer((socket) => socket.on('error', () => {}).pipe(socket));
let proxy: TcpProxy;

beforeEach(async () => {
  const port = await reservePort();
  await once(echoServer.listen(port, loopback), 'listening');
  proxy = await startProxy(port);
});

afterEach(async () => {
  await proxy.close();
  await once(echoServer.close(), 'close');
});

async function echo(socket: Socket = connect(proxy.port, loopback)) {
  socket.write('ping');
  const [reply] = await once(socket, 'data');
  expect(String(reply)).toBe('ping');
  return socket;
}

it('cuts open and new connections until restored', async () => {
  const open = await echo();
  proxy.cut();
  await expect(echo(open)).rejects.toThrow(/ECONNRESET|EPIPE/);
  await expect(echo()).rejects.toThrow(/ECONNRESET|EPIPE/);
  proxy.restore();
  await echo();
});

it('leaves a blackholed connection open and silent, even once new ones work', async () => {
  const dead = await echo();
  proxy.blackhole();
  proxy.restore();
  dead.write('lost');
  await echo(await echo());
  expect({ bytesRead: dead.bytesRead, state: dead.readyState }).toEqual({ bytesRead: 4, state: 'open' });
});
