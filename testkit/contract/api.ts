import type { AxiosInstance } from 'axios';
import { z } from 'zod';
import { createHttp, reasonForNoReply, REQUEST_TIMEOUT } from '../../hetzner/http.js';
import { MINUTE, SECOND } from '../../lib/time.js';

export interface Connection {
  endpoint: string;
  token: string;
  /** Every wait goes through this, so that a test can move the clock instead. */
  pause: (ms: number, signal?: AbortSignal) => Promise<void>;
}

/** A method and a path, such as `GET /servers`, and a body. */
export type Request = [line: string, body?: object];

const action = z.object({
  id: z.int(),
  status: z.string(),
  error: z.object({ code: z.string() }).nullish(),
});
const envelope = z.object({
  error: z.object({ code: z.string(), message: z.string().catch('') }).optional(),
  action: action.nullish(),
  next_actions: z.array(action).optional(),
});
const paging = z.object({ meta: z.object({ pagination: z.object({ next_page: z.int().nullable() }) }) });

type Action = z.infer<typeof action>;

export interface Reply extends z.infer<typeof envelope> {
  /** 0 if no reply came. */
  status: number;
  body: unknown;
}

export const ACCEPTED = 'accepted';

/** No later request would fare better. */
export class AccessDenied extends Error {}

export function isBusy({ error }: Reply): boolean {
  return error?.code === 'locked' || error?.code === 'conflict';
}

function isOutage({ status }: Reply): boolean {
  return status === 0 || status >= 500;
}

function describe([line]: Request, { status, error }: Reply): string {
  return `${line}: ${error ? `${error.code} (${error.message})` : `HTTP ${status}`}`;
}

export function parse<Value>(schema: z.ZodType<Value>, body: unknown): Value {
  const result = schema.safeParse(body);
  if (result.success) return result.data;
  throw new Error(`a reply has an unexpected shape: ${z.prettifyError(result.error)}`);
}

/** The Cloud API as it answers. The controller's own client smooths over the very details that are in question. */
export class Api {
  private readonly http: AxiosInstance;

  /** `signal` stops the next request, never one in flight: what that creates must exist before the clean-up looks. */
  constructor(
    private readonly connection: Connection,
    private readonly signal?: AbortSignal,
  ) {
    this.http = createHttp(connection.endpoint);
  }

  /** Throws on an outage, a rate limit or a refused token, which say nothing about a guess. */
  async send(...request: Request): Promise<Reply> {
    // A write whose reply was lost may have taken effect, and a second create would cost money.
    const isRead = request[0].startsWith('GET ');
    const reply = await this.poll(
      () => this.exchange(request),
      (last) => last.status !== 429 && !(isRead && isOutage(last)),
      10 * SECOND,
    );
    if (reply.status === 401 || reply.error?.code === 'forbidden') {
      throw new AccessDenied(`${describe(request, reply)}. CONTRACT_TOKEN must be a token that may read and write`);
    }
    if (reply.status === 429 || isOutage(reply)) throw new Error(describe(request, reply));
    return reply;
  }

  async read<Value>(path: string, schema: z.ZodType<Value>): Promise<Value> {
    const reply = await this.send(`GET ${path}`);
    if (reply.status !== 200) throw new Error(describe([`GET ${path}`], reply));
    return parse(schema, reply.body);
  }

  async list<Item>(kind: string, item: z.ZodType<Item>, query = ''): Promise<Item[]> {
    const items: Item[] = [];
    for (let page: number | null = 1; page !== null;) {
      const parameters = new URLSearchParams(`${query}&page=${page}&per_page=50`);
      const body: Record<string, unknown> = await this.read(`/${kind}?${String(parameters)}`, z.looseObject({}));
      items.push(...parse(z.array(item), body[kind]));
      page = parse(paging, body).meta.pagination.next_page;
    }
    return items;
  }

  /** Sends a write once its resource is idle, and does not wait for its action. */
  start(...request: Request): Promise<Reply> {
    return this.poll(
      () => this.send(...request),
      (reply) => !isBusy(reply),
    );
  }

  /** Waits for a reply's actions. Gives `accepted`, the code of a refusal, or how an action failed. */
  async finish(reply: Reply): Promise<string> {
    if (reply.status >= 300) return reply.error?.code ?? `HTTP ${reply.status}`;
    for (const started of [reply.action ?? [], reply.next_actions ?? []].flat()) {
      const ended = await this.poll(
        () => this.refresh(started),
        ({ status }) => status !== 'running',
        5 * MINUTE,
      );
      if (ended.status === 'running') throw new Error(`action ${ended.id} has not ended in 5 minutes`);
      if (ended.status !== 'success') return `accepted, but its action failed with ${ended.error?.code ?? 'no code'}`;
    }
    return ACCEPTED;
  }

  async outcome(...request: Request): Promise<string> {
    return this.finish(await this.start(...request));
  }

  /** A write that must succeed. Gives its first reply. */
  async change(...request: Request): Promise<Reply> {
    const reply = await this.start(...request);
    const outcome = await this.finish(reply);
    if (outcome === ACCEPTED) return reply;
    throw new Error(reply.error ? describe(request, reply) : `${request[0]}: ${outcome}`);
  }

  async refresh(known: Action): Promise<Action> {
    return known.status === 'running' ? (await this.read(`/actions/${known.id}`, z.object({ action }))).action : known;
  }

  /** Looks until `done` or until `patience` is spent, and gives what it saw last. */
  async poll<Seen>(look: () => Promise<Seen>, done: (seen: Seen) => boolean, patience = MINUTE): Promise<Seen> {
    const deadline = Date.now() + patience;
    for (let wait = SECOND / 2; ; wait = Math.min(2 * wait, 5 * SECOND)) {
      const seen = await look();
      if (done(seen) || Date.now() >= deadline) return seen;
      await this.connection.pause(wait, this.signal);
    }
  }

  private async exchange([line, data]: Request): Promise<Reply> {
    this.signal?.throwIfAborted();
    const [method, url] = line.split(' ');
    const headers = { Authorization: `Bearer ${this.connection.token}` };
    try {
      const signal = AbortSignal.timeout(REQUEST_TIMEOUT);
      const { status, data: body } = await this.http.request<unknown>({ method, url, data, headers, signal });
      return { ...envelope.safeParse(body).data, status, body };
    } catch (error) {
      return { status: 0, body: undefined, error: { code: 'no reply', message: reasonForNoReply(error) } };
    }
  }
}
