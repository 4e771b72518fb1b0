// Temporal's UI answers whatever Host a request names, and has no setting for that. So it listens on a random port, and
// the port that people forward to their own machine is this proxy's.
import { once } from 'node:events';
import { createServer, request as send, type Server } from 'node:http';
import { pipeline } from 'node:stream';
import { isLocalRequest } from './access.js';

/** Rejects if the port is taken. `uiPort` is asked for each request, because it changes when Temporal restarts. */
export async function serveUi(host: string, port: number, uiPort: () => number | undefined): Promise<Server> {
  const server = createServer((request, response) => {
    const { method, url: path, headers } = request;
    const target = uiPort();
    if (!isLocalRequest(request)) response.writeHead(403).end(`Open this page as http://${host}:${port}\n`);
    else if (target === undefined) response.writeHead(503).end('Temporal is starting\n');
    else {
      const forwarded = send({ host, port: target, method, path, headers }, (reply) => {
        response.writeHead(reply.statusCode ?? 502, reply.headers);
        pipeline(reply, response, () => undefined);
      });
      forwarded.on('error', () => response.destroy());
      response.on('close', () => forwarded.destroy());
      request.pipe(forwarded);
    }
  });
  await once(server.listen(port, host), 'listening');
  return server;
}
