export type Api = 'cloud' | 'robot';

export interface LoggedRequest {
  /** When it arrived, in milliseconds since the epoch. */
  time: number;
  api: Api;
  method: string;
  /** Without the `/v1` prefix and the query. */
  path: string;
  query: Record<string, string[]>;
  /** The parsed JSON, with private keys and user data redacted. */
  body: unknown;
  /** The name of the project that the token belongs to. */
  project?: string;
  /** Unset until the request has been handled. */
  status?: number;
  errorCode?: string;
  tookEffect: boolean;
  /** The connection was cut, so the client never saw `status`. */
  dropped: boolean;
  /** The kinds of injected fault that hit it. */
  faults: string[];
}

export interface RequestMatch {
  api?: Api;
  method?: string;
  /** A string must match the whole path; `*` in it stands for any text. */
  path?: string | RegExp;
  when?: (request: LoggedRequest) => boolean;
}

function wildcard(pattern: string): RegExp {
  return new RegExp(`^${pattern.replace(/[^\w*/]/g, '\\$&').replaceAll('*', '.*')}$`);
}

export function matches(request: LoggedRequest, { api, method, path, when }: RequestMatch): boolean {
  return (
    (api === undefined || api === request.api) &&
    (method === undefined || method === request.method) &&
    (path === undefined || request.path.search(typeof path === 'string' ? wildcard(path) : path) >= 0) &&
    (when?.(request) ?? true)
  );
}

type Subscriber = (request: LoggedRequest) => void;

export class RequestLog {
  private entries: LoggedRequest[] = [];
  private readonly subscribers = new Set<Subscriber>();

  /** In order of arrival. */
  requests(match: RequestMatch = {}): LoggedRequest[] {
    return this.entries.filter((request) => matches(request, match));
  }

  /** Every attempt to write, refused ones included. */
  writes(match?: RequestMatch): LoggedRequest[] {
    return this.requests(match).filter((request) => request.method !== 'GET');
  }

  /** The writes that changed something. */
  effects(match?: RequestMatch): LoggedRequest[] {
    return this.requests(match).filter((request) => request.tookEffect);
  }

  clear(): void {
    this.entries = [];
  }

  /** Calls `subscriber` right after each change, before any other request is handled. Returns how to unsubscribe. */
  onEffect(subscriber: Subscriber): () => void {
    this.subscribers.add(subscriber);
    return () => void this.subscribers.delete(subscriber);
  }

  record(request: LoggedRequest): void {
    this.entries.push(request);
  }

  announce(request: LoggedRequest): void {
    for (const subscriber of this.subscribers) subscriber(request);
  }
}
