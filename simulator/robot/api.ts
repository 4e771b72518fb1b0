import type { ErrorReply } from '../faults.js';
import type { Exchange, Reply, Service } from '../http.js';
import type { Settings } from '../settings.js';
import type { RobotAccount, RobotServer } from './account.js';

type Counter = keyof RobotAccount['limits'];

const failedLoginsToBlock = 3;
const usualCodes: Record<number, string> = {
  401: 'UNAUTHORIZED',
  403: 'RATE_LIMIT_EXCEEDED',
  404: 'NOT_FOUND',
};
const features = { reset: true, rescue: true, vnc: true, wol: true, hot_swap: false, linked_storagebox: null };

function failure(status: number, code: string, message: string, extra: object = {}): Reply {
  return { status, errorCode: code, body: { error: { status, code, message, ...extra } } };
}

function serverView(server: RobotServer): object {
  return {
    ...server,
    operating_status: undefined,
    ip: server.server_ip === null ? null : [server.server_ip],
    subnet: server.server_ipv6_net === null ? null : [{ ip: server.server_ipv6_net, mask: '64' }],
  };
}

function resetReply({ server_ip, server_ipv6_net, server_number, operating_status }: RobotServer): Reply {
  if (operating_status === null) return failure(404, 'RESET_NOT_AVAILABLE', 'The server has no reset option');
  const type = ['sw', 'hw', 'man'];
  return { status: 200, body: { reset: { server_ip, server_ipv6_net, server_number, type, operating_status } } };
}

function within(times: number[], windowMs: number): number[] {
  return times.filter((time) => time > Date.now() - windowMs);
}

/** Hetzner does not say whether its windows are fixed or sliding. These slide, which is the stricter reading. */
export class RobotApi implements Service {
  readonly api = 'robot';
  readonly prefix = '';
  private readonly calls: Record<Counter, number[]> = { server: [], reset: [] };
  private failedLogins: number[] = [];
  private blockedUntil = 0;

  constructor(
    private readonly account: RobotAccount,
    private readonly settings: Settings,
  ) {}

  get blocked(): boolean {
    return Date.now() < this.blockedUntil;
  }

  handle({ request, authorization }: Exchange): Reply {
    if (this.account.maintenance) return { status: 503, body: 'Service Unavailable' };
    if (this.blocked) return failure(401, 'UNAUTHORIZED', 'Blocked after too many failed logins');
    if (!this.logIn(authorization)) return failure(401, 'UNAUTHORIZED', 'Unauthorized');

    const known = /^\/(server(\/\d+)?|reset\/\d+)$/.test(request.path);
    if (request.method !== 'GET' || !known) return failure(404, 'NOT_FOUND', 'Not found');
    const counter = counterFor(request.path);
    if (!this.spend(counter)) return this.rateLimited(counter);

    const number = request.path.split('/')[2];
    if (number === undefined) return this.listReply();
    const server = this.account.get(Number(number));
    if (!server) return failure(404, 'SERVER_NOT_FOUND', 'Server not found');
    if (counter === 'reset') return resetReply(server);
    return { status: 200, body: { server: { ...serverView(server), ...features } } };
  }

  refuse({ request }: Exchange, error: ErrorReply): Reply {
    const code = error.code ?? usualCodes[error.status] ?? 'INTERNAL_ERROR';
    if (code === 'RATE_LIMIT_EXCEEDED') return this.rateLimited(counterFor(request.path));
    return failure(error.status, code, error.message ?? code);
  }

  private listReply(): Reply {
    const body = this.account.list().map((server) => ({ server: serverView(server) }));
    return body.length > 0 ? { status: 200, body } : failure(404, 'SERVER_NOT_FOUND', 'No server found');
  }

  private logIn(authorization: string): boolean {
    const { user, password } = this.account;
    if (authorization === `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`) return true;
    const blockMs = this.settings.robotHourMs / 6;
    this.failedLogins = [...within(this.failedLogins, blockMs), Date.now()];
    if (this.failedLogins.length >= failedLoginsToBlock) this.blockedUntil = Date.now() + blockMs;
    return false;
  }

  private spend(counter: Counter): boolean {
    const recent = within(this.calls[counter], this.settings.robotHourMs);
    if (recent.length >= this.account.limits[counter]) return false;
    this.calls[counter] = [...recent, Date.now()];
    return true;
  }

  private rateLimited(counter: Counter): Reply {
    return failure(403, 'RATE_LIMIT_EXCEEDED', 'Rate limit exceeded', {
      max_request: this.account.limits[counter],
      interval: Math.ceil(this.settings.robotHourMs / 1000),
    });
  }
}

function counterFor(path: string): Counter {
  return path.startsWith('/reset') ? 'reset' : 'server';
}
