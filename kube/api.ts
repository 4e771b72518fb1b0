import {
  createConfiguration,
  PatchStrategy,
  ResponseContext,
  SelfDecodingBody,
  ServerConfiguration,
  setHeaderOptions,
  Watch,
  wrapHttpLibrary,
  type ApiConstructor,
  type ApiType,
  type HttpInfo,
  type KubeConfig,
} from '@kubernetes/client-node';
import { Semaphore } from 'async-mutex';
import axios, { type AxiosRequestConfig, type AxiosResponse } from 'axios';
import { z } from 'zod';
import { codeOf, messageOf } from '../lib/errors.js';
import { pause, SECOND } from '../lib/time.js';
import { Connection } from './connection.js';

export class KubeError extends Error {
  override readonly name = 'KubeError';

  /** `status` is absent when the API server did not answer. */
  constructor(
    message: string,
    readonly status?: number,
  ) {
    super(message);
  }
}

export function isKubeError(error: unknown, ...statuses: number[]): error is KubeError {
  return error instanceof KubeError && statuses.includes(error.status ?? 0);
}

// Options for a typed client's patch, which is otherwise taken for a JSON Patch.
export const asMerge = setHeaderOptions('Content-Type', PatchStrategy.MergePatch);
export const asStrategicMerge = setHeaderOptions('Content-Type', PatchStrategy.StrategicMergePatch);
export const asApply = setHeaderOptions('Content-Type', PatchStrategy.ServerSideApply);

/**
 * Validates a typed client's reply as the server sent it. The library's models drop the fields that they do not know,
 * which a taint that is written back would lose, and have Dates where a watch has strings.
 */
export async function parseReply<T>(reply: Promise<HttpInfo<unknown>>, schema: z.ZodType<T>): Promise<T> {
  return schema.parse(JSON.parse(await (await reply).body.text()));
}

/** Undefined if there is no such object. */
export async function ifFound<T>(read: Promise<T>): Promise<T | undefined> {
  try {
    return await read;
  } catch (error) {
    if (isKubeError(error, 404)) return undefined;
    throw error;
  }
}

export type Query = Record<string, string | number | boolean | undefined>;
export type WatchListener = (type: string, object: unknown) => void;

const REQUEST_TIMEOUT = 10 * SECOND;
const LIST_TIMEOUT = 20 * SECOND;
const MAX_OPEN_REQUESTS = 32;
const MAX_ATTEMPTS = 3;

/** The typed clients and the Watch of @kubernetes/client-node, on kept connections. Failures are KubeErrors. */
export class KubeApi {
  private readonly connection: Connection;
  /** Requests wait here and not in the agent, where `beforeWrite` would already have passed. */
  private readonly slots = new Semaphore(MAX_OPEN_REQUESTS);

  constructor(
    config: KubeConfig,
    /** Runs just before each attempt at a write, and throws if this process may no longer write. */
    private readonly beforeWrite?: () => void,
  ) {
    this.connection = new Connection(config);
  }

  /** A typed client, such as CoreV1Api. By itself it would have no time limit, and would not try again after a 429. */
  client<Client extends ApiType>(Type: ApiConstructor<Client>, timeout = REQUEST_TIMEOUT): Client {
    const httpApi = wrapHttpLibrary({
      send: async (request) => {
        const { status, data } = await this.send(timeout, {
          method: request.getHttpMethod(),
          url: request.getUrl(),
          headers: request.getHeaders(),
          data: request.getBody(),
        });
        const body = new SelfDecodingBody(Promise.resolve(data));
        return new ResponseContext(status, { 'content-type': 'application/json' }, body);
      },
    });
    return new Type(createConfiguration({ baseServer: new ServerConfiguration(this.connection.server, {}), httpApi }));
  }

  /** One page of what `watch` follows, in the same shape. A typed client would build a model of each object in vain. */
  async list<T>(path: string, query: Query, schema: z.ZodType<T>): Promise<T> {
    const { data } = await this.send(LIST_TIMEOUT, {
      method: 'GET',
      url: this.connection.server + path,
      params: query,
    });
    return schema.parse(JSON.parse(data.toString()));
  }

  /** Passes on the events of a watch until the server ends it, `signal` aborts or `listener` throws. */
  async watch(path: string, query: Query, listener: WatchListener, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    let outcome: { error?: unknown } | undefined;
    let end = (): void => undefined;
    const ended = new Promise<void>((resolve) => (end = resolve));
    const finish = (error?: unknown): void => {
      outcome ??= { error };
      end();
    };
    // The library swallows what a listener throws, and goes on with the next event.
    const guarded: WatchListener = (type, object) => {
      try {
        if (!outcome) listener(type, object);
      } catch (error) {
        finish(error);
      }
    };
    const done = (error: unknown): void => finish(error ? watchError(error) : undefined);
    const abort = (): void => finish();
    signal.addEventListener('abort', abort);
    const request = new Watch(this.connection).watch(path, query, guarded, done).catch(done);
    await ended;
    signal.removeEventListener('abort', abort);
    // Not awaited: the library hands out its AbortController only once the reply has begun.
    void request.then((controller) => controller?.abort());
    if (outcome?.error !== undefined) throw outcome.error as Error;
  }

  dropIdleConnections(): void {
    this.connection.dropIdle();
  }

  private async send(timeout: number, request: AxiosRequestConfig): Promise<AxiosResponse<Buffer>> {
    for (let attempt = 1; ; attempt++) {
      const signal = AbortSignal.timeout(timeout);
      const reply = await this.slots.runExclusive(() => this.exchange({ ...request, signal }));
      if (reply.status < 300) return reply;
      if (reply.status !== 429 || attempt === MAX_ATTEMPTS) throw refusal(reply);
      await pause(SECOND);
    }
  }

  private async exchange(request: AxiosRequestConfig): Promise<AxiosResponse<Buffer>> {
    const fail = (error: unknown): never => {
      this.dropIdleConnections();
      throw noAnswer(error);
    };
    const { agent, headers } = await this.connection.access().catch(fail);
    if (request.method !== 'GET') this.beforeWrite?.();
    return axios
      .request<Buffer>({
        ...request,
        headers: { ...(request.headers as object), ...headers },
        httpAgent: agent,
        httpsAgent: agent,
        maxRedirects: 0,
        proxy: false,
        responseType: 'arraybuffer',
        validateStatus: null,
      })
      .catch(fail);
  }
}

const statusSchema = z.object({ message: z.string() });

function refusal({ status, data }: AxiosResponse<Buffer>): KubeError {
  try {
    return new KubeError(`Kubernetes: ${statusSchema.parse(JSON.parse(data.toString())).message}`, status);
  } catch {
    // A proxy answers in its own way.
    return new KubeError(`Kubernetes: HTTP ${status}`, status);
  }
}

function noAnswer(error: unknown): KubeError {
  const reason = axios.isCancel(error) ? 'timed out' : (codeOf(error) ?? messageOf(error));
  return new KubeError(`the Kubernetes API server did not answer: ${reason}`);
}

function watchError(error: unknown): KubeError {
  const status = z.object({ statusCode: z.number() }).safeParse(error).data?.statusCode;
  return status ? new KubeError(`Kubernetes refused a watch with HTTP ${status}`, status) : noAnswer(error);
}
