import ipaddr from 'ipaddr.js';

const privateRanges = ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16'];

export function isIpv4(text: string): boolean {
  return ipaddr.IPv4.isValidFourPartDecimal(text);
}

export function isAddress(text: string): boolean {
  return isIpv4(text) || ipaddr.IPv6.isValid(text);
}

/** True for an IPv4 prefix without host bits. */
export function isPrefix(text: string): boolean {
  return ipaddr.IPv4.isValidCIDRFourPartDecimal(text) && text.startsWith(`${addressAt(text, 0)}/`);
}

export function canonical(address: string): string {
  return ipaddr.parse(address).toString();
}

export function prefixLength(prefix: string): number {
  return ipaddr.parseCIDR(prefix)[1];
}

export function contains(prefix: string, address: string): boolean {
  const [base, length] = ipaddr.parseCIDR(prefix);
  const parsed = ipaddr.parse(address);
  return parsed.kind() === base.kind() && parsed.match(base, length);
}

export function covers(outer: string, inner: string): boolean {
  return prefixLength(outer) <= prefixLength(inner) && contains(outer, addressAt(inner, 0));
}

export function overlaps(a: string, b: string): boolean {
  return covers(a, b) || covers(b, a);
}

export function isPrivate(prefix: string): boolean {
  return privateRanges.some((range) => covers(range, prefix));
}

export function addressAt(prefix: string, offset: number): string {
  const base = ipaddr.IPv4.networkAddressFromCIDR(prefix).octets.reduce((sum, octet) => sum * 256 + octet);
  return [24, 16, 8, 0].map((shift) => ((base + offset) >>> shift) & 255).join('.');
}

/** The addresses of an IPv4 prefix but its first and last. */
export function* hosts(prefix: string): Generator<string> {
  const size = 2 ** (32 - prefixLength(prefix));
  for (let offset = 1; offset < size - 1; offset++) yield addressAt(prefix, offset);
}
