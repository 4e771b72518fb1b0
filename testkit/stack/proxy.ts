import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { loopback, reservePort } from './ports.js';

export interface TcpProxy {
  port: number;
  address: string;
  /** Resets every connection, and each new one until `restore`. */
  cut(): void;
  /** Drops all bytes and closes nothing. Connections that are open now or made before `restore` stay dead for good. */
  blackhole(): void;
  /** Lets new connections through again. */
  restore(): void;
  close(): Promise<void>;
}

/** Forwards a port of its own to `targetPort`, both on loopback. */
export async function startProxy(targetPort: number): Promise<TcpProxy> {
  let mode: 'forward' | 'cut' | 'blackhole' = 'forward';
  const clients = new Set<Socket>();
  const upstreams = new Map<Socket, Socket>();

  function forward(client: Socket): void {
    const upstream = connect({ port: targetPort, host: loopback, noDelay: true });
    upstreams.set(client, upstream);
    upstream.on('error', () => {
      if (upstreams.has(client)) client.destroy();
    });
    client.pipe(upstream).pipe(client);
  }

  function detach(client: Socket): void {
    const upstream = upstreams.get(client);
    upstreams.delete(client);
    upstream?.unpipe().destroy();
    client.unpipe().resume();
  }

  const server = createServer({ noDelay: true }, (client) => {
    clients.add(client);
    client.on('error', () => client.destroy());
    client.on('close', () => {
      clients.delete(client);
      detach(client);
    });
    if (mode === 'forward') forward(client);
    else if (mode === 'cut') client.resetAndDestroy();
    else client.resume();
  });
  const port = await reservePort();
  await once(server.listen(port, loopback), 'listening');

  return {
    port,
    address: `${loopback}:${port}`,
    cut(): void {
      mode = 'cut';
      for (const client of clients) client.resetAndDestroy();
    },
    blackhole(): void {
      mode = 'blackhole';
      clients.forEach(detach);
    },
    restore(): void {
      mode = 'forward';
    },
    async close(): Promise<void> {
      for (const client of clients) client.destroy();
      await once(server.close(), 'close');
    },
  };
}
