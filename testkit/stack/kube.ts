import type { CoreV1Event } from '@kubernetes/client-node';
import { KubeRest, type Wire } from './kube-rest.js';
import {
  nodeManifest,
  readyCondition,
  serviceManifest,
  uninitializedTaint,
  type Node,
  type NodeOptions,
  type Readiness,
  type Service,
  type ServiceOptions,
} from './manifests.js';

export type KubeEvent = Wire<CoreV1Event>;

const nodes = '/api/v1/nodes';

export const isTainted = (node: Node | undefined): boolean =>
  node?.spec?.taints?.some((taint) => taint.key === uninitializedTaint) ?? false;

/** Plays the kubelet and the user. A Service's key is `<namespace>/<name>`, or a bare name in `default`. */
export class Kube extends KubeRest {
  private lastHeartbeat = 0;

  /** The server adds the not-ready taint, and no controller here takes it off. */
  createNode(name: string, options: NodeOptions = {}): Promise<Node> {
    return this.request('POST', nodes, nodeManifest(name, options));
  }

  getNode(name: string): Promise<Node | undefined> {
    return this.get(`${nodes}/${name}`);
  }

  listNodes(): Promise<Node[]> {
    return this.list(nodes);
  }

  patchNode(name: string, patch: object): Promise<Node> {
    return this.patch(`${nodes}/${name}`, patch);
  }

  setReady(name: string, ready: Readiness): Promise<Node> {
    return this.patchCondition(name, readyCondition(ready));
  }

  heartbeat(name: string): Promise<Node> {
    // Times are stored in whole seconds, and a write that changes nothing reaches no watcher.
    this.lastHeartbeat = Math.max(this.lastHeartbeat, Date.now()) + 1_000;
    return this.patchCondition(name, { type: 'Ready', lastHeartbeatTime: new Date(this.lastHeartbeat).toISOString() });
  }

  deleteNode(name: string): Promise<void> {
    return this.delete(`${nodes}/${name}`);
  }

  /** Of type LoadBalancer. */
  createService(key: string, options: ServiceOptions = {}): Promise<Service> {
    const { namespace, name } = splitKey(key);
    return this.request('POST', `/api/v1/namespaces/${namespace}/services`, serviceManifest(name, options));
  }

  getService(key: string): Promise<Service | undefined> {
    return this.get(servicePath(key));
  }

  /** Those of type LoadBalancer, in every namespace. */
  async listServices(): Promise<Service[]> {
    return (await this.list<Service>('/api/v1/services')).filter((service) => service.spec?.type === 'LoadBalancer');
  }

  patchService(key: string, patch: object): Promise<Service> {
    return this.patch(servicePath(key), patch);
  }

  /** Does not wait for finalizers. */
  deleteService(key: string): Promise<void> {
    return this.delete(servicePath(key));
  }

  /** The Events about an object, given as `<name>` or `<namespace>/<name>`. */
  events(kind: string, key: string): Promise<KubeEvent[]> {
    const { namespace, name } = splitKey(key);
    const fields = [`involvedObject.kind=${kind}`, `involvedObject.name=${name}`];
    if (key !== name || kind === 'Service') fields.push(`involvedObject.namespace=${namespace}`);
    return this.list(`/api/v1/events?fieldSelector=${encodeURIComponent(fields.join(','))}`);
  }

  private patchCondition(name: string, condition: object): Promise<Node> {
    // A strategic merge keeps the other conditions.
    return this.patch(`${nodes}/${name}/status`, { status: { conditions: [condition] } }, 'strategic');
  }
}

function splitKey(key: string): { namespace: string; name: string } {
  const slash = key.indexOf('/');
  return { namespace: slash < 0 ? 'default' : key.slice(0, slash), name: key.slice(slash + 1) };
}

function servicePath(key: string): string {
  const { namespace, name } = splitKey(key);
  return `/api/v1/namespaces/${namespace}/services/${name}`;
}
