import { readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import https from 'node:https';
import { createSecureContext } from 'node:tls';
import type { Logger } from 'pino';
import { collectDefaultMetrics, register } from 'prom-client';
import { messageOf } from '../lib/errors.js';
import { isInsideCluster, isLocalRequest, type NodeAddresses } from './access.js';
import type { History } from './journal/history.js';
import type { SecurePort } from './settings/settings.js';

/** Each returns what is wrong, or nothing. */
export interface Probes {
  liveness: () => string[];
  readiness: () => string[];
}

/** What the metrics port shows. */
export interface Sources {
  probes: Probes;
  nodes: () => NodeAddresses[];
  history: () => Promise<History>;
}

/** Serves /metrics, /healthz, /readyz and /history. As with HCCM, a port that is taken is no reason to stop. */
export function serveHttp(address: { host?: string; port: number }, sources: Sources, log: Logger): Server {
  // The default of 10 ms would wake an idle process a hundred times a second.
  collectDefaultMetrics({ eventLoopMonitoringPrecision: 500 });
  const server = createServer((request, response) => {
    answer(sources, request, response).catch((error: unknown) => reply(response, 500, messageOf(error)));
  });
  server.on('error', (error) =>
    log.error(
      { error: messageOf(error) },
      'Cannot serve metrics and health: set HCLOUD_METRICS_ADDRESS to a free port',
    ),
  );
  return server.listen(address);
}

async function answer(
  { probes, nodes, history }: Sources,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const path = pathOf(request);
  if (path === '/metrics') {
    const isInside = isInsideCluster(request.socket.remoteAddress ?? '', nodes());
    reply(response, 200, await (isInside ? register.metrics() : metricsForOutsiders()), register.contentType);
  } else if (path === '/history' && isLocalRequest(request)) {
    reply(response, 200, JSON.stringify(await history()), 'application/json');
  } else answerProbe(probes, request, response);
}

/** What HCCM shows to anybody too. Lotse's own metrics name Services, Nodes and addresses. */
async function metricsForOutsiders(): Promise<string> {
  const names = register.getMetricsAsArray().map(({ name }) => name);
  const shown = names
    .filter((name) => !name.startsWith('lotse_'))
    .map((name) => register.getSingleMetricAsString(name));
  const remark = '# The lotse_* metrics are served only to private addresses and to those of the cluster.';
  return `${[remark, ...(await Promise.all(shown))].join('\n')}\n`;
}

/** Serves /healthz and /readyz where a manifest for HCCM probes them. Not /metrics, which HCCM shows there only after a login. */
export async function serveHttps(settings: SecurePort, probes: Probes, log: Logger): Promise<Server> {
  const { host, port } = settings;
  const pair = (await readKeyPair(settings, log)) ?? (await (await import('./self-signed.js')).selfSigned());
  const server = https.createServer(pair, (request, response) => answerProbe(probes, request, response));
  server.on('error', (error) =>
    log.warn(
      { error: messageOf(error) },
      `Cannot serve health on port ${port}: set --secure-port to a free port, or to 0`,
    ),
  );
  return server.listen({ host, port });
}

interface KeyPair {
  cert: string;
  key: string;
}

/** A kubelet's probe checks no certificate, so unusable files are no reason to leave it unanswered. */
async function readKeyPair({ certFile, keyFile }: SecurePort, log: Logger): Promise<KeyPair | undefined> {
  if (certFile === undefined && keyFile === undefined) return undefined;
  try {
    if (certFile === undefined || keyFile === undefined) throw new Error('only one is set');
    const pair = { cert: await readFile(certFile, 'utf8'), key: await readFile(keyFile, 'utf8') };
    createSecureContext(pair);
    return pair;
  } catch (error) {
    log.warn(
      { certFile, keyFile, error: messageOf(error) },
      '--tls-cert-file and --tls-private-key-file are unusable, so the certificate is self-signed: name a matching pair of PEM files',
    );
    return undefined;
  }
}

function answerProbe(probes: Probes, request: IncomingMessage, response: ServerResponse): void {
  const path = pathOf(request);
  const faults = path === '/healthz' ? probes.liveness() : path === '/readyz' ? probes.readiness() : undefined;
  if (faults) reply(response, faults.length > 0 ? 503 : 200, `${faults.join('\n') || 'ok'}\n`);
  else reply(response, 404, 'not found\n');
}

function pathOf({ url }: IncomingMessage): string | undefined {
  return url?.split('?')[0];
}

function reply(response: ServerResponse, status: number, text: string, type = 'text/plain'): void {
  response.writeHead(status, { 'Content-Type': type }).end(text);
}
