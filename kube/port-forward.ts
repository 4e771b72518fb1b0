import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { PassThrough } from 'node:stream';
import { PortForward, type KubeConfig } from '@kubernetes/client-node';
import { Connection } from './connection.js';

export interface Tunnel {
  /** On loopback. */
  address: string;
  /** Rejects once a connection cannot be made. A client of `address` sees only that it is closed. */
  broken: Promise<never>;
  close: () => void;
}

/** What is used of a WebSocket, whose types the library does not bring along. */
interface Closable {
  close(): void;
  on(event: 'close', listener: () => void): void;
}

/** As `kubectl port-forward` does it: each connection becomes a WebSocket through the API server to the kubelet. */
export async function forwardPort(config: KubeConfig, namespace: string, pod: string, port: number): Promise<Tunnel> {
  const forwarder = new PortForward(new Connection(config));
  const server = createServer({ noDelay: true }, (socket) => {
    // The library rejects with an event, which is no Error.
    const fail = ({ message }: { message: string }): void => {
      server.emit('error', new Error(message));
      socket.destroy();
    };
    socket.on('error', () => socket.destroy());
    const complaints = new PassThrough().on('data', (text: Buffer) => fail({ message: text.toString().trim() }));
    const opening: Promise<unknown> = forwarder.portForward(namespace, pod, [port], socket, complaints, socket);
    opening.then((webSocket) => closeTogether(socket, webSocket as Closable), fail);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const broken = new Promise<never>((_, reject) => server.on('error', reject));
  return { address: `127.0.0.1:${(server.address() as AddressInfo).port}`, broken, close: () => server.close() };
}

function closeTogether(socket: Socket, webSocket: Closable): void {
  webSocket.on('close', () => socket.end());
  socket.on('close', () => webSocket.close());
}
