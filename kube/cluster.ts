import { isDeepStrictEqual } from 'node:util';
import { CoreV1Api, V1DeleteOptions, type HttpInfo } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import { z } from 'zod';
import { Cached } from '../lib/cached.js';
import { printable } from '../lib/text.js';
import { Announcers } from './announcers.js';
import { asMerge, asStrategicMerge, ifFound, isKubeError, parseReply, type KubeApi } from './api.js';
import {
  endpointSliceSchema,
  metadataSchema,
  nodeSchema,
  serviceSchema,
  type Address,
  type Condition,
  type EndpointSlice,
  type Ingress,
  type KubeObject,
  type Node,
  type Service,
  type Taint,
} from './objects.js';
import { Store } from './store.js';

/** A null value removes the label or annotation. */
export interface NodePatch {
  providerId?: string;
  labels?: Record<string, string | null>;
  annotations?: Record<string, string | null>;
  taints?: Taint[];
  cordoned?: boolean;
}

export interface ServicePatch {
  addFinalizer?: string;
  removeFinalizer?: string;
  ingress?: Ingress[];
  setConditions?: Condition[];
  removeConditions?: string[];
}

const namespaceSchema = z.object({ metadata: metadataSchema }).transform(({ metadata }) => metadata);
const sliceListSchema = z.object({ items: z.array(endpointSliceSchema) });
const serviceListSchema = z.object({ items: z.array(serviceSchema) });

/** Nodes and Services: what is known of them, and every write to them. It needs no permission that HCCM lacks. */
export class Cluster {
  readonly nodes: Store<Node>;
  readonly services: Store<Service>;
  /** Watched only once a Service asks for local traffic. */
  readonly endpointSlices: Store<EndpointSlice>;
  readonly announcers: Announcers;
  /** That one Namespace, whose annotation pauses the cluster. */
  readonly kubeSystem: Store<KubeObject>;
  /** The UID of kube-system, or undefined under HCCM's ClusterRole, which may not read it. */
  readonly id = new Cached(() => this.readId());
  /** By Node name, while the write is under way. The watch often reports a write before its reply arrives. */
  private readonly addressWrites = new Map<string, Address[]>();
  private readonly core: CoreV1Api;

  constructor(
    readonly api: KubeApi,
    log: Logger,
  ) {
    this.core = api.client(CoreV1Api);
    this.nodes = new Store(api, '/api/v1/nodes', nodeSchema, log);
    this.services = new Store(api, '/api/v1/services', serviceSchema, log);
    this.endpointSlices = new Store(api, '/apis/discovery.k8s.io/v1/endpointslices', endpointSliceSchema, log);
    this.announcers = new Announcers(api, log);
    this.kubeSystem = new Store(api, '/api/v1/namespaces', namespaceSchema, log, 'metadata.name=kube-system');
  }

  async readNode(name: string): Promise<Node | undefined> {
    const node = await ifFound(this.noteNode(this.core.readNodeWithHttpInfo({ name })));
    if (node) return node;
    if (this.nodes.get(name)) await this.nodes.refresh();
    return undefined;
  }

