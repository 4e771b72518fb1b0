import type { AxiosInstance, AxiosResponse } from 'axios';
import type { Logger } from 'pino';
import { z } from 'zod';
import { metrics } from '../lib/metrics.js';
import { monotonicNow, pause, SECOND } from '../lib/time.js';
import { currentWork, type Priority, type Work } from '../lib/work.js';
import { Budget } from './budget.js';
import { CloudError, isCloudError, READ_ONLY_CODES } from './errors.js';
import { createHttp, reasonForNoReply, REQUEST_TIMEOUT } from './http.js';
import { readAllPages, type Page } from './pages.js';
import { describeIssue, readRecords, type Records } from './records.js';
import { Waits } from './waits.js';

export interface Call {
  method?: 'GET' | 'POST' | 'PUT' | 'DELETE';
  path: string;
  query?: Record<string, string | number | number[]>;
  body?: unknown;
  /** Text in the body, such as a boot script with a join token, that must reach no log and no error message. */
  secret?: string;
  /** Runs before each attempt, which may come late, and throws if the call is no longer wanted. */
  guard?: () => void;
}

interface Retry {
  call: Call;
  work: Work;
  failure: CloudError;
}

const envelope = z.object({
  error: z.object({
    code: z.string(),
    message: z.string().default(''),
    details: z
      .object({ fields: z.array(z.object({ name: z.string(), messages: z.array(z.string()) })) })
      .optional()
      .catch(undefined),
  }),
});

const paging = z.looseObject({
  meta: z
    .object({
      pagination: z.object({ next_page: z.number().nullish(), last_page: z.number().nullish().catch(null) }).optional(),
    })
    .optional(),
});

const REDACTED = '[redacted]';
/** A shorter line of a script, such as `fi`, would match ordinary words of a message. */
const SHORTEST_SECRET = 6;

export const PAGE_SIZE = 50;

/** Requests to the Cloud API: authentication, budget, timeouts, errors, retries and paging. */
export class Transport {
  readonly budget = new Budget();
  readonly waits: Waits;
  /** When a request last met an outage of the Cloud API, by `monotonicNow()`. */
  lastOutageAt = 0;
  private readonly http: AxiosInstance;
  private readonly retrying = new Set<Retry>();
  /** Those that have been logged. */
  private readonly oddities = new Set<string>();
  private underWay = 0;
  /** The `Date` header of the last reply, minus `monotonicNow()` at that moment. */
  private clockOffset?: number;

  constructor(
    endpoint: string,
    private readonly token: string,
    private readonly log: Logger,
    /** Runs just before each attempt at a write, and throws if this process may no longer write. */
    private readonly beforeWrite?: () => void,
  ) {
    this.http = createHttp(endpoint);
    this.waits = new Waits(log);
  }

  /** The date by Hetzner's clock, to within a second or so. It is a second opinion before a stored time is trusted. */
  get hetznerNow(): number | undefined {
    return this.clockOffset === undefined ? undefined : Math.round(monotonicNow() + this.clockOffset);
  }

  /** Why requests are being held back right now, in plain words. */
  get obstacle(): string | undefined {
    const { heldBack } = this.budget;
    const held = (priority: Priority): string | undefined =>
      heldBack.has(priority) ? this.budget.describeWait(priority) : undefined;
    const [retry] = this.retrying;
    return (
      held('normal') ??
      held('urgent') ??
      held('critical') ??
      (retry && this.describeRetry(retry)) ??
      this.waits.describeSlow('reply') ??
      held('background')
    );
  }

  async send<T>(call: Call, schema: z.ZodType<T>): Promise<T> {
    const outcome = await this.attemptWhenAdmitted(call);
    return parseReply(call, schema, outcome instanceof CloudError ? await this.repeat(call, outcome) : outcome);
  }

  /** The record under `kind` in the reply, or none if Hetzner says that there is none. */
  async find<T>(call: Call, kind: string, schema: z.ZodType<T>): Promise<Records<T>> {
    try {
      return this.read(kind, schema, [(await this.send(call, z.looseObject({})))[kind]]);
    } catch (error) {
      if (isCloudError(error, 'not_found')) return { values: [], unreadable: [] };
      throw error;
    }
  }

  /** Every page of `/<kind>`. Pages are no snapshot, so absence from the result proves nothing. */
  async list<T>(kind: string, schema: z.ZodType<T>, options: Pick<Call, 'query'> = {}): Promise<Records<T>> {
    const readPage = async (page: number): Promise<Page<T>> => {
      const call: Call = { ...options, path: `/${kind}`, query: { ...options.query, page, per_page: PAGE_SIZE } };
      const reply = await this.send(call, paging);
      const records = this.read(kind.slice(0, -1), schema, parseReply(call, z.array(z.unknown()), reply[kind]));
      return { ...records, next: reply.meta?.pagination?.next_page, last: reply.meta?.pagination?.last_page };
    };
    return readAllPages(readPage, (fault) => {
      const message = `the listing of /${kind} does not end, for ${fault}: check HCLOUD_ENDPOINT and any caching proxy`;
      this.log.warn({ reason: message }, 'Gave up on a listing');
      return new CloudError('bad_reply', message);
    });
  }

  private read<T>(kind: string, schema: z.ZodType<T>, items: unknown[]): Records<T> {
    const records = readRecords(kind, schema, items);
    for (const { error } of records.unreadable) {
      if (!this.oddities.has(error.message)) this.log.warn({ reason: error.message }, 'Unreadable record');
      this.oddities.add(error.message);
    }
    return records;
  }

