import type { Agent, AgentOptions, RequestOptions } from 'node:https';
import { checkServerIdentity, createSecureContext, type SecureContext } from 'node:tls';
import { urlToHttpOptions } from 'node:url';
import { KubeConfig } from '@kubernetes/client-node';
import { Cached } from '../lib/cached.js';
import { patientConnect, systemCertificates, systemTrust } from '../lib/outbound.js';
import { monotonicNow, SECOND } from '../lib/time.js';

const CREDENTIALS_MAX_AGE = 30 * SECOND;
const WATCH_REPLY_TIMEOUT = 10 * SECOND;

interface Access {
  agent: Agent;
  headers: Record<string, string>;
}

/**
 * A kubeconfig whose requests share their connections. The library's own makes a new agent for each request, and so a
 * new TLS handshake.
 */
export class Connection extends KubeConfig {
  private pool?: { certificates: string; agent: Agent };
  private readonly cached = new Cached(() => this.readAccess());

  constructor(config: KubeConfig) {
    super();
    this.loadFromOptions(config);
  }

  get server(): string {
    return this.getCurrentCluster()?.server ?? '';
  }

  access(): Promise<Access> {
    return this.cached.get(monotonicNow() - CREDENTIALS_MAX_AGE);
  }

  /** The library's Watch gets its agent and headers here. It would wait for ever for a reply to begin. */
  override async applyToHTTPSOptions(options: RequestOptions): Promise<void> {
    Object.assign(options, await this.access(), { timeout: WATCH_REPLY_TIMEOUT });
  }

  /** After one silent connection, the idle ones beside it cannot be trusted either. */
  dropIdle(): void {
    for (const socket of Object.values(this.pool?.agent.freeSockets ?? {}).flat()) socket?.destroy();
  }

  private async readAccess(): Promise<Access> {
    const options: RequestOptions = {};
    await super.applyToHTTPSOptions(options);
    const { Authorization: bearer, ...others } = (options.headers ?? {}) as Partial<Access['headers']>;
    // The library leaves the newline at the end of a token file, which no header may hold.
    const authorization = bearer?.trim() ?? (options.auth && `Basic ${Buffer.from(options.auth).toString('base64')}`);
    const headers = { ...others, ...(authorization && { Authorization: authorization }), 'User-Agent': 'lotse' };
    return { agent: this.agentFor(options), headers };
  }

  /** Keeps the library's agent, which knows the way through a `proxy-url`, until a certificate is rotated. */
  private agentFor(options: RequestOptions): Agent {
    const certificates = JSON.stringify([options.ca, options.cert, options.key]);
    if (this.pool?.certificates !== certificates) {
      this.dropIdle();
      this.pool = { certificates, agent: this.adopt(options) };
    }
    return this.pool.agent;
  }

  /** The library passes none of these options on, so they are set on the agent that it has made. */
  private adopt(options: RequestOptions): Agent {
    const agent = options.agent as Agent;
    const host = options.servername ?? urlToHttpOptions(new URL(this.server)).hostname ?? '';
    const toServer: AgentOptions = {
      ...patientConnect,
      secureContext: trustForServer(options),
      // The SOCKS agent would check a server that has only an IP address against "localhost".
      checkServerIdentity: (_, certificate) => checkServerIdentity(host, certificate),
    };
    Object.assign(agent.options, toServer);
    const isTlsProxy = this.getCurrentCluster()?.proxyUrl?.startsWith('https:');
    return Object.assign(agent, {
      keepAlive: true,
      // For the connection to an HTTP proxy, and to a SOCKS proxy.
      proxyRequestOptions: { ...patientConnect, secureContext: isTlsProxy ? trustForProxy(options) : undefined },
      socketOptions: patientConnect,
    });
  }
}

/** As in Go: the kubeconfig's CA, which may be an intermediate one, or else the system's. */
function trustForServer({ ca, cert, key, rejectUnauthorized = true }: RequestOptions): SecureContext {
  const needsSystem = !ca && rejectUnauthorized;
  if (needsSystem && !cert) return systemTrust();
  return createSecureContext({ ca: needsSystem ? systemCertificates() : ca, cert, key, allowPartialTrustChain: true });
}

/** Go checks a proxy against the kubeconfig's CA too. */
function trustForProxy({ ca }: RequestOptions): SecureContext {
  if (!ca) return systemTrust();
  return createSecureContext({ ca: [systemCertificates(), ca].flat(), allowPartialTrustChain: true });
}
