// The variables for Floating and failover IPs.
import { DEFAULT_NAMESPACES } from '../../plan/service/address/announcers.js';
import type { LoadBalancerPolicy } from '../../plan/policy.js';
import { listOf, matching } from '../../plan/syntax/values.js';
import { optional, setting, type Values } from './declare.js';

const isNamespace = (text: string): boolean => /^[a-z0-9-]{1,63}$/.test(text);
const namespace = matching('a namespace', isNamespace);
const namespaces = listOf(matching('a namespace or *', (text) => text === '*' || isNamespace(text)));

// prettier-ignore
export const addressVariables = {
  LOTSE_ADDRESS_NAMESPACES: optional(namespaces, 'The only namespaces whose Services may use Floating and failover IPs, or `*`. Setting it lets them claim failover IPs, and Floating IPs that nobody uses. Without it, a Service gets only `auto` and Floating IPs labelled `lotse/allow=<its namespace>`.'),
  LOTSE_METALLB_NAMESPACE: setting(namespace, DEFAULT_NAMESPACES.metallb, "Where MetalLB's ServiceL2Status objects are."),
  LOTSE_CILIUM_NAMESPACE: setting(namespace, DEFAULT_NAMESPACES.cilium, "Where Cilium's Leases for L2 announcements are."),
};

export function addressPolicyFrom(
  variable: Values<typeof addressVariables>,
): Pick<LoadBalancerPolicy, 'addressNamespaces' | 'announcerNamespaces'> {
  return {
    addressNamespaces: variable.LOTSE_ADDRESS_NAMESPACES,
    announcerNamespaces: { metallb: variable.LOTSE_METALLB_NAMESPACE, cilium: variable.LOTSE_CILIUM_NAMESPACE },
  };
}