  private async repeat(call: Call, failure: CloudError): Promise<unknown> {
    const retry: Retry = { call, work: currentWork(), failure };
    const cause = failure.isBusy ? call.path : failure.isOutage ? 'reply' : 'budget';
    const endWait = this.waits.begin({ cause, describe: () => this.describeRetry(retry) });
    this.retrying.add(retry);
    try {
      for (let retries = 0; retries < retriesFor(call, retry.failure); retries++) {
        await pause(250 * 2 ** retries * (0.75 + Math.random() / 2));
        const outcome = await this.attemptWhenAdmitted(call);
        if (!(outcome instanceof CloudError)) return outcome;
        retry.failure = outcome;
      }
      throw retry.failure;
    } finally {
      this.retrying.delete(retry);
      endWait();
    }
  }

  private describeRetry({ call, work, failure }: Retry): string {
    if (failure.code === 'rate_limit_exceeded') return this.budget.describeWait(work.priority());
    const cause = failure.isBusy ? 'another change holds the resource' : 'the Cloud API is failing';
    return `${cause}, so ${describeCall(call)} is being retried: ${failure.message}`;
  }

  /** The reply's body, or the error that the request met. */
  private async attemptWhenAdmitted(call: Call): Promise<unknown> {
    const work = currentWork();
    const describe = (): string => this.budget.describeWait(work.priority());
    await this.waits.during(this.budget.admit(work), {
      cause: work.priority() === 'background' ? 'sweep' : 'budget',
      describe,
    });
    call.guard?.();
    if (isWrite(call)) this.beforeWrite?.();
    const unanswered = { cause: 'reply', describe: () => `the Cloud API has yet to answer ${describeCall(call)}` };
    return this.waits.during(this.attempt(call), unanswered).catch((error: unknown) => {
      if (!(error instanceof CloudError)) throw error;
      if (error.isOutage) this.lastOutageAt = monotonicNow();
      return error;
    });
  }

  private async attempt(call: Call): Promise<unknown> {
    const { method = 'GET', path, query, body } = call;
    const labels = { method: method.toLowerCase() };
    const stopTimer = metrics.apiDuration.startTimer(labels);
    metrics.apiInFlight.inc();
    this.underWay++;
    let reply: AxiosResponse<unknown>;
    try {
      reply = await this.http.request({
        method,
        url: path,
        params: query,
        data: body,
        headers: { Authorization: `Bearer ${this.token}` },
        signal: AbortSignal.timeout(REQUEST_TIMEOUT),
      });
    } catch (error) {
      throw new CloudError('unreachable', `the Cloud API did not answer: ${reasonForNoReply(error)}`);
    } finally {
      metrics.apiInFlight.dec();
      this.underWay--;
      stopTimer();
    }
    const { status, headers, data } = reply;
    metrics.apiRequests.inc({ ...labels, code: status, api_endpoint: path.replace(/\/\d+/g, '/-') });
    const correlationId = String(headers['x-correlation-id']);
    const request = { method, path, query, body: call.secret === undefined ? body : REDACTED, status, correlationId };
    this.log[status >= 500 ? 'warn' : 'debug'](request, 'Cloud API request');

    const date = Date.parse(String(headers.date));
    if (!Number.isNaN(date)) this.clockOffset = date - monotonicNow();
    const header = (name: string): number => Number(headers[`ratelimit-${name}`]);
    if (header('limit') > 0 && header('remaining') >= 0) {
      // The reset is a date by Hetzner's clock, which may be far from ours.
      const fullIn = header('reset') * SECOND - date;
      this.budget.observe(header('limit'), header('remaining'), fullIn, this.underWay);
    }
    if (status === 429) this.budget.exhaust();
    if (status >= 300) throw errorFrom(call, status, data, this.token);
    return data;
  }
}

function isWrite({ method = 'GET' }: Call): boolean {
  return method !== 'GET';
}

function describeCall({ method = 'GET', path }: Call): string {
  return `${method} ${path}`;
}

/** A write is repeated only if it surely took no effect. After any other failure, its caller must look first. */
function retriesFor(call: Call, error: CloudError): number {
  if (error.isBusy) return 6;
  return error.code === 'rate_limit_exceeded' || (!isWrite(call) && error.isOutage) ? 2 : 0;
}

function errorFrom(call: Call, status: number, data: unknown, token: string): CloudError {
  const error = envelope.safeParse(data).data?.error;
  // A bare 404 comes from a gateway, so it must not pass for `not_found`.
  const bareCode = status === 429 ? 'rate_limit_exceeded' : 'http_error';
  if (!error) return new CloudError(bareCode, `HTTP ${status}`, status, !isWrite(call));
  const fields = error.details?.fields.map(({ name, messages }) => `; ${name}: ${messages.join(', ')}`) ?? [];
  const isReadOnly = isWrite(call) && READ_ONLY_CODES.includes(error.code);
  const cure = isReadOnly ? ': check that HCLOUD_TOKEN has the permission Read & Write' : '';
  // The message goes into Events and histories, and a proxy may quote the request in it.
  const message = redact(error.message + fields.join('') + cure, token, call.secret);
  return new CloudError(error.code, message, status, !isWrite(call));
}

/** Line by line, because a message may quote a part of a secret, or quote it as JSON. */
function redact(text: string, token: string, secret = ''): string {
  const lines = secret.split('\n').map((line) => line.trim());
  const parts = lines
    .filter((line) => line.length >= SHORTEST_SECRET)
    .flatMap((line) => [line, JSON.stringify(line).slice(1, -1)]);
  return [token, ...parts]
    .sort((a, b) => b.length - a.length)
    .reduce((rest, part) => rest.replaceAll(part, REDACTED), text);
}

function parseReply<T>(call: Call, schema: z.ZodType<T>, data: unknown): T {
  const result = schema.safeParse(data);
  if (result.success) return result.data;
  throw new CloudError('bad_reply', `unexpected reply from ${call.path}: ${describeIssue(result.error)}`);
}
