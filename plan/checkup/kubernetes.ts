// What `lotse doctor` makes of the cluster: permissions, kubelets, and an HCCM that is still there.
import type { Permission, Workload } from '../../kube/inspect.js';
import type { Node } from '../../kube/objects.js';
import { SECRET_NAME } from '../autoscaler/config.js';
import type { AutoscalerPolicy } from '../autoscaler/sources.js';
import { isSelfInitialized, UNMANAGED_LABEL } from '../node/marks.js';
import { KUBELET_FLAG_CURE } from '../node/node.js';
import { some } from '../problem.js';
import { fail, faultsOr, warn, type Verdict } from './verdict.js';

/** What is switched on, as far as it bears on permissions. */
export interface Needs {
  initializeNodes: boolean;
  nodeLifecycle: boolean;
  routes: boolean;
  loadBalancers: boolean;
  autoscaler?: AutoscalerPolicy;
  /** Set if fencing or repair is on. */
  repair?: object;
  pools?: object;
  leaseNamespace: string;
  leases: string[];
  /** Set in observe mode. */
  observe?: object;
}

export interface Requirement extends Permission {
  /** Set if Lotse runs without the permission: what it then lacks. */
  loss?: string;
}

export function requirements(needs: Needs): Requirement[] {
  const { initializeNodes, nodeLifecycle, routes, loadBalancers, leases } = needs;
  const drains = !!needs.repair || !!needs.pools;
  const lease = { group: 'coordination.k8s.io', resource: 'leases', namespace: needs.leaseNamespace };
  const all = [
    ...may(true, 'get list watch', { resource: 'nodes' }),
    ...may(initializeNodes || nodeLifecycle || drains, 'patch', { resource: 'nodes' }),
    ...may(nodeLifecycle || !!needs.pools, 'delete', { resource: 'nodes' }),
    ...may(initializeNodes || routes, 'patch', { resource: 'nodes', subresource: 'status' }),
    ...may(loadBalancers, 'list watch', { resource: 'services' }),
    ...may(loadBalancers, 'patch', { resource: 'services', subresource: 'status' }),
    ...may(drains, 'list', { resource: 'pods' }),
    ...may(drains, 'list', { group: 'storage.k8s.io', resource: 'volumeattachments' }),
    ...may(!!needs.pools, 'list', { resource: 'persistentvolumes' }),
    ...may(!!needs.pools, 'create', { resource: 'pods', subresource: 'eviction' }),
    ...may(leases.length > 0, 'create', lease),
    ...leases.flatMap((name) => may(true, 'get update', { ...lease, name })),
    ...(needs.autoscaler ? autoscalerRequirements(needs.autoscaler) : []),
    ...may(true, 'create', { resource: 'events', loss: 'no Event says why an object is blocked' }),
    ...may(true, 'patch', { resource: 'events', loss: "a lasting problem's Event lapses for a few minutes each hour" }),
    ...may(loadBalancers, 'get', {
      resource: 'namespaces',
      name: 'kube-system',
      loss: "Lotse cannot tell this cluster's load balancers from another's once their Service is gone",
    }),
    ...may(true, 'list watch', {
      resource: 'namespaces',
      name: 'kube-system',
      loss: 'Lotse cannot see "lotse pause" without an object, and goes on writing',
    }),
    ...may(!needs.observe, 'get create patch', {
      resource: 'configmaps',
      namespace: needs.leaseNamespace,
      name: 'lotse-history-0',
      loss: '"lotse history" lasts only as long as the pod',
    }),
    ...may(!needs.observe, 'list watch', {
      resource: 'pods',
      namespace: 'kube-system',
      loss: 'Lotse cannot hold its writes back while HCCM still runs',
    }),
    ...may(loadBalancers, 'list watch', {
      group: 'discovery.k8s.io',
      resource: 'endpointslices',
      loss: "targets and addresses cannot follow a Service's pods",
    }),
  ];
  return needs.observe ? all.filter(({ verb }) => ['get', 'list', 'watch'].includes(verb)) : all;
}

/** For a cluster with Floating or failover IPs: a Node's Lease shows that it has died sooner than its status does. */
export function heartbeatRequirements(namespace: string): Requirement[] {
  const loss = 'an address leaves a dead Node after 40 to 50 s instead of 25';
  return may(true, 'list watch', { group: 'coordination.k8s.io', resource: 'leases', namespace, loss });
}

/** The Secrets of boot scripts are named in the ConfigMap, so the workflow reports on those. */
function autoscalerRequirements({ namespace, configMap, deployment }: AutoscalerPolicy): Requirement[] {
  return [
    ...may(true, 'get', { resource: 'configmaps', namespace, name: configMap }),
    ...may(true, 'get create patch', { resource: 'secrets', namespace, name: SECRET_NAME }),
    ...may(deployment !== undefined, 'get patch', {
      group: 'apps',
      resource: 'deployments',
      namespace,
      name: deployment,
    }),
  ];
}

function may(isNeeded: boolean, verbs: string, rest: Omit<Requirement, 'verb'>): Requirement[] {
  return isNeeded ? verbs.split(' ').map((verb) => ({ verb, ...rest })) : [];
}

export function judgePermissions(denied: Requirement[]): Verdict[] {
  const losses = [...new Set(denied.map(({ loss }) => loss))];
  return faultsOr(
    'The account that runs this command has every permission that the settings need',
    losses.map((loss) => {
      const list = denied.filter((one) => one.loss === loss).map(describePermission);
      const cure = `grant ${list.length > 1 ? 'these' : 'it'} to Lotse's ServiceAccount`;
      const fact = `This account may not ${list.join(', ')}`;
      return loss === undefined ? fail(`${fact}: ${cure}`) : warn(`${fact}, so ${loss}: ${cure}`);
    }),
  );
}

function describePermission({ verb, resource, subresource, name, namespace }: Permission): string {
  return [verb, subresource ? `${resource}/${subresource}` : resource, name, namespace && `in ${namespace}`]
    .filter(Boolean)
    .join(' ');
}

export function judgeKubelets(nodes: Node[]): Verdict[] {
  const names = some(nodes.filter(isSelfInitialized).map(({ name }) => name));
  return faultsOr('Every Node has a provider ID, awaits one, or is unmanaged', [
    names !== '' &&
      warn(
        `There is neither a provider ID nor the taint that asks for one on ${names}. Such a Node is no load balancer target, outlasts its server, and is routed only while its name and address agree with that server's: ${KUBELET_FLAG_CURE}. If it is no Hetzner server, label it ${UNMANAGED_LABEL}=true`,
      ),
  ]);
}

/** `workloads` are those of kube-system, or undefined if they may not be listed. */
export function judgeHccm(workloads: Workload[] | undefined): Verdict[] {
  if (!workloads) {
    return [
      warn(
        'This account may not list deployments and daemonsets in kube-system, so a running HCCM would go unnoticed: grant that, or look with "kubectl -n kube-system get deployments,daemonsets -o wide"',
      ),
    ];
  }
  return faultsOr(
    "No Deployment or DaemonSet in kube-system runs HCCM's image",
    workloads
      .filter(({ runsHccm, pods }) => runsHccm && pods > 0)
      .map(({ kind, name }) => {
        const stop = kind === 'deployment' ? `scale ${kind}/${name} --replicas=0` : `delete ${kind}/${name}`;
        return fail(
          `${kind}/${name} runs HCCM, and Lotse makes no changes beside it: stop it with "kubectl -n kube-system ${stop}", and take it out of your installer`,
        );
      }),
  );
}
