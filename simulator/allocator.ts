import { addressAt } from './ip.js';

/** Hands out ids and public addresses. The addresses come from ranges that are not routed on the internet. */
export class Allocator {
  // Above 2^32, so that a client that squeezes ids into 32 bits fails.
  private lastId = 5_000_000_000;
  private lastIpv4 = 0;
  private lastIpv6 = 0;

  id(): number {
    return ++this.lastId;
  }

  ipv4(): string {
    return addressAt('198.18.0.0/15', ++this.lastIpv4);
  }

  /** The base of a /64, ending in `::`. */
  ipv6Net(): string {
    return `2001:db8:5e:${(++this.lastIpv6).toString(16)}::`;
  }
}
