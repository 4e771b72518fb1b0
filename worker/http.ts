import { createServer, type Server, type ServerResponse } from 'node:http';
import type { Logger } from 'pino';
import { collectDefaultMetrics, register } from 'prom-client';
import { messageOf } from '../lib/errors.js';

/** Each returns what is wrong, or nothing. */
export interface Probes {
  liveness: () => string[];
  readiness: () => string[];
}

/** Serves /metrics, /healthz and /readyz. As with HCCM, a port that is taken is no reason to stop. */
export function serveHttp(address: { host?: string; port: number }, probes: Probes, log: Logger): Server {
  // The default of 10 ms would wake an idle process a hundred times a second.
  collectDefaultMetrics({ eventLoopMonitoringPrecision: 500 });
  const reply = (response: ServerResponse, status: number, text: string, type = 'text/plain'): void => {
    response.writeHead(status, { 'Content-Type': type }).end(text);
  };
  const server = createServer((request, response) => {
    const path = request.url?.split('?')[0];
    const faults = path === '/healthz' ? probes.liveness() : path === '/readyz' ? probes.readiness() : undefined;
    if (faults) reply(response, faults.length > 0 ? 503 : 200, `${faults.join('\n') || 'ok'}\n`);
    else if (path !== '/metrics') reply(response, 404, 'not found\n');
    else {
      register.metrics().then(
        (text) => reply(response, 200, text, register.contentType),
        (error: unknown) => reply(response, 500, messageOf(error)),
      );
    }
  });
  server.on('error', (error) =>
    log.error(
      { error: messageOf(error) },
      'Cannot serve metrics and health: set HCLOUD_METRICS_ADDRESS to a free port',
    ),
  );
  return server.listen(address);
}
