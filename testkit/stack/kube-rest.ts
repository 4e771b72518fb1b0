import { readFileSync } from 'node:fs';
import { Agent } from 'node:https';
import type { KubernetesObject, V1APIResourceList } from '@kubernetes/client-node';
import axios from 'axios';
import { parseAllDocuments } from 'yaml';

/** An object as the server sends it, where times are strings. */
export type Wire<T> = T extends Date ? string : T extends object ? { [Key in keyof T]: Wire<T[Key]> } : T;

export type KubeObject = Wire<KubernetesObject>;

export interface KubeAccess {
  url: string;
  token: string;
  /** Read at the first request, as the server writes it only when it starts. */
  caFile: string;
}

export class KubeError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

const patchTypes = {
  merge: 'application/merge-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  apply: 'application/apply-patch+yaml',
};

/** Plain REST against the API server. It shares no code with the controller, whose work it checks. */
export class KubeRest {
  private agent: Agent | undefined;

  constructor(private readonly access: KubeAccess) {}

  async request<T = unknown>(method: string, path: string, body?: object, type = 'application/json'): Promise<T> {
    const { status, data } = await axios.request<unknown>({
      method,
      url: this.access.url + path,
      data: body && JSON.stringify(body),
      headers: { Authorization: `Bearer ${this.access.token}`, 'Content-Type': type },
      httpsAgent: (this.agent ??= this.createAgent()),
      proxy: false,
      maxRedirects: 0,
      timeout: 30_000,
      validateStatus: null,
    });
    if (status < 300) return data as T;
    const reason = (data as { message?: string }).message ?? String(data);
    throw new KubeError(status, `${method} ${path} answered ${status}: ${reason}`);
  }

  /** Undefined if there is no such object. */
  async get<T = KubeObject>(path: string): Promise<T | undefined> {
    try {
      return await this.request<T>('GET', path);
    } catch (error) {
      if (error instanceof KubeError && error.status === 404) return undefined;
      throw error;
    }
  }

  async list<T = KubeObject>(path: string): Promise<T[]> {
    return (await this.request<{ items: T[] }>('GET', path)).items;
  }

  patch<T = KubeObject>(path: string, patch: object, type: keyof typeof patchTypes = 'merge'): Promise<T> {
    return this.request('PATCH', path, patch, patchTypes[type]);
  }

  async delete(path: string): Promise<void> {
    await this.request('DELETE', path);
  }

  /** Server-side apply, in order, of objects or of YAML with any number of documents. */
  async apply(manifests: string | object[], { namespace = 'default', dryRun = false } = {}): Promise<KubeObject[]> {
    const query = `?fieldManager=lotse-stack&force=true${dryRun ? '&dryRun=All' : ''}`;
    const applied: KubeObject[] = [];
    for (const object of typeof manifests === 'string' ? parseManifests(manifests) : manifests) {
      applied.push(await this.patch((await this.pathOf(object, namespace)) + query, object, 'apply'));
    }
    return applied;
  }

  close(): void {
    this.agent?.destroy();
  }

  private createAgent(): Agent {
    const ca = readFileSync(this.access.caFile, 'utf8');
    // The file holds the server's certificate and then its issuer's; we may have caught it half written.
    if (ca.split('-----END CERTIFICATE-----').length < 3) throw new Error(`${this.access.caFile} is incomplete`);
    // A burst of a thousand requests should share connections rather than measure TLS handshakes.
    return new Agent({ ca, keepAlive: true, maxSockets: 16 });
  }

  private async pathOf({ apiVersion, kind, metadata }: KubeObject, defaultNamespace: string): Promise<string> {
    if (!apiVersion || !kind || !metadata?.name) throw new Error('A manifest needs apiVersion, kind and metadata.name');
    const root = apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
    const discovery = await this.get<V1APIResourceList>(root);
    const resource = discovery?.resources.find((each) => each.kind === kind && !each.name.includes('/'));
    if (!resource) throw new Error(`The API server has no ${kind} in ${apiVersion}`);
    const scope = resource.namespaced ? `/namespaces/${metadata.namespace ?? defaultNamespace}` : '';
    return `${root}${scope}/${resource.name}/${metadata.name}`;
  }
}

export function parseManifests(yaml: string): KubeObject[] {
  return parseAllDocuments(yaml).flatMap((document) => {
    if (document.errors[0]) throw document.errors[0];
    return (document.toJS() as KubeObject | null) ?? [];
  });
}
