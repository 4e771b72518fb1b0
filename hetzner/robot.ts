import axios, { type AxiosInstance, type AxiosRequestConfig } from 'axios';
import { codeOf } from '../lib/errors.js';
import { SECOND } from '../lib/time.js';
import { createHttp, reasonForNoReply, REQUEST_TIMEOUT, UNTRUSTED_CODES } from './http.js';
import type {
  CommandReply,
  RobotAnswer,
  RobotCall,
  RobotCommand,
  RobotCredentials,
  RobotFailure,
} from './robot/messages.js';
import { readAnswer, readCommandReply } from './robot/replies.js';

export type * from './robot/messages.js';

const neverConnected = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', ...UNTRUSTED_CODES];
/** These can also end a connection that has carried a request, which is rare enough for a read but not for a toggle. */
const noRoute = ['ENETUNREACH', 'EHOSTUNREACH'];

/** The Robot webservice. Every call is one attempt: its limits are too tight for retries at this level. */
export class RobotClient {
  private readonly http: AxiosInstance;

  constructor(endpoint: string) {
    this.http = createHttp(endpoint);
  }

  async call(call: RobotCall, credentials: RobotCredentials): Promise<RobotAnswer | RobotFailure> {
    try {
      const { status, data } = await this.http.get<unknown>(pathOf(call), optionsFor(credentials, REQUEST_TIMEOUT));
      return readAnswer(call, status, data);
    } catch (error) {
      const lost = ![...neverConnected, ...noRoute].includes(codeOf(error) ?? '');
      return { kind: 'unavailable', reason: reasonForNoReply(error), lost };
    }
  }

  /** Robot answers only once the work is done, so `takes` is how long that may be. */
  async send(command: RobotCommand, credentials: RobotCredentials, takes = 0): Promise<CommandReply> {
    const [path, form] =
      command.kind === 'reset'
        ? [`/reset/${command.number}`, new URLSearchParams({ type: command.type })]
        : [`/failover/${command.ip}`, new URLSearchParams({ active_server_ip: command.to })];
    const timeout = Math.max(Math.ceil(takes), REQUEST_TIMEOUT);
    try {
      const { status, data } = await this.http.post<unknown>(path, form, optionsFor(credentials, timeout));
      return readCommandReply(status, data);
    } catch (error) {
      const reason = axios.isCancel(error) ? `no reply within ${timeout / SECOND} s` : reasonForNoReply(error);
      return neverConnected.includes(codeOf(error) ?? '')
        ? { kind: 'unavailable', reason, lost: false }
        : { kind: 'unconfirmed', reason };
    }
  }
}

function pathOf(call: RobotCall): string {
  if ('number' in call) return `/${call.kind === 'power' ? 'reset' : call.kind}/${call.number}`;
  return call.kind === 'list' ? '/server' : '/failover';
}

function optionsFor({ user, password }: RobotCredentials, timeout: number): AxiosRequestConfig {
  return { auth: { username: user, password }, signal: AbortSignal.timeout(timeout) };
}
