// The operator's settings, as far as they bear on decisions.

export interface NodePolicy {
  addressFamily: 'ipv4' | 'ipv6' | 'dualstack';
  zoneLabel: boolean;
  checkAttachment: boolean;
  serverDomain?: string;
  nodeIpRanges: string[];
  /** Keys of server labels to copy. A trailing `*` stands for any ending. */
  serverLabels: string[];
  robot: {
    enabled: boolean;
    hasCredentials: boolean;
    forwardInternalIps: boolean;
    providerIdFormat: 'hrobot' | 'hcloud-bm';
    nameMismatch: 'warn' | 'delete';
  };
}

export interface LoadBalancerPolicy {
  /** Values for annotations that a Service lacks, by the annotation's full name. */
  defaults: Record<string, string>;
  className?: string;
  classOnly: boolean;
  /** Namespaces whose Services may share with one another. `*` stands for all. */
  sharedNamespaces: string[];
  robotEnabled: boolean;
  /** Healthy targets stay when a selector matches no Node. */
  keepLastTargets?: boolean;
  /** The only namespaces whose Services may use Floating and failover IPs, `*` for all. Undefined gives no consent. */
  addressNamespaces?: string[];
  announcerNamespaces?: { metallb: string; cilium: string };
}
