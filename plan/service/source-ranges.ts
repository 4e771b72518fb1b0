// What a Service's `loadBalancerSourceRanges` ask for. Hetzner's load balancers have no firewall, and cannot enforce them.
import ipaddr from 'ipaddr.js';
import type { Service } from '../../kube/objects.js';
import { blocked, type Problem } from '../problem.js';
import { isCidr, isIpv4 } from '../syntax/ip.js';
import { annotations, type Options } from './annotations.js';

export const SOURCE_RANGES_ANNOTATION = 'service.beta.kubernetes.io/load-balancer-source-ranges';

/** As in Kubernetes, the field beats the annotation. */
function rangesOf({ sourceRanges, annotations: annotated }: Service): string[] {
  const given = sourceRanges.length > 0 ? sourceRanges : (annotated[SOURCE_RANGES_ANNOTATION]?.split(',') ?? []);
  return given.flatMap((range) => range.trim() || []);
}

/** Whether the Service wants anybody kept out. `0.0.0.0/0` alone is how charts spell "everybody", IPv6 included. */
export function restrictsSources(service: Service): boolean {
  const ranges = rangesOf(service);
  const ipv6 = ranges.filter((range) => !isIpv4(range));
  const isIpv6Open = ipv6.length === 0 || coversAll(ipv6, 128);
  return ranges.length > 0 && !(coversAll(ranges.filter(isIpv4), 32) && isIpv6Open);
}

/** Whether Lotse must not make the Service reachable anywhere new, unless its ranges hold there. */
export function mustNotBeOpened({ service, options }: { service: Service; options: Options }): boolean {
  return options.strictSourceRanges !== false && restrictsSources(service);
}

export function staysPrivate({ key }: Service): Problem {
  const message = `The public interface stays off, for Hetzner cannot enforce the loadBalancerSourceRanges of Service ${key}: remove them, or set its ${annotations.strictSourceRanges.key} to "false" to let every source in`;
  return blocked('SourceRangesRefused', message);
}

/** Whether ranges of one family, such as `0.0.0.0/1` and `128.0.0.0/1`, add up to all its addresses. */
function coversAll(ranges: string[], bits: number): boolean {
  const spans = ranges.filter(isCidr).map((range) => {
    const [address, prefix] = ipaddr.parseCIDR(range);
    const size = 1n << BigInt(bits - prefix);
    const value = address.toByteArray().reduce((sum, byte) => (sum << 8n) + BigInt(byte), 0n);
    const start = value - (value % size);
    return { start, end: start + size };
  });
  let coveredUpTo = 0n;
  for (const { start, end } of spans.sort((a, b) => Number(a.start - b.start))) {
    if (start <= coveredUpTo && end > coveredUpTo) coveredUpTo = end;
  }
  return coveredUpTo === 1n << BigInt(bits);
}
