// Pools from kops' InstanceGroups, with the labels that kops gives the servers that it creates itself.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import type { Problem } from '../problem.js';
import { isLabelValue } from '../syntax/labels.js';
import { anyCase, goBoolean, matching, oneOf } from '../syntax/values.js';
import * as fields from './fields.js';
import { field, isMapping, labels, mapping, optional, read } from './fields.js';
import type { Pool } from './pool.js';

const CLUSTER_LABEL = 'kops.k8s.io/cluster';
const SECRET_ANNOTATION = 'lotse/cloud-init-secret';

const role = field(anyCase(oneOf('node', 'master', 'controlplane', 'control-plane', 'apiserver', 'bastion')));
const purposeSchema = z.object({ spec: z.object({ role, autoscale: optional(field(goBoolean)) }) });
const kubelet = optional(z.object({ nodeLabels: optional(labels) }));
const clusterSchema = z.object({ spec: z.object({ cloudLabels: optional(labels), kubelet }) });

const clusterName = field(matching('a cluster name that fits a label', isClusterName));

const workerSchema = z.object({
  metadata: z.object({
    name: field(fields.poolName),
    // Without any labels, the message must still name the one that is needed.
    labels: z.preprocess((given) => given ?? {}, z.object({ [CLUSTER_LABEL]: clusterName })),
    annotations: optional(z.object({ [SECRET_ANNOTATION]: optional(fields.secretKey) })),
  }),
  // kops has many more fields, and adds to them. Those that Hetzner's autoscaler cannot use are passed over.
  spec: mapping(
    {
      role,
      autoscale: z.unknown().optional(),
      minSize: fields.size,
      maxSize: fields.size,
      machineType: fields.serverType,
      image: fields.reference,
      subnets: z.tuple([fields.location], z.unknown()),
      nodeLabels: optional(labels),
      cloudLabels: optional(labels),
      taints: optional(z.array(fields.taint)),
      kubelet,
    },
    { onlyTypos: true },
  ),
});

function isClusterName(text: string): boolean {
  return text !== '' && isLabelValue(text);
}

export interface Manifest {
  file: string;
  content: Record<string, unknown>;
}

/** The workers that may be autoscaled. A Cluster among the manifests adds the labels that it sets for all groups. */
export function kopsPools(manifests: Manifest[], problems: Problem[]): Pool[] {
  const ofKind = (kind: string): Manifest[] => manifests.filter(({ content }) => content.kind === kind);
  const [cluster] = ofKind('Cluster').map(({ file, content }) => read(clusterSchema, content, { file }, problems));

  return ofKind('InstanceGroup').flatMap(({ file, content }, index) => {
    const place = fields.placeOf(file, isMapping(content.metadata) && content.metadata.name, index);
    const purpose = read(purposeSchema, content, place, problems)?.spec;
    if (purpose?.role !== 'node' || purpose.autoscale === false) return [];
    const group = read(workerSchema, content, place, problems);
    if (!group) return [];

    const { metadata, spec } = group;
    const nodeLabels = {
      ...cluster?.spec.kubelet?.nodeLabels,
      ...spec.kubelet?.nodeLabels,
      'node-role.kubernetes.io/node': '',
      ...spec.nodeLabels,
    };
    return {
      file,
      isKops: true,
      name: metadata.name,
      min: spec.minSize,
      max: spec.maxSize,
      serverType: spec.machineType,
      location: spec.subnets[0],
      imagesForArch: { amd64: spec.image, arm64: spec.image },
      labels: nodeLabels,
      taints: spec.taints,
      cloudInitSecret: metadata.annotations?.[SECRET_ANNOTATION],
      serverLabels: {
        ...cluster?.spec.cloudLabels,
        ...spec.cloudLabels,
        ...Object.fromEntries(
          Object.entries(nodeLabels).map(([key, value]) => [`node-label.kops.k8s.io.${key}`, value]),
        ),
        [CLUSTER_LABEL]: metadata.labels[CLUSTER_LABEL],
        'kops.k8s.io/instance-group': metadata.name,
        'kops.k8s.io/instance-role': 'Node',
        'hcloud/node-group': metadata.name,
      },
    };
  });
}

/** kops replaces a server whose label does not match the group's current boot script. */
export function userDataLabel(script: string): Record<string, string> {
  return { 'kops.k8s.io/instance-userdata': `sha256.${createHash('sha256').update(script).digest('base64url')}` };
}
