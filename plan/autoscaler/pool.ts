// What a groups file says, in either format. Fields that the autoscaler has keep its names.
import { blocked, quote, warning, type Problem } from '../problem.js';

/** A pool's servers are those that have its name in this Hetzner label. */
export const NODE_GROUP_LABEL = 'hcloud/node-group';

export interface Images {
  amd64?: string;
  arm64?: string;
}

export interface PoolTaint {
  key: string;
  value?: string;
  effect: string;
}

export interface SecretKey {
  name: string;
  key?: string;
}

export interface Choice {
  serverType: string;
  location: string;
}

/** What the autoscaler takes from its variables. Only servers that Lotse creates go by these keys. */
export interface Access {
  sshKeys?: string[];
  publicIPv4?: boolean;
  publicIPv6?: boolean;
}

export interface Pool extends Choice, Access {
  /** Where it was read, for messages. */
  file: string;
  name: string;
  /** Its name in the file, if that lists locations and so stands for a pool in each. */
  group?: string;
  min: number;
  max: number;
  imagesForArch?: Images;
  /** What the autoscaler assumes of a Node when it simulates scheduling. */
  labels?: Record<string, string>;
  taints?: PoolTaint[];
  /** What Hetzner puts on the server. */
  serverLabels?: Record<string, string>;
  placementGroup?: string;
  firewalls?: string[];
  subnetIPRange?: string;
  cloudInit?: string;
  cloudInitSecret?: SecretKey;
  isKops?: boolean;
  /** What to take, in this order, while the pool's own server type is sold out in its location. */
  fallback?: Partial<Choice>[];
  /** For one server, without VAT. */
  maxMonthlyPrice?: number;
  /** How servers that are out of date are renewed. Without it they are only reported. */
  rollout?: 'replace' | 'rebuild';
  /** Changing this text makes every present server out of date. */
  revision?: string;
  /** In ms. */
  joinTimeout?: number;
}

export interface Groups extends Access {
  /** The names of all its files, for messages. */
  file: string;
  pools: Pool[];
  imagesForArch?: Images;
  defaultSubnetIPRange?: string;
  /** The Secret gets no key for HCLOUD_CLUSTER_CONFIG, and so may outgrow an environment variable. */
  fileOnly?: boolean;
}

/** A file, or a pool in it. */
export interface Place {
  file: string;
  name?: string;
}

export function refusal(place: Place, text: string): Problem {
  return blocked('InvalidAutoscalerGroups', at(place, text));
}

export function caution(place: Place, text: string): Problem {
  return warning('DoubtfulAutoscalerGroups', at(place, text));
}

export function at({ file, name }: Place, text: string): string {
  return `${file}: ${name === undefined ? '' : `pool ${quote(name)}: `}${text}`;
}

export type Architecture = keyof Images;

export function architectureOf(serverType: string): Architecture {
  return serverType.startsWith('cax') ? 'arm64' : 'amd64';
}

export function bootScriptSecretOf({ name, group = name, cloudInitSecret }: Pool): SecretKey {
  return cloudInitSecret ?? { name: `${group.toLowerCase()}-cloud-init` };
}