  /** A list by name, because HCCM's ClusterRole may not `get` a Service. */
  async readService(key: string): Promise<Service | undefined> {
    const [namespace = '', name = ''] = key.split('/');
    const fieldSelector = `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
    const reply = this.core.listNamespacedServiceWithHttpInfo({ namespace, fieldSelector });
    const { items } = await parseReply(reply, serviceListSchema);
    if (items[0]) return this.services.note(items[0]);
    if (this.services.get(key)) await this.services.refresh();
    return undefined;
  }

  /** Brings the EndpointSlices of one Service up to date, whatever the state of the watch. */
  async readEndpointSlices({ key, namespace, name }: Service): Promise<void> {
    const path = `/apis/discovery.k8s.io/v1/namespaces/${namespace}/endpointslices`;
    const { items } = await this.api.list(
      path,
      { labelSelector: `kubernetes.io/service-name=${name}` },
      sliceListSchema,
    );
    for (const slice of items) this.endpointSlices.note(slice);
    const isGone = (known: EndpointSlice): boolean =>
      known.service === key && !items.some(({ uid }) => uid === known.uid);
    if (this.endpointSlices.all.some(isGone)) await this.endpointSlices.refresh();
  }

  /** Fails with 409 if the Node has changed since it was read. */
  async patchNode(node: Node, { providerId, labels, annotations, taints, cordoned }: NodePatch): Promise<Node> {
    const body = {
      metadata: { resourceVersion: node.resourceVersion, labels, annotations },
      spec: { providerID: providerId, taints, unschedulable: cordoned },
    };
    return this.noteNode(this.core.patchNodeWithHttpInfo({ name: node.name, body }, asMerge));
  }

  /** Not a strategic merge, which corrupts a list that has two addresses of one type. */
  async setNodeAddresses(node: Node, addresses: Address[]): Promise<Node> {
    const body = { metadata: { resourceVersion: node.resourceVersion }, status: { addresses } };
    this.addressWrites.set(node.name, addresses);
    try {
      return await this.noteNode(this.core.patchNodeStatusWithHttpInfo({ name: node.name, body }, asMerge));
    } finally {
      this.addressWrites.delete(node.name);
    }
  }

  /** Tells a listener to changes whether the addresses it is shown come from Lotse rather than the kubelet. */
  isSettingAddresses({ name, addresses }: Node): boolean {
    return isDeepStrictEqual(this.addressWrites.get(name), addresses);
  }

  setNodeCondition(node: Node, condition: Condition): Promise<Node> {
    const conditions = [{ ...stamped(condition, node.networkUnavailable), lastHeartbeatTime: new Date() }];
    const body = { metadata: { uid: node.uid }, status: { conditions } };
    return this.noteNode(this.core.patchNodeStatusWithHttpInfo({ name: node.name, body }, asStrategicMerge));
  }

  /** Deletes this very Node, unchanged: not a successor of the same name, nor one that has just become Ready. */
  async deleteNode({ name, uid, resourceVersion }: Node): Promise<void> {
    const body = Object.assign(new V1DeleteOptions(), {
      apiVersion: 'v1',
      kind: 'DeleteOptions',
      preconditions: { uid, resourceVersion },
    });
    await this.core.deleteNode({ name, body });
  }

  /** Finalizers go through the status subresource too, as HCCM's do. */
  async patchService(service: Service, patch: ServicePatch): Promise<Service> {
    const { addFinalizer, removeFinalizer, ingress, setConditions = [], removeConditions = [] } = patch;
    const conditions = [
      ...setConditions.map((next) =>
        stamped(
          next,
          service.conditions.find(({ type }) => type === next.type),
        ),
      ),
      ...removeConditions.map((type) => ({ type, $patch: 'delete' })),
    ];
    const body = {
      metadata: {
        uid: service.uid,
        finalizers: addFinalizer && [addFinalizer],
        '$deleteFromPrimitiveList/finalizers': removeFinalizer && [removeFinalizer],
      },
      status: {
        loadBalancer: ingress && { ingress: ingress.length > 0 ? ingress : null },
        conditions: conditions.length > 0 ? conditions : undefined,
      },
    };
    const { namespace, name } = service;
    const reply = this.core.patchNamespacedServiceStatusWithHttpInfo({ namespace, name, body }, asStrategicMerge);
    return this.services.note(await parseReply(reply, serviceSchema));
  }

  private async noteNode(reply: Promise<HttpInfo<unknown>>): Promise<Node> {
    return this.nodes.note(await parseReply(reply, nodeSchema));
  }

  private async readId(): Promise<string | undefined> {
    try {
      const reply = this.core.readNamespaceWithHttpInfo({ name: 'kube-system' });
      return (await parseReply(reply, namespaceSchema)).uid;
    } catch (error) {
      if (isKubeError(error, 403)) return undefined;
      throw error;
    }
  }
}

/** A planner that compares messages must want a printable one, as those of problems are, or it would never be met. */
function stamped(next: Condition, current: Condition | undefined): object {
  const shown = { ...next, message: printable(next.message) };
  return next.status === current?.status ? shown : { ...shown, lastTransitionTime: new Date() };
}
